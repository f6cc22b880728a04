"""Plain Python versions of what the C does, written from the definitions. No NumPy arithmetic."""

import struct

WORD = 2**32


def f32(x):
    """Rounds to float32. A sum or product of two float32s in double, so rounded, is exact."""
    return struct.unpack("f", struct.pack("f", x))[0]

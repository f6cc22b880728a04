"""Describes the native module to cffi. The C headers are its declarations too."""

import re
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
HEADERS = ["article.h", "engine/engine.h", "solver/solver.h"]

builder = FFI()
for header in HEADERS:
    text = (CSRC / header).read_text(encoding="utf-8")
    # Of the preprocessor, cffi understands numeric #defines alone.
    builder.cdef(re.sub(r"^#(?!define \w+ \d).*$", "", text, flags=re.MULTILINE))

# A top-level module, so that Python finds it even when a checkout shadows the installed package.
builder.set_source(
    "_qlearn_c",
    "".join(f'#include "{header}"\n' for header in HEADERS),
    sources=sorted(path.as_posix() for path in CSRC.rglob("*.c")),
    depends=sorted(path.as_posix() for path in CSRC.rglob("*.h")),
    include_dirs=[str(CSRC)],
    libraries=["m"],
    # A fused multiply-add rounds once where the article's update rounds twice.
    extra_compile_args=["-std=c11", "-O2", "-g0", "-ffp-contract=off", "-fvisibility=hidden"],
)

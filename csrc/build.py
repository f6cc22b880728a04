"""Describes the native module to cffi. The C headers are its declarations too."""

import re
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
HEADERS = [
    *("article.h", "core/job.h", "core/maths.h", "environments/sampler.h"),
    *("drivers/cpu.h", "drivers/agent.h", "solver/solver.h"),
]
BUILT_IN = sorted(path.stem for path in CSRC.glob("environments/built_in/*.c"))
FLAGS = [
    "-std=c11",
    "-O2",
    "-g0",
    "-fvisibility=hidden",
    # A fused multiply-add rounds once where the article's update rounds twice.
    "-ffp-contract=off",
    "-fno-math-errno",
    # The engine lays out its own vectors; the compiler's slow the scalar loop down.
    "-fno-tree-vectorize",
    "-fno-tree-slp-vectorize",
    "-DEACH_BUILT_IN(each)=" + "".join(f"each({name})" for name in BUILT_IN),
]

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
    extra_compile_args=FLAGS,
)

"""Describes the native module to cffi. The C headers are its declarations too."""

import json
import re
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
HEADERS = [
    *("article.h", "core/job.h", "core/maths.h", "environments/sampler.h"),
    *("drivers/cpu.h", "drivers/agent.h", "drivers/cuda/launch.h", "solver/solver.h"),
    *("solver/enumeration.h", "drivers/play.h"),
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


def expanded(path: Path, seen: set[Path]) -> str:
    """Returns a file's text, with each of our own files in place of its first #include."""

    def included(match: re.Match[str]) -> str:
        if match[1] is None or (file := (path.parent / match[1]).resolve()) in seen:
            return ""
        seen.add(file)
        return expanded(file, seen)

    text = path.read_text(encoding="utf-8")
    return re.sub(r'^#include (?:"(.*)"|<.*>)$', included, text, flags=re.MULTILINE)


def kernel_source() -> str:
    """Returns a C function that gives the GPU's source, which so always matches the CPU's code."""
    seen: set[Path] = set()
    text = expanded(CSRC / "drivers/cuda/kernel.h", seen)
    files = {name: CSRC / f"environments/built_in/{name}.c" for name in BUILT_IN}
    built_in = [f"#ifdef WITH_{n}\n{expanded(file, seen)}#endif\n" for n, file in files.items()]
    text = re.sub(r"/\* The build puts the built-in.*", lambda _: "".join(built_in), text)
    lines = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL).splitlines(keepends=True)
    literal = "\n".join(map(json.dumps, lines))
    return f"const char *ql_kernel_source(void) {{ return\n{literal}; }}\n"


builder = FFI()
for header in HEADERS:
    text = (CSRC / header).read_text(encoding="utf-8")
    # Of the preprocessor, cffi understands numeric #defines alone.
    builder.cdef(re.sub(r"^#(?!define \w+ \d).*$", "", text, flags=re.MULTILINE))

# A top-level module, so that Python finds it even when a checkout shadows the installed package.
builder.set_source(
    "_qlearn_c",
    "".join(f'#include "{header}"\n' for header in HEADERS) + kernel_source(),
    sources=sorted(path.as_posix() for path in CSRC.rglob("*.c")),
    depends=sorted(path.as_posix() for path in CSRC.rglob("*.h")),
    include_dirs=[str(CSRC)],
    libraries=["m"],
    extra_compile_args=FLAGS,
)

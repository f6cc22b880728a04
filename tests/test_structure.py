"""The rules of docs/code.md that a program can check."""

import ast
import graphlib
import importlib.util
import re
import shutil
import subprocess

import pytest
from helpers import ROOT

PACKAGE, CSRC = ROOT / "qlearn_c", ROOT / "csrc"


def imports_by_module():
    """It includes those within functions, and those for type checking alone."""
    paths = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")}
    found = {}
    for name, path in paths.items():
        found[name] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                relative = "." * node.level + (node.module or "")
                target = importlib.util.resolve_name(relative, name.rpartition(".")[0])
                found[name] |= {target, *(f"{target}.{a.name}" for a in node.names)} & paths.keys()
    return found


def test_modules_import_each_other_one_way():
    graph = imports_by_module()
    assert "qlearn_c.engine.batch" in graph["qlearn_c.engine.threads"]
    graphlib.TopologicalSorter(graph).prepare()  # It raises with the circle, if there is one.


def test_folders_import_each_other_one_way():
    graph = {}
    for name, imported in imports_by_module().items():
        own = name.split(".")[1]
        graph.setdefault(own, set()).update({each.split(".")[1] for each in imported} - {own})
    assert "settings" in graph["engine"]
    graphlib.TopologicalSorter(graph).prepare()


def test_c_files_include_each_other_one_way_and_the_core_includes_no_driver():
    graph = {
        path: {
            (path.parent / n).resolve()
            for n in re.findall(r'#include "(.*)"', path.read_text("utf-8"))
        }
        for path in CSRC.resolve().rglob("*.[ch]")
    }
    graphlib.TopologicalSorter(graph).prepare()
    core = [path for path in graph if not {"drivers", "solver"} & set(path.parts)]
    assert len(core) > 30 and not [p for p in core if any("drivers" in i.parts for i in graph[p])]


@pytest.mark.slow
@pytest.mark.parametrize(
    "compiler", [("gcc", "c", "c11"), ("gcc", "c++", "c++17"), ("clang", "c++", "c++17")], ids=str
)
def test_the_core_needs_no_library_and_compiles_as_cpp_too(compiler, tmp_path):
    name, language, standard = compiler
    if not shutil.which(name) or not shutil.which("nm"):
        pytest.skip(f"needs {name} and nm")
    headers = subprocess.check_output([name, "-print-file-name=include"], text=True).strip()
    command = [name, "-x", language, f"-std={standard}", "-O1", "-fno-math-errno", f"-I{CSRC}"]
    command += ["-ffreestanding", "-nostdinc", "-isystem", headers, "-fno-stack-protector"]
    command += ["-Werror", "-Wall", "-Wextra", "-Wpedantic", "-fno-exceptions", "-fno-pic"]
    for each in (CSRC / "environments/built_in").glob("*.c"):
        subprocess.check_call([*command, "-fsyntax-only", each])
    subprocess.check_call(
        [*command, "-c", ROOT / "tests/native/freestanding.c", "-o", tmp_path / "o"]
    )
    needed = subprocess.check_output(["nm", "-u", tmp_path / "o"], text=True).split()[1::2]
    assert {each.lstrip("_") for each in needed} <= {"memcpy", "memmove", "memset"}

"""The README's and the manual's examples run, and print what their comments say."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from helpers import ROOT, posix_only

import qlearn_c as ql

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=name_of)


@pytest.mark.slow
@pages_with("python")
def test_python_examples(folder, capsys, page):
    code = blocks(page, "python")
    exec(code, {"__name__": "__main__"})
    plt.close("all")
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == promised
    shown = re.findall(r"images/guides/(.*?)\)", page.read_text("utf-8"))
    assert set(shown) <= set(os.listdir())


@pytest.mark.slow
@posix_only
@pages_with("sh")
def test_shell_examples(folder, page):
    """But for those that install, or run these tests or the benchmark."""
    lines = [line for line in blocks(page, "sh").splitlines() if "pip install" not in line]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for line in lines:
        brief = line.replace("--runs 1000", "--runs 10")
        done = subprocess.run(
            brief, shell=True, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b""), line
    assert set(re.findall(r"\w+\.(?:png|npz|json|csv)", "\n".join(lines))) <= set(os.listdir())


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_pages_have_every_public_name():
    text = "".join(page.read_text("utf-8") for page in PAGES if page.parent.name == "api")
    names = {*ql.__all__, *(f"plot.{name}" for name in ql.plot.__all__)} - {"plot"}
    assert set(re.findall(r"::: qlearn_c\.(.*)", text)) == names
    assert [name for name in ql.envs.CATALOGUE if not re.search(rf"[\[ ]{name}[\],]", text)] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.name)
def test_scripts(folder, monkeypatch, capsys, script):
    """With their studies cut down, since tests/studies checks the book's values."""

    def brief(call, **most):
        def cut(*arguments, **options):
            options |= {name: min(options[name], most[name]) for name in most if name in options}
            return call(*arguments, **options)

        return cut

    monkeypatch.setattr(ql, "sweep", brief(ql.sweep, episodes=500, runs=10, steps=1000))
    monkeypatch.setattr(ql, "train", brief(ql.train, runs=100 if script.stem == "braess" else 10))
    monkeypatch.setattr(ql, "predict", brief(ql.predict, runs=10))
    runpy.run_path(script, run_name="__main__")
    plt.close("all")
    assert os.listdir() == re.findall(r'savefig\("(.*?)"', script.read_text("utf-8"))
    assert os.listdir() or re.search(
        r"→ → → G ← ← ←|(gain|mean \w+) \d\.\d", capsys.readouterr().out
    )

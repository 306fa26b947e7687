"""The examples in the README and the manual run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import protcurve as pc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, tag):
    return re.findall(rf"^```{tag}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(tag):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, tag)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "example"})


@pages_with("sh test")
def test_shell_examples_run(page, tmp_path):
    pytest.importorskip("transformers")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-ec", "\n".join(blocks(page, "sh test"))], cwd=tmp_path, env=environment, check=True
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in pc.__all__ if not re.search(rf"`{name}\b", reference)] == []

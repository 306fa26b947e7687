"""The examples in the README and the manual run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import protcurve as pc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, tag):
    return re.findall(rf"^```{tag}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh test") or blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    """The commands go first, since a page's Python may read what they write."""
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["bash", "-ec", "\n".join(blocks(page, "sh test"))], check=True)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "example"})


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

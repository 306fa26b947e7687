"""The proteins that come with the package."""

from pathlib import Path

from .protein import Protein
from .reading import read

EXAMPLE_FOLDER = Path(__file__).with_name("example_data")


def example() -> list[Protein]:
    """C-alpha traces of 40 wwPDB entries, labelled by family."""
    return read(EXAMPLE_FOLDER, labels=EXAMPLE_FOLDER / "labels.tsv")

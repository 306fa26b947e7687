"""The proteins that come with the package."""

from pathlib import Path

from ..errors import InputError
from .protein import Protein
from .reading import read

EXAMPLE_FOLDERS = {
    "families": Path(__file__).with_name("example_data"),
    "domains": Path(__file__).with_name("example_domains"),
}


def example(name: str = "families") -> list[Protein]:
    """Bundled C-alpha traces from the wwPDB.

    Args:
        name: "families" gives 40 chains of four families, labelled by family. "domains" gives 80 small,
            unrelated domains, labelled by SCOPe class: enough to hold some out.

    Examples:
        >>> proteins = pc.example()
        >>> len(proteins), proteins[0]
        (40, Protein('1a0j_A', 223 residues, with structure, label='trypsin-like'))
    """
    if name not in EXAMPLE_FOLDERS:
        raise InputError(f"there is no example {name!r}; choose from {', '.join(EXAMPLE_FOLDERS)}")
    return read(EXAMPLE_FOLDERS[name], labels=EXAMPLE_FOLDERS[name] / "labels.tsv")

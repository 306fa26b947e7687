"""Checking the proteins given to `embed`, before any model loads."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..errors import InputError, raise_problems
from ..io.protein import Protein
from ..io.sequences import check_length, clean_sequence

Proteins = Protein | str | Iterable[Protein | str] | Mapping[str, str]

_FILE_NAME = re.compile(r"\.(fa|faa|fas|fasta|a3m|pdb|ent|cif|gz)$|/")


def as_proteins(given: Proteins) -> list[Protein]:
    """Plain strings take their place in the list as their id, and a mapping gives its keys."""
    if isinstance(given, Protein | str):
        given = [given]
    if not isinstance(given, Iterable):
        raise InputError(f"expected proteins or sequences, not {type(given).__name__}; pc.read reads files")
    proteins, problems = [], []
    for name, item in given.items() if isinstance(given, Mapping) else enumerate(given):
        try:
            proteins.append(_checked(item) if isinstance(item, Protein) else _from_text(str(name), item))
        except InputError as error:
            problems.append(str(error))
    raise_problems(problems)
    if not proteins:
        raise InputError("there are no proteins to embed")
    return proteins


def _from_text(name: str, text: object) -> Protein:
    if not isinstance(text, str):
        raise InputError(f"sequence {name}: expected a string or a Protein, not {type(text).__name__}")
    # Dots count as gaps, so "cytc.fasta" would pass for a peptide.
    if _FILE_NAME.search(text):
        raise InputError(f"sequence {name}: {text[:80]!r} looks like a path; pc.read reads files")
    return Protein(name, clean_sequence(text, f"sequence {name}"))


def _checked(protein: Protein) -> Protein:
    """A Protein may be made by hand. Its letters match its coordinates, so none is dropped."""
    full = protein.full_sequence
    for text in filter(None, [protein.sequence, full]):
        check_length(protein.id, len(text))
        if stray := re.search("[^A-Za-z]", text):
            raise InputError(
                f"{protein.id}: {stray[0]!r} at position {stray.start() + 1} is not an amino acid"
            )
    if not protein.sequence:
        raise InputError(f"{protein.id}: has no residues")
    if not full:
        return replace(protein, sequence=protein.sequence.upper(), observed=None)
    observed = protein.observed
    if (
        observed is None
        or len(observed) != len(protein.sequence)
        or min(observed) < 0
        or max(observed) >= len(full)
    ):
        raise InputError(f"{protein.id}: `observed` must give a position in `full_sequence` for each residue")
    return replace(protein, full_sequence=full.upper())

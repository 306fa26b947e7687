"""A user's table of labels for single residues."""

import math
import os
import re
import warnings
from collections.abc import Sequence

import numpy as np
from Bio.SeqUtils import seq1

from ..errors import InputError, InputWarning, raise_problems
from .labels import match_ids, some
from .protein import Protein
from .tables import Table, composed, read_cells

MOST_CATEGORIES = 20
_KEYS = ("id", "position", "residue")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_LIKE_A_NUMBER = re.compile(r"[-+\u2212]?([\d.,' ]*\d[\d.,' ]*(e[-+]?\d+)? ?%?|inf|infinity)")


def _places(table: Table, proteins: Sequence[Protein]) -> dict[int, tuple[int, int]]:
    """For each line about one of the proteins: the protein's index, and the residue's."""
    ids, positions = table.column("id"), table.column("position")
    letters = table.column("residue") if "residue" in table.columns else {}
    written = match_ids([protein.id for protein in proteins], ids.values())
    owners = {written[protein.id]: index for index, protein in enumerate(proteins) if protein.id in written}
    strangers = [name for name in dict.fromkeys(ids.values()) if name not in owners]
    if not owners:
        raise InputError(f"{table.path}: no id matches a protein. Its ids are {some(strangers) or 'missing'}")
    if strangers:
        message = f"{table.path}: {len(strangers):,} ids match no protein: {some(strangers)}"
        warnings.warn(message, InputWarning, stacklevel=3)

    lines: dict[tuple[int, int], int] = {}
    problems = []
    for line, name in ids.items():
        if name not in owners:
            continue
        protein, at = proteins[owners[name]], f"{table.path}, line {line}"
        number = re.fullmatch(r"(\d{1,9})(\.0*)?", positions[line])
        place = int(number[1]) - 1 if number else -1
        letter = letters.get(line, "").upper()
        if not 0 <= place < len(protein.sequence):
            problems.append(
                f"{at}: position {positions[line]!r} is not one of {name}'s; they count its residues "
                f"from 1 to {len(protein.sequence)}, whatever numbers its file gives them"
            )
        elif letter and (seq1(letter) if len(letter) == 3 else letter) != protein.sequence[place]:
            problems.append(f"{at}: residue {place + 1} of {name} is {protein.sequence[place]}, not {letter}")
        elif not letters and len(protein.full_sequence or "") > len(protein.sequence):
            raise InputError(
                f"{at}: {name} has unobserved residues, which positions do not count. "
                "Add a column 'residue' with each residue's letter, so that they can be checked"
            )
        elif table.rows[first := lines.setdefault((owners[name], place), line)] != table.rows[line]:
            problems.append(f"{at}: residue {place + 1} of {name} has other labels on line {first}")
    raise_problems(problems)
    return {line: place for place, line in lines.items()}


def _numeric_columns(table: Table, name: str, lines: Sequence[int]) -> dict[str, dict[int, float]]:
    """A column's values by line: as they are if they are numbers, else a 0-or-1 column per category."""
    column = table.column(name)
    cells = {line: cell for line in lines if (cell := composed(column[line].casefold())) not in _MISSING}
    if any(_LIKE_A_NUMBER.fullmatch(cell) for cell in cells.values()):
        raise_problems(
            [
                f"{table.path}, line {line}: {column[line]!r} in the column {name!r} is not a plain number. "
                "Use a decimal point, and leave the cell empty where there is no label"
                for line, cell in cells.items()
                if not (_NUMBER.fullmatch(cell) and math.isfinite(float(cell)))
            ][:5]
        )
        return {name: {line: float(cell) for line, cell in cells.items()}}
    categories = sorted(set(cells.values()))
    if len(categories) > MOST_CATEGORIES:
        raise InputError(
            f"{table.path}: the column {name!r} has {len(categories):,} different words; "
            f"a label is a number, or one of at most {MOST_CATEGORIES} categories"
        )
    return {
        f"{name}={kind}": {line: float(cell == kind) for line, cell in cells.items()} for kind in categories
    }


def read_residue_labels(
    path: str | os.PathLike[str], proteins: Sequence[Protein]
) -> dict[str, list[np.ndarray]]:
    """Read a table with the columns `id`, `position` and one for each label.

    A position counts the letters of the protein's `sequence` from 1. An optional column `residue` is checked
    against them. A column of words gives one 0-or-1 label per word, named "column=word".

    Returns:
        For each label, a (residues,) array per protein, NaN where the table gives none.
    """
    table = read_cells(path)
    places = _places(table, proteins)
    labels = {}
    for column in table.columns:
        if column in _KEYS:
            continue
        for name, values in _numeric_columns(table, column, list(places)).items():
            labels[name] = [np.full(len(protein.sequence), np.nan) for protein in proteins]
            for line, value in values.items():
                owner, place = places[line]
                labels[name][owner][place] = value
    if not labels:
        raise InputError(f"{table.path}: needs a column of labels beside {', '.join(map(repr, _KEYS[:2]))}")
    return labels

"""Matching a table's rows to proteins."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, InputWarning, raise_problems
from .columns import likely_typos, strays_among_numbers, typed
from .files import stem
from .naming import Found
from .printable import printable
from .protein import Protein
from .tables import Table, composed, read_cells

_LABEL_COLUMNS = ("class", "label")


def some(names: Collection[str]) -> str:
    """The first few names, for a message."""
    return ", ".join([repr(name) for name in list(names)[:5]] + ["..."] * (len(names) > 5))


def labels_or_descriptions(proteins: Sequence[Protein]) -> list[str | None]:
    """What a hit says of each. Where none is labelled, their FASTA headers are all there is to go by."""
    labels = [protein.label for protein in proteins]
    return labels if any(labels) else [protein.description or None for protein in proteins]


def _loose(name: str) -> str:
    return stem(printable(name, keep="").removeprefix(">")).casefold()


def match_ids(ids: Sequence[str], written: Iterable[str]) -> dict[str, str]:
    """Map each protein id to the way a table writes it: exactly, in another case or as a file name."""
    known, written = set(ids), set(written)
    spare = written - known
    protein_counts, spare_counts = Counter(map(_loose, ids)), Counter(map(_loose, spare))
    loose = {key: name for name in spare if protein_counts[key := _loose(name)] == spare_counts[key] == 1}
    return {name: found for name in ids if (found := name if name in written else loose.get(_loose(name)))}


def values_by_id(table: Table, column: str) -> dict[str, str]:
    """One column by id. Empty cells are left out, and an id with two different values is an error."""
    first: dict[str, tuple[int, str]] = {}
    problems = []
    values = [printable(composed(cell)) for cell in table.column(column).values()]
    for (line, name), value in zip(table.column("id").items(), values, strict=True):
        if value and not name:
            problems.append(f"{table.path}, line {line}: has {value!r} but no id")
        elif value and (earlier := first.setdefault(name, (line, value)))[1] != value:
            problems.append(
                f"{table.path}: {name!r} has {earlier[1]!r} on line {earlier[0]} and {value!r} on line {line}"
            )
    raise_problems(problems)
    return {name: value for name, (_, value) in first.items()}


def _label_column(table: Table) -> str:
    others = [name for name in table.columns if name != "id"]
    if not others:
        raise InputError(f"{table.path}: has no column beside 'id'")
    second = others[1] if table.columns[1] == "id" and len(others) > 1 else table.columns[1]
    return next((name for name in (*_LABEL_COLUMNS, second) if name in others), others[0])


def typo_note(column: str, cells: Iterable[str]) -> list[str]:
    """A sentence on the classes of a column that may be mistyped, if there are any."""
    typos = likely_typos(cells)
    shown = ", ".join(typos[:5] + ["..."] * (len(typos) > 5))
    return [f"the column {column!r} has classes that may be typing errors: {shown}"] if typos else []


def _doubts(column: str, cells: list[str]) -> list[str]:
    if strays := strays_among_numbers(cells):
        return [
            f"the column {column!r} is not taken as numbers, because of {some(strays)}. "
            "Use a decimal point, and leave the cell empty where there is no value"
        ]
    spellings = Counter(map(str.casefold, set(cells)))
    if alike := sorted({cell for cell in cells if spellings[cell.casefold()] > 1}):
        return [f"labels that differ only in letter case are separate groups: {some(alike)}"]
    return [] if typed(cells).classes is None else typo_note(column, cells)


def _unmatched(path: Path, proteins: list[Protein], labels: dict[str, str], used: set[str]) -> list[str]:
    if not used:
        raise InputError(
            f"{path}: no label matches a protein. The table's ids are {some(labels)}; "
            f"the proteins' are {some([protein.id for protein in proteins])}"
        )
    notes = []
    if unused := [name for name in labels if name not in used]:
        notes.append(f"{len(unused):,} of {len(labels):,} labels match no protein: {some(unused)}")
    if bare := [protein.id for protein in proteins if protein.label is None]:
        notes.append(f"{len(bare):,} of {len(proteins):,} proteins have no label: {some(bare)}")
    return notes


def _rows_of(found: list[Found], written: Collection[str]) -> dict[str, str]:
    """Each protein's row. One without its own takes that of the nearest whole that it is a part of."""
    rows = match_ids([one.protein.id for one in found], written)
    wholes = {whole for one in found if one.protein.id not in rows for whole in one.wholes}
    whole_rows = match_ids(sorted(wholes), written) if wholes else {}
    owned = {row: name for name, row in rows.items()}
    for one in found:
        for whole in one.wholes:
            # A row that is another protein's own is shared only with the same id in another record.
            if (row := whole_rows.get(whole)) and (
                row not in owned or one.protein.id.startswith(f"{whole}#")
            ):
                rows.setdefault(one.protein.id, row)
    return rows


def with_labels(found: list[Found], path: str | os.PathLike[str], column: str | None) -> list[Protein]:
    """Label the proteins from a table: by every column, or by the one that is named."""
    table = read_cells(path)
    first = column or _label_column(table)
    if not (labels := values_by_id(table, first)):
        raise InputError(f"{table.path}: the column {first!r} holds no label")
    columns, notes = {first.strip().casefold(): labels}, []
    for name in [] if column else dict.fromkeys(table.columns):
        try:
            if name not in ("id", *columns):
                columns[name] = values_by_id(table, name)
        except InputError:
            notes.append(f"the column {name!r} is left out; --label-column {name} says why")

    rows = _rows_of(found, labels)
    rows = _rows_of(found, {name for cells in columns.values() for name in cells}) | rows
    labelled = []
    for protein in (one.protein for one in found):
        row = rows.get(protein.id, "")
        cells = {name: values[row] for name, values in columns.items() if row in values}
        labelled.append(replace(protein, label=labels.get(row), labels=cells))
    notes += _unmatched(table.path, labelled, labels, labels.keys() & rows.values())
    for name in columns:
        notes += _doubts(name, [protein.labels[name] for protein in labelled if name in protein.labels])
    for note in notes:
        warnings.warn(f"{table.path}: {note}", InputWarning, stacklevel=3)
    return labelled

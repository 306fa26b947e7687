"""Matching a table's rows to proteins."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, InputWarning, raise_problems
from .files import stem
from .protein import Protein
from .tables import Table, composed, read_cells

_LABEL_COLUMNS = ("class", "label")


def some(names: Collection[str]) -> str:
    """The first few names, for a message."""
    return ", ".join([repr(name) for name in list(names)[:5]] + ["..."] * (len(names) > 5))


def _loose(name: str) -> str:
    return stem(name.removeprefix(">")).casefold()


def match_ids(ids: Sequence[str], written: Iterable[str]) -> dict[str, str]:
    """Map each protein id to the way a table writes it: exactly, in another case or as a file name."""
    known, written = set(ids), set(written)
    spare = written - known
    protein_counts, spare_counts = Counter(map(_loose, ids)), Counter(map(_loose, spare))
    loose = {key: name for name in spare if protein_counts[key := _loose(name)] == spare_counts[key] == 1}
    return {name: found for name in ids if (found := name if name in written else loose.get(_loose(name)))}


def values_by_id(table: Table, column: str, key: str = "id") -> dict[str, str]:
    """One column by id. Empty cells are left out, and an id with two different values is an error."""
    first: dict[str, tuple[int, str]] = {}
    problems = []
    values = map(composed, table.column(column).values())
    for (line, name), value in zip(table.column(key).items(), values, strict=True):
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


def _report(path: Path, proteins: list[Protein], labels: dict[str, str], used: set[str]) -> None:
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
    groups = sorted({labels[name] for name in used})
    spellings = Counter(map(str.casefold, groups))
    if alike := [group for group in groups if spellings[group.casefold()] > 1]:
        notes.append(f"labels that differ only in letter case are separate groups: {some(alike)}")
    for note in notes:
        warnings.warn(f"{path}: {note}", InputWarning, stacklevel=4)


def with_labels(
    proteins: list[Protein], file_ids: dict[str, str], path: str | os.PathLike[str], column: str | None
) -> list[Protein]:
    """Label the proteins from a table. A chain without a row of its own takes its file's, by `file_ids`."""
    table = read_cells(path)
    column = column or _label_column(table)
    if not (labels := values_by_id(table, column)):
        raise InputError(f"{table.path}: the column {column!r} holds no label")
    rows = match_ids([protein.id for protein in proteins], labels)
    file_rows = match_ids(sorted(set(file_ids.values())), labels.keys() - rows.values())
    rows = {name: file_rows[file] for name, file in file_ids.items() if file in file_rows} | rows
    labelled = [replace(one, label=labels[rows[one.id]]) if one.id in rows else one for one in proteins]
    _report(table.path, labelled, labels, set(rows.values()))
    return labelled

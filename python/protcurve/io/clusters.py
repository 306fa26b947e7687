"""Clusters of related proteins that the user gives."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .labels import match_ids, some, values_by_id
from .tables import read_cells

Clusters: TypeAlias = str | os.PathLike[str] | Iterable[Hashable]
"""A cluster table, or the name of each protein's cluster: in order, or by id."""


def cluster_numbers(clusters: Clusters, ids: Sequence[str]) -> NDArray[np.intp]:
    """Number each protein's cluster from 0, in order of first appearance. Returns (proteins,).

    A table has the columns `id` and `cluster`, or no header and the cluster first, as MMseqs2 writes it.
    """
    if isinstance(clusters, Mapping):
        names = _look_up(clusters, ids, "clusters")
    elif isinstance(clusters, str | os.PathLike):
        table = read_cells(clusters, headerless=("cluster", "id"))
        others = [name for name in table.columns if name != "id"]
        names = _look_up(values_by_id(table, others[0] if len(others) == 1 else "cluster"), ids, table.path)
    else:
        names = list(clusters)
    if len(names) != len(ids):
        raise InputError(f"clusters has {len(names):,} entries for {len(ids):,} proteins")
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)


def _look_up(by_id: Mapping[str, Hashable], ids: Sequence[str], source: object) -> list[Hashable]:
    rows = match_ids(ids, by_id)
    if missing := [name for name in ids if name not in rows]:
        raise InputError(f"{source}: gives no cluster for {len(missing):,} of the proteins: {some(missing)}")
    return [by_id[rows[name]] for name in ids]

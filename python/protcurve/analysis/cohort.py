"""The proteins of a study: their classes, their clusters and which of them have a structure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.curves import NamedCurves, never_moves
from ..io.clusters import Clusters, cluster_numbers
from ..io.columns import typed
from ..io.protein import Protein
from ..runtime.arrays import Indices, Mask
from ..runtime.digests import fingerprint

ALL = "all"
"""The group that is the whole set."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """What a worker needs to know of the proteins. Every array has one entry per protein.

    Attributes:
        ids: The name that results carry.
        lengths: The number of residues.
        groups: The members of the whole set, then of each class in order of name.
        clusters: A number that related proteins share.
        structured: Whether the protein has a usable structure.
        clustering: How the clusters came about, in words. None where there are none.
    """

    ids: list[str]
    lengths: NDArray[np.int64]
    groups: dict[str, Indices]
    clusters: Indices
    structured: Mask
    clustering: str | None = None

    @classmethod
    def of(
        cls, proteins: Sequence[Protein], clusters: Clusters | None, clustering: str | None = None
    ) -> "Cohort":
        members: dict[str, list[int]] = {}
        labels = [None if protein.label is None else str(protein.label) for protein in proteins]
        for index, label in enumerate(labels if typed(labels).classes else ()):
            if label is not None:
                members.setdefault(label, []).append(index)
        ids = [protein.id for protein in proteins]
        everyone = np.arange(len(proteins))
        groups = {ALL: everyone}
        for label in sorted(members):
            name = label
            while name in groups or (name != label and name in members):
                name += " (class)"
            groups[name] = np.array(members[label])
        return cls(
            ids,
            np.array([len(protein.sequence) for protein in proteins]),
            groups,
            everyone if clusters is None else cluster_numbers(clusters, ids),
            np.array(
                [protein.coords is not None and not never_moves(protein.coords) for protein in proteins]
            ),
            clustering,
        )

    @cached_property
    def key(self) -> str:
        return fingerprint(
            [self.lengths, self.clusters, self.structured, [*self.groups], *self.groups.values()]
        )

    def named(self, curves: Sequence[Any], members: Indices) -> NamedCurves:
        """The curves of `members`, named for the kernels' errors."""
        return NamedCurves((curves[index] for index in members), (self.ids[index] for index in members))

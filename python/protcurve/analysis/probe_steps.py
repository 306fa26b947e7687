"""Which probes a study has, and the steps that measure what one layer knows and how it is laid out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..io.columns import Column, protein_columns
from ..io.protein import Protein
from ..io.residue_labels import read_residue_columns
from ..runtime.blas import blas_threads
from ..runtime.digests import fingerprint
from ..runtime.machine import thread_count
from ..runtime.pieces import Arrays
from ..runtime.progress import Progress
from ..spectral.scatter import spectral_engine
from ..statistics.probes import mean_rows, probe
from ..statistics.representations import cka_sketch, two_nn
from ..statistics.targets import STRUCTURAL, NoTarget, Target, label_target, structure_targets
from .cohort import Cohort
from .steps import Curves

MOST_QUERIES = 2_000
"""Past this many proteins, a sample of them looks for its neighbours, so that time grows in step."""


@dataclass(frozen=True, eq=False)
class Probes:
    """The targets by name, and for each that cannot be probed, the reason.

    Attributes:
        within_family: The labels that only one cluster has, as a library of variants does. For these,
            single sequences are held out.
    """

    targets: dict[str, Target] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    within_family: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, proteins: Sequence[Protein], cohort: Cohort, table: str | os.PathLike[str] | None
    ) -> "Probes":
        """The structures, every label of the proteins, and every column of a `table` of residues."""
        probes, lengths = cls(), cohort.lengths.tolist()
        if cohort.structured.any():
            traces = [p.coords if has else None for p, has in zip(proteins, cohort.structured, strict=True)]
            try:
                probes.targets.update(structure_targets(traces, lengths, cohort.clusters))
            except NoTarget as reason:
                probes.refused["structure"] = str(reason)
        # A label that was set by hand replaces the table's.
        if any(p.label is not None and [p.label] != [*p.labels.values()][:1] for p in proteins):
            proteins = [
                replace(p, labels={} if p.label is None else {"label": str(p.label)}) for p in proteins
            ]
        columns = protein_columns(proteins)
        for name in (name for protein in proteins for name in protein.labels if name not in columns):
            probes.refused[name] = (
                "it is not a column of numbers that vary, or of two or more classes that repeat"
            )
        for name, column, per_protein in _named(
            columns, {} if table is None else read_residue_columns(table, proteins)
        ):
            clusters = cohort.clusters
            if alone := per_protein and len(set(clusters[~np.isnan(column.values)])) == 1:
                numbers: dict[str, int] = {}
                clusters = np.array([numbers.setdefault(p.sequence, len(numbers)) for p in proteins])
            try:
                rows = None if per_protein else lengths
                probes.targets[name] = label_target(column.values, column.classes, clusters, rows)
                probes.within_family.extend([name] * alone)
            except NoTarget as reason:
                probes.refused[name] = str(reason)
        return probes

    @cached_property
    def key(self) -> str:
        return fingerprint(
            part
            for name, target in self.targets.items()
            for part in (name, target.measure, target.clusters, *target.known, *target.answers)
        )


def _named(
    by_protein: Mapping[str, Column], by_residue: Mapping[str, Column]
) -> Iterator[tuple[str, Column, bool]]:
    """Each label under a name of its own, and whether it is a protein's."""
    taken = {*STRUCTURAL, "structure"}
    for columns, per_protein in ((by_protein, True), (by_residue, False)):
        for name, column in columns.items():
            while name in taken:
                name += " (proteins)" if per_protein else " (residues)"
            taken.add(name)
            yield name, column, per_protein


@dataclass(frozen=True, eq=False)
class ProbeStep:
    """Measures each target's tally, under its place among the targets."""

    stage: ClassVar[str] = "probes"
    cost: ClassVar[int] = 2

    curves: Curves
    probes: Probes
    seed: int

    def measure(self, device: str, threads: int | None, progress: Progress) -> Arrays:
        curves, targets = list(self.curves.load()), self.probes.targets
        means = mean_rows(curves)
        with spectral_engine(means.shape[1], device, threads) as engine:
            tallies = probe(engine, curves, means, targets, self.seed, thread_count(threads))
        return {str(place): tallies[name] for place, name in enumerate(targets)}


@dataclass(frozen=True, eq=False)
class GeometryStep:
    """Measures the "intrinsic_dimension" of the proteins' mean rows, and the "sketch" that gives CKA."""

    stage: ClassVar[str] = "intrinsic dimension and CKA"
    cost: ClassVar[int] = 1

    curves: Curves
    seed: int

    def measure(self, device: str, threads: int | None, progress: Progress) -> Arrays:
        curves = list(self.curves.load())
        with blas_threads(1):  # So that the tables do not depend on the number of threads.
            return {
                "intrinsic_dimension": np.array(two_nn(mean_rows(curves), threads, MOST_QUERIES)),
                "sketch": cka_sketch(curves, np.array([*map(len, curves)]), self.seed),
            }

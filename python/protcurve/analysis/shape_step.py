"""The shape statistics of one layer: for the whole set and for each class, with their intervals."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..geometry.shape.statistics import Center, Options, Protocol, ShapeStatistics, group_statistics
from ..runtime.arrays import Indices
from ..runtime.backend import run_on
from ..runtime.blas import blas_threads
from ..runtime.machine import thread_count
from ..runtime.pieces import Arrays
from ..runtime.progress import Progress
from ..runtime.work import Work
from ..statistics.bootstrap import Bootstrap, with_limits
from .cohort import ALL, Cohort
from .steps import Curves, moving

COMPONENTS = 2


@dataclass(frozen=True, eq=False)
class ShapeStep:
    """Measures "used", "distance" and "scores" per protein, and the columns of shape.tsv as "row_<name>"."""

    stage: ClassVar[str] = "shape statistics"
    cost: ClassVar[int] = 10

    curves: Curves
    cohort: Cohort
    protocol: Protocol
    center: Center
    degree: int
    samples: int | None
    resamples: int
    seed: int
    by_class: bool = True

    def measure(self, device: str, threads: int | None, progress: Progress) -> Arrays:
        threads = thread_count(threads)
        curves = list(self.curves.load(threads=threads) if self.curves.threaded else self.curves.load())
        used = moving(curves)
        distance, scores = np.full(len(curves), np.nan), np.full((len(curves), COMPONENTS), np.nan)
        groups = {
            name: group[used[group]]
            for name, group in self.cohort.groups.items()
            if used[group].any() and (name == ALL or self.by_class)
        }
        # A class that is the whole set has the whole set's row.
        parts = {name: members for name, members in groups.items() if len(members) < used.sum()}
        named = self.cohort.named(curves, np.flatnonzero(used))
        places = np.cumsum(used) - 1
        options = Options(self.protocol, self.center, self.degree, self.samples, COMPONENTS)

        def rows_on(device: str) -> list[dict[str, object]]:
            shapes = group_statistics(
                named, [places[part] for part in parts.values()], options, device, threads, progress
            )
            whole = next(shapes)
            distance[used], scores[used, : whole.scores.shape[1]] = whole.distances, whole.scores
            own = {ALL: self._row(whole, groups[ALL], threads)}
            del whole
            own |= {name: self._row(next(shapes), members, threads) for name, members in parts.items()}
            return [{"group": name, "protocol": self.protocol, **own.get(name, own[ALL])} for name in groups]

        with blas_threads(1):  # So that the intervals do not depend on the number of threads.
            rows = run_on(device, Work("shapes", named), rows_on) if groups else []
        columns = {f"row_{name}": np.array([row[name] for row in rows]) for row in rows[:1] for name in row}
        return {"used": used, "distance": distance, "scores": scores, **columns}

    def _row(self, shape: ShapeStatistics, members: Indices, threads: int) -> dict[str, object]:
        bootstrap = Bootstrap.draw(self.cohort.clusters[members], self.resamples, self.seed, threads)
        effective, corrected = bootstrap.dimension_intervals(
            shape.blocks, shape.effective_dimension, shape.corrected_dimension
        )
        first = shape.scores[:, 0] if shape.scores.size else np.full(len(members), np.nan)
        correlations = bootstrap.rank_correlations(first, self.cohort.lengths[members].astype(float))
        # A component's sign is arbitrary: take the one that rises with length.
        correlations *= -1 if correlations[0] < 0 else 1
        return {
            "n": len(members),
            **with_limits("radius", bootstrap.interval(bootstrap.means(shape.distances))),
            **with_limits("effective_dimension", effective),
            **with_limits("corrected_dimension", corrected),
            **with_limits("length_correlation", bootstrap.interval(correlations)),
            "dimension_error": shape.dimension_error,
            "flat_dimension": np.nan if shape.flat_dimension is None else shape.flat_dimension,
            "samples": shape.samples,
            "converged": shape.converged,
        }

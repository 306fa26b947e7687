"""Cutting a distance matrix into blocks that one kernel call can hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import combinations_with_replacement, product

import numpy as np
from numpy.typing import NDArray

from .._native.baseline import Engine, most_curves_in_block
from ..runtime.machine import memory_limit, memory_taken, require_memory
from ..runtime.memory import runs
from .metrics import Metric
from .sampling import Sampling

# A call holds two groups. They are large enough for preparing a curve again to cost nothing beside its pairs.
GROUP_BYTES = 400_000_000
# Two groups, and at worst twice as much again in float64.
GROUPS_HELD = 6
# A smaller job skips the look-up of free memory, which would outlast it.
SMALL_JOB_BYTES = 2**27

Sides = Sequence[Sequence[np.ndarray]]
"""One list of curves, for the pairs within it, or two."""


@dataclass(frozen=True)
class Block:
    """The places of some rows and columns. Without columns, it is the triangle among its rows."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64] | None
    samples: int
    is_3d: bool


class Cutter:
    """Cuts a job to fit the memory that is left once `reserved` bytes are taken, or refuses it.

    The engine is left with as many of its threads as there is room for.
    """

    def __init__(
        self, sides: Sides, metric: Metric, sampling: Sampling, engine: Engine, reserved: int
    ) -> None:
        self._shapes = [[array.shape for array in side] for side in sides]
        self._metric, self._sampling = metric, sampling
        # A GPU holds the prepared curves itself.
        self._group_bytes = engine.group_bytes() if hasattr(engine, "group_bytes") else GROUP_BYTES

        lengths = [[points for points, _ in side] for side in self._shapes]
        points, partner = nlargest(2, lengths[0] if len(sides) == 1 else map(max, lengths))
        widths = {width for side in self._shapes for _, width in side}
        width = _width_seen(max(widths), widths == {3})
        samples = sampling.samples_for(points)
        prepared, scratch = metric.footprint(points, width, sampling.degree, samples, partner)
        most = 3 * prepared * sum(map(len, sides)) + engine.threads * scratch
        self._is_small = most < min(SMALL_JOB_BYTES, self._group_bytes)
        if self._is_small or hasattr(engine, "group_bytes"):
            return
        second = metric.footprint(partner, width, sampling.degree, samples, partner)[0]
        limit = memory_limit()
        taken, per_thread = memory_taken(limit)
        least = taken + reserved + 3 * (prepared + second) + scratch
        if least > limit:
            require_memory(
                least, f"a curve of {points:,} points and width {max(widths):,}", "Split it into domains."
            )
        # Further threads get at most half of what is left.
        engine.threads = min(engine.threads, 1 + max(limit - least, 0) // (2 * (scratch + per_thread) + 1))
        spare = limit - least - (engine.threads - 1) * (scratch + per_thread)
        self._group_bytes = min(GROUP_BYTES, second + spare // GROUPS_HELD)

    def blocks(self) -> Iterator[Block]:
        """A pair is sampled as its longer curve is, so the size of a group depends on whom it meets."""
        kinds = [self._kinds(shapes) for shapes in self._shapes]
        is_square = len(kinds) == 1
        for first, second in combinations_with_replacement(kinds[0], 2) if is_square else product(*kinds):
            samples, is_3d = max(first[0], second[0]), first[1] and second[1]
            rows = self._groups(self._shapes[0], kinds[0][first], samples, is_3d)
            if is_square and first == second:
                for down, across in combinations_with_replacement(rows, 2):
                    yield Block(down, None if down is across else across, samples, is_3d)
            else:
                columns = self._groups(self._shapes[-1], kinds[-1][second], samples, is_3d)
                yield from (Block(*both, samples, is_3d) for both in product(rows, columns))

    def _kinds(self, shapes: list[tuple[int, ...]]) -> dict[tuple[int, bool], list[int]]:
        """The curves that take each number of samples, in 3D or not."""
        kinds = defaultdict(list)
        for index, (points, width) in enumerate(shapes):
            kinds[self._sampling.samples_for(points) * self._metric.uses_spline, width == 3].append(index)
        return kinds

    def _groups(
        self, shapes: list[tuple[int, ...]], indices: list[int], samples: int, is_3d: bool
    ) -> list[NDArray[np.int64]]:
        if self._is_small and len(indices) <= most_curves_in_block:
            return [np.array(indices)]
        # Curves of one length share their spline.
        indices = sorted(indices, key=shapes.__getitem__)
        sizes = [
            self._metric.footprint(points, _width_seen(width, is_3d), self._sampling.degree, samples, 2)[0]
            for points, width in map(shapes.__getitem__, indices)
        ]
        return [np.array(indices[run]) for run in runs(sizes, self._group_bytes, most_curves_in_block)]


def _width_seen(width: int, is_3d: bool) -> int:
    """Among other widths, a 3D curve takes the route of wider ones."""
    return width + (width == 3 and not is_3d)

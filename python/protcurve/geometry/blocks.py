"""Cutting a distance matrix into blocks that one kernel call can hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .sampling import Sampling

# A call holds two groups. They are large enough for preparing a curve again to cost nothing beside its pairs.
GROUP_BYTES = 2**29
GROUP_CURVES = 8192


@dataclass(frozen=True)
class Group:
    """Curves that take the same route and the same number of samples."""

    ids: NDArray[np.int64]
    arrays: list[np.ndarray]
    samples: int
    is_3d: bool


def prepared_bytes(metric: str, points: int, width: int, samples: int) -> int:
    """What a kernel holds for one curve. Refining small distances in float64 can double it."""
    if metric == "rotation" and width == 3:
        return 24 * samples
    if metric == "rotation":
        gram = points**2 if points <= 3 * width else 0
        return 4 * (points * (min(points, width) + 48) + gram) + 24 * samples
    if metric == "fixed":
        # Its row of the block's products is the larger part, for narrow curves.
        return 4 * points * (width + 16) + 8 * samples + 16 * GROUP_CURVES
    return 4 * points * (width + 16)


def scratch_bytes(points: int, width: int) -> int:
    """What one thread holds while it prepares a curve of this shape."""
    return 16 * points * (width + min(points, 3 * width))


def groups(arrays: Sequence[np.ndarray], metric: str, sampling: Sampling) -> list[Group]:
    kinds: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for index, array in enumerate(arrays):
        points, width = array.shape
        kinds[0 if metric == "elastic" else sampling.samples_for(points), width == 3].append(index)
    result = []
    for (samples, is_3d), indices in kinds.items():
        sizes = [prepared_bytes(metric, len(arrays[i]), arrays[i].shape[1], samples) for i in indices]
        for ids in _runs(indices, sizes):
            result.append(Group(np.array(ids, dtype=np.int64), [arrays[i] for i in ids], samples, is_3d))
    return result


def _runs(indices: list[int], sizes: list[int]) -> Iterator[list[int]]:
    start = held = 0
    for end, size in enumerate(sizes):
        if end > start and (held + size > GROUP_BYTES or end - start == GROUP_CURVES):
            yield indices[start:end]
            start, held = end, 0
        held += size
    yield indices[start:]

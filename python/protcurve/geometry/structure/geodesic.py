"""The shortest path between two shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import whole_number
from ...runtime.backend import open_engine
from ...runtime.machine import require_memory
from .traces import checked_traces, named_pair, polygon_of, polygon_srv, step_lengths


def geodesic(first: Any, second: Any, steps: int = 11) -> list[NDArray[np.float64]]:
    """The curves on the shortest path from one shape to another, evenly spaced in the `shape` metric.

    Matched steps turn into each other, while those of only one chain shrink away or grow. The curves between
    the ends therefore have more points than either, and are no physical pathway.

    Args:
        first, second: Proteins, or C-alpha traces, (residues, 3).
        steps: The number of curves, with both ends.

    Returns:
        Arrays of shape (points, 3). The first is `first` as it lies, and the last is `second`, turned and
        moved towards it. All those between have the same number of points.

    Examples:
        >>> first, second = pc.example()[:2]
        >>> path = pc.geodesic(first, second, steps=5)
        >>> len(path), np.array_equal(path[0], first.coords)
        (5, True)
    """
    steps, engine = whole_number("steps", steps, 2), open_engine("cpu", 1)
    start, end = (trace.astype(float) for trace in checked_traces(named_pair(first, second), engine))
    require_memory(24 * steps * (len(start) + len(end)), f"a geodesic of {steps:,} curves", "Ask for fewer.")
    ((distance, rotation, pairs),) = engine.match_shapes([end], start)
    end = (end - end.mean(axis=0)) @ rotation
    places = _merged_places(pairs[:, ::-1], len(start) - 1, len(end) - 1)
    srvs = np.zeros((2, max(map(max, places)) + 1, 3))
    for srv, trace, own in zip(srvs, (start, end), places, strict=True):
        srv[own] = polygon_srv(trace)
    lengths = step_lengths(start).sum(), step_lengths(end).sum()
    # The points of both ends, each repeated where only the other has a step.
    padded = [length * polygon_of(srv) for length, srv in zip(lengths, srvs, strict=True)]
    middle = (padded[0] + start[0]).mean(axis=0)

    path, turn = [start], 2 * np.arcsin(distance / 2) / np.pi
    for time in np.linspace(0, 1, steps)[1:-1]:
        shares = np.array([1 - time, time])
        srv = np.tensordot(shares * np.sinc(shares * turn) / np.sinc(turn), srvs, 1)
        curve = (shares @ lengths) * polygon_of(srv)
        path.append(curve - curve.mean(axis=0) + middle)
    return [*path, end - end[0] - padded[1].mean(axis=0) + middle]


def _merged_places(pairs: np.ndarray, *counts: int) -> list[np.ndarray]:
    """The place of each step of two chains in one run of steps, in which each pair shares a place.

    Between two pairs, the first chain's own steps come before the second's.
    """
    first, second = (np.arange(count) for count in counts)
    # The other chain's own steps that come before each pair, and in all.
    others = [
        np.append(own - np.arange(len(pairs)), n - len(pairs)) for own, n in zip(pairs.T, counts, strict=True)
    ]
    return [
        first + np.append(0, others[1])[np.searchsorted(pairs[:, 0], first, "right")],
        second + others[0][np.searchsorted(pairs[:, 1], second)],
    ]

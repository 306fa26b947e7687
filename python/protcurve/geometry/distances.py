"""Distances between curves: `pdist` and `cdist`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.backend import Work, open_engine, picks_device
from ..runtime.machine import require_memory
from ..runtime.progress import Progress, silent
from .blocks import Cutter
from .curves import checked_arrays, common_width
from .metrics import metric_named
from .sampling import Sampling


@picks_device(lambda curves, metric, **_: Work(metric, curves))
def pdist(
    curves: Iterable[Any],
    metric: str = "rotation",
    *,
    degree: int = 2,
    samples: int | None = None,
    geodesic: bool = False,
    shared_frame: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> NDArray[np.float64]:
    """The distance between every two curves, in SciPy's condensed order.

    Each is within 1e-4 of its float64 definition, and within 1e-6 where it is below 0.01. Identical curves
    give exactly 0. A pair's result does not depend on the other curves, their order or the threads.

    Args:
        curves: Arrays or tensors of shape (points, width), of any lengths.
        metric: "rotation" compares square-root velocities under their best rotation, "fixed" compares them
            as they lie, and "elastic" under their best order-keeping match. "shape", for structures,
            searches for both at once on the CPU, and gives an upper bound. All ignore position and size.
        degree: The degree of the interpolating spline, from 1 to 5. "elastic" and "shape" use no spline.
        samples: The times at which it is sampled. Default: 1000 per started 1000 points of the longer curve.
        geodesic: Give the arc on the unit sphere, 2 asin(d / 2), instead of the chord d.
        shared_frame: State that curves of width 3 are superposed, which "fixed" and "elastic" need.
        device: "auto", "cpu", "cuda" or "cuda:N".
        threads: Default: every core that this process may use.
        progress: Called as `progress(stage, pairs_done, pairs)`.

    Returns:
        Shape (n (n - 1) / 2,). `scipy.spatial.distance.squareform` makes it square.

    Raises:
        InputError: A curve is not finite or never moves, or the result would not fit in memory.

    Examples:
        >>> trace = pc.example()[0].coords
        >>> turned_and_doubled, mirrored = 2 * trace[:, [1, 2, 0]], -trace
        >>> pc.pdist([trace, turned_and_doubled, mirrored]).round(2)
        array([0.  , 1.12, 1.12])
    """
    return _distances(
        [curves], metric, Sampling(degree, samples), geodesic, shared_frame, device, threads, progress
    )


@picks_device(lambda first, second, metric, **_: Work(metric, first, second))
def cdist(
    first: Iterable[Any],
    second: Iterable[Any],
    metric: str = "rotation",
    *,
    degree: int = 2,
    samples: int | None = None,
    geodesic: bool = False,
    shared_frame: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> NDArray[np.float64]:
    """The distance from each curve of `first` to each of `second`, (len(first), len(second)). See `pdist`.

    Examples:
        >>> traces = [protein.coords for protein in pc.example()]
        >>> pc.cdist(traces[:1], traces[:3], "shape").round(1)
        array([[0. , 0.9, 1.2]])
    """
    sampling = Sampling(degree, samples)
    return _distances([first, second], metric, sampling, geodesic, shared_frame, device, threads, progress)


def arc(chords: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn chords of the unit sphere into arcs, in place."""
    chords /= 2
    np.arcsin(np.minimum(chords, 1, out=chords), out=chords)
    chords *= 2
    return chords


def _distances(
    sides: list[Iterable[Any]],
    name: str,
    sampling: Sampling,
    geodesic: bool,
    shared_frame: bool,
    device: str,
    threads: int | None,
    progress: Progress,
) -> NDArray[np.float64]:
    metric = metric_named(name, [], shared_frame, device)
    pairs = 1
    engine = open_engine(device, threads, lambda done: progress("distances", done, pairs))
    nouns = ["curve"] if len(sides) == 1 else ["first list's curve", "second list's curve"]
    arrays = [checked_arrays(side, engine, noun) for side, noun in zip(sides, nouns, strict=True)]
    if metric.shares_axes or metric.for_structures:
        purpose = f"the metric {name!r}"
        each = ([array.shape[1] for array in held] for held in arrays)
        widths = [common_width(side, its, purpose) for side, its in zip(sides, each, strict=True) if its]
        metric_named(name, widths, shared_frame)

    counts = [len(side) for side in arrays]
    shape = (counts[0] * (counts[0] - 1) // 2,) if len(sides) == 1 else tuple(counts)
    pairs = math.prod(shape)
    require_memory(
        8 * pairs, f"a matrix of {pairs:,} distances", "`protcurve distances` writes it to disk in tiles."
    )
    if pairs == 0:
        return np.empty(shape)
    cutter = Cutter(arrays, metric, sampling, engine, reserved=8 * pairs)
    values = np.empty(shape)
    for block in cutter.blocks():
        rows = [arrays[0][index] for index in block.rows.tolist()]
        columns = None if block.columns is None else [arrays[-1][index] for index in block.columns.tolist()]
        held = engine.block(values, rows, block.rows, columns, block.columns)
        metric.kernel(engine, held, sampling.degree, block.samples, block.is_3d)
    progress("distances", pairs, pairs)
    return arc(values) if geodesic else values

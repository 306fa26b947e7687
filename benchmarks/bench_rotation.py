"""The `rotation` distance on embeddings, against the factored route in NumPy and Numba, and geomstats."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial.distance import squareform
from threadpoolctl import threadpool_limits

import protcurve as pc

from . import factored_numpy
from .geomstats_baseline import run_geomstats
from .harness import Row, Settings, best_time, largest_difference, sample, widened


def by_length_quantile(curves: list[np.ndarray], count: int) -> list[np.ndarray]:
    """A subset with the whole set's lengths. The cost is cubic in them, so a random one would mislead."""
    ordered = sorted(curves, key=len)
    return [ordered[int((place + 0.5) * len(ordered) / count)] for place in range(count)]


def against_numpy(settings: Settings) -> Iterator[Row]:
    curves = by_length_quantile(settings.curves, 120)
    seconds, ours = best_time(lambda: pc.pdist(curves, device="cpu", threads=1))
    factored_numpy.pdist(curves[:2], factored_numpy.numba_pair)
    for name, pair in (("NumPy", factored_numpy.numpy_pair), ("Numba", factored_numpy.numba_pair)):
        with threadpool_limits(1):
            baseline_seconds, theirs = best_time(partial(factored_numpy.pdist, curves, pair), 1)
        work = f"`rotation`, {len(ours):,} pairs of width 480, one thread"
        yield Row(
            work,
            f"The factored route in {name}",
            seconds,
            baseline_seconds,
            4,
            largest_difference(ours, theirs),
            1e-3,
        )
    curves = by_length_quantile(settings.curves, 200)
    (one, alone), (two, shared) = (
        best_time(partial(pc.pdist, curves, device="cpu", threads=n), 2) for n in (1, 2)
    )
    yield Row(
        f"`rotation`, {len(alone):,} pairs, two threads",
        "protcurve on one",
        two,
        one,
        1.7,
        largest_difference(alone, shared),
        0,
    )


def against_geomstats(settings: Settings, width: int, pairs: int, target: float) -> Iterator[Row]:
    """geomstats' cost does not depend on the lengths, so it runs a sample of the pairs."""
    curves = widened(settings.curves, width)
    chosen = sample([index for index, curve in enumerate(curves) if len(curve) <= 1000], pairs + 1)
    if baseline := run_geomstats(
        settings, "distances", [curves[index] for index in chosen], settings.threads
    ):
        seconds, ours = best_time(lambda: pc.pdist(curves, device="cpu", threads=settings.threads), 1)
        difference = largest_difference(squareform(ours)[chosen[:-1], chosen[1:]], baseline[1])
        work = f"`rotation`, the corpus's {len(ours):,} pairs, width {width}"
        yield Row(
            work,
            f"geomstats, scaled up from {pairs} pairs",
            seconds,
            baseline[0] / pairs * len(ours),
            target,
            difference,
        )


def rows(settings: Settings) -> Iterator[Row]:
    yield from against_numpy(settings)
    yield from against_geomstats(settings, 480, 40, 800)
    yield from against_geomstats(settings, 1280, 8, 5000)

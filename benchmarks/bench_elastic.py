"""The elastic distance against its matrix products alone."""

from collections.abc import Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

import protcurve as pc

from .harness import Row, Settings, best_time, sample

CURVES = 200
BLOCK_ROWS = 1024


def products_by_pair(steps: Sequence[np.ndarray]) -> None:
    for i, first in enumerate(steps):
        for second in steps[:i]:
            first @ second.T


def products_in_blocks(steps: Sequence[np.ndarray]) -> None:
    """The same entries as a few large products, which is where BLAS is at its best."""
    stacked = np.vstack(steps)
    result = np.empty((BLOCK_ROWS, len(stacked)), np.float32)
    # Whole blocks, with as many entries in all as the pairs have.
    entries = (len(stacked) ** 2 - sum(len(rows) ** 2 for rows in steps)) // 2
    for first in range(0, entries // len(stacked), BLOCK_ROWS):
        count = min(BLOCK_ROWS, entries // len(stacked) - first)
        np.matmul(stacked[first : first + count], stacked.T, out=result[:count])


def rows(settings: Settings) -> Iterator[Row]:
    curves = sample(settings.curves, CURVES)
    steps = [np.diff(curve, axis=0) for curve in curves]
    seconds, _ = best_time(lambda: pc.pdist(curves, "elastic", device="cpu", threads=settings.threads), 2)
    with threadpool_limits(settings.threads):
        baseline = min(
            best_time(lambda way=way: way(steps), 2)[0] for way in (products_by_pair, products_in_blocks)
        )
    work = f"elastic, {len(curves)} domains, width {curves[0].shape[1]}"
    yield Row(work, "its products alone, in BLAS", seconds, baseline, 0.85, None)

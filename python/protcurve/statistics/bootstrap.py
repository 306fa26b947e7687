"""Seeded bootstrap intervals that need no refit. A resample is a vector of counts, one per protein."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..geometry.shape.dimension import GramBlock, u_shifts
from ..runtime.arrays import Floats

Counts = NDArray[np.uint8]

CONFIDENCE = 0.95
FEWEST_CLUSTERS = 8
"""A bootstrap over fewer independent proteins or clusters says too little to be reported."""

MOST_CLUSTERS_IN_ONE_STREAM = 5000
COUNTS_PER_TASK = 2**16
ROWS_PER_PRODUCT = 64


def _map(function: Callable[[Any], Any], tasks: Sequence[Any], threads: int) -> list[Any]:
    with ThreadPoolExecutor(threads) as pool:
        return list((pool.map if threads > 1 and len(tasks) > 1 else map)(function, tasks))


def _parts(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


@lru_cache(maxsize=32)
def _draw_few(size: int, resamples: int, seed: int) -> Counts:
    """Every layer asks for the same ones."""
    return np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), resamples).astype(np.uint8)


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of one group of proteins.

    Attributes:
        clusters: The cluster of each protein, numbered from 0, (proteins,).
        counts: How often each protein is drawn, (1 + resamples, proteins). The first row is the
            sample itself, all ones, and is the only row where there are too few clusters.
        threads: No result depends on them, if BLAS is held to one of its own.
    """

    clusters: NDArray[np.intp]
    counts: Counts
    threads: int = 1

    @classmethod
    def draw(cls, clusters: NDArray[np.intp], resamples: int, seed: int, threads: int = 1) -> "Bootstrap":
        """Draw whole clusters with replacement. The same arguments give the same resamples."""
        names, clusters = np.unique(clusters, return_inverse=True)
        size = len(names)
        resamples = resamples if size >= FEWEST_CLUSTERS else 0
        counts = np.ones((1 + resamples, len(clusters)), np.uint8)

        def draw_one(row: int) -> None:
            drawn = np.random.default_rng([seed, row]).integers(size, size=size)
            counts[row] = np.bincount(drawn, minlength=size)[clusters]

        if size <= MOST_CLUSTERS_IN_ONE_STREAM:
            counts[1:] = _draw_few(size, resamples, seed)[:, clusters]
        else:
            _map(draw_one, range(1, 1 + resamples), threads)
        return cls(clusters, counts, threads)

    def _by_resample(self, statistic: Callable[[Floats], Floats], fewest_rows: int = 1) -> Floats:
        """A statistic of the rows of `counts`, which are too many to hold as floats."""
        parts = _parts(len(self.counts), max(fewest_rows, COUNTS_PER_TASK // len(self.clusters)))
        return np.concatenate(
            _map(lambda rows: statistic(self.counts[rows].astype(float)), parts, self.threads)
        )

    def interval(self, values: Floats) -> Floats:
        """Reduce a statistic of every row of `counts`, (1 + resamples, ...), to estimate, low and high."""
        if len(values) == 1:
            return np.concatenate([values, np.full((2, *values.shape[1:]), np.nan)])
        # Plain percentiles are too narrow for small samples. Widen them as Student's t widens the normal.
        size = self.clusters.max() + 1
        tail = special.ndtr(special.stdtrit(size - 1, (1 - CONFIDENCE) / 2) * np.sqrt(size / (size - 1)))
        ordered = np.sort(values[1:], axis=0)  # Resamples in which the statistic is undefined sort last.
        last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0, keepdims=True) - 1, 0)
        places = np.concatenate([np.floor(tail * last), np.ceil((1 - tail) * last)]).astype(np.intp)
        return np.concatenate([values[:1], np.take_along_axis(ordered, places, axis=0)])

    def sums(self, values: Floats) -> Floats:
        """The sums over proteins in each resample: (proteins, ...) -> (1 + resamples, ...)."""
        flat = np.ascontiguousarray(values, float).reshape(len(values), -1)
        sums = self._by_resample(lambda counts: counts @ flat, min(flat.shape[1], ROWS_PER_PRODUCT))
        return sums.reshape(len(sums), *values.shape[1:])

    def means(self, values: Floats) -> Floats:
        """The mean of `values`, (proteins,), in each resample."""
        return self._by_resample(lambda counts: counts @ values / counts.sum(axis=1))

    def ratios(self, numerators: Floats, denominators: Floats) -> Floats:
        """The ratio of the sums over proteins, in each resample: (proteins, ...) -> (1 + resamples, ...)."""
        return quotient(self.sums(numerators), self.sums(denominators))

    def rank_correlations(self, first: Floats, second: Floats) -> Floats:
        """Spearman's correlation in each resample, over the proteins for which both values are known."""
        known = np.flatnonzero(~np.isnan(first + second))
        rankers = [_ranker(values[known]) for values in (first, second)]

        def correlations(counts: Floats) -> Floats:
            counts = counts.take(known, axis=1)
            a, b = (ranks(counts) for ranks in rankers)
            aa, bb, ab = (np.einsum("ri,ri,ri->r", counts, x, y) for x, y in ((a, a), (b, b), (a, b)))
            return quotient(ab, np.sqrt(aa * bb))

        return self._by_resample(correlations)

    def dimension_intervals(
        self, blocks: list[GramBlock], effective: float, corrected: float
    ) -> tuple[Floats, Floats]:
        """Estimate, low and high of the effective and the corrected dimension. Each protein is in a block.

        A plain resample holds pairs of a protein with its own copy. They look like perfect correlations
        and lower the dimension by as much as half, so they are left out here.
        """
        if len(self.counts) == 1:
            return self.interval(np.array([effective])), self.interval(np.array([corrected]))
        size = len(self.clusters)
        norms = np.zeros(size)
        for members, gram in blocks:
            norms[members] = np.diag(gram)
        squared_trace, (squares, unbiased_squares) = self.means(norms) ** 2, self._mean_squares(blocks)
        plain = quotient(squared_trace, self.means(norms**2) + (size - 1) * squares)
        unbiased = quotient(squared_trace, unbiased_squares)
        return self._around(effective, plain, size - 1), self._around(corrected, unbiased, np.inf)

    def _around(self, dimension: float, resampled: Floats, highest: float) -> Floats:
        """The same factor either way: percentiles of so skewed a ratio cover as little as 73% of the time."""
        centre, low, high = self.interval(resampled)
        factor = np.maximum(quotient(centre, low), quotient(high, centre))
        limits = np.clip([dimension / factor, dimension * factor], min(1, dimension), max(highest, dimension))
        return np.array([dimension, *limits])

    def _mean_squares(self, blocks: list[GramBlock]) -> Floats:
        """The mean square off the diagonal, plain and U-centred, of a fresh sample with these counts."""

        def sums(task: tuple[GramBlock, Floats, slice]) -> Floats:
            (members, gram), shifts, rows = task
            counts, clusters = self.counts.take(members, axis=1).astype(np.float32), self.clusters[members]
            own, related = counts[:, rows].astype(float), clusters[rows, None] == clusters
            relatives = related.sum(axis=1)
            pairs = own.sum(axis=1) * counts.sum(axis=1, dtype=float)
            totals = [pairs - own.sum(axis=1), pairs - own**2 @ relatives, (own * (own - 1)) @ relatives]
            for matrix in (gram[rows], gram[rows] - shifts[rows, None] - shifts):
                squares = np.square(matrix / scale, dtype=np.float32)
                np.fill_diagonal(squares[:, rows], 0)
                totals.append(own @ squares.sum(axis=1, where=related))
                squares[related] = 0
                totals.append((own * (counts @ squares.T)).sum(axis=1))
            return np.array(totals)

        scale = max(float(np.diag(block.gram).max()) for block in blocks) or 1.0
        shifted = zip(blocks, _map(u_shifts, [block.gram for block in blocks], self.threads), strict=True)
        tasks = [
            (b, shifts, rows) for b, shifts in shifted for rows in _parts(len(shifts), 2 * ROWS_PER_PRODUCT)
        ]
        totals = sum(_map(sums, tasks, self.threads), np.zeros((7, 1)))
        pairs, pairs_between, pairs_of_copies = totals[:3]
        # Pairs between two copies of a cluster count as much as the average pair of two clusters.
        within, between = totals[3::2], totals[4::2] * (1 + quotient(pairs_of_copies, pairs_between))
        return quotient(within + between, pairs) * scale**2


def with_limits(name: str, interval: Iterable[Any]) -> dict[str, Any]:
    """An estimate and the ends of its interval, as the columns of a table."""
    return dict(zip([name, f"{name}_low", f"{name}_high"], interval, strict=True))


def quotient(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    """The quotient, NaN where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _ranker(values: Floats) -> Callable[[Floats], Floats]:
    """Gives twice the rank of each value within each resample, less its mean. Ties share their mean rank."""
    order = np.argsort(values)
    first, last = (np.searchsorted(values[order], values, side=side) for side in ("left", "right"))

    def ranks(counts: Floats) -> Floats:
        below = np.zeros((len(counts), 1 + len(values)))
        np.cumsum(counts.take(order, axis=1), axis=1, out=below[:, 1:])
        return below.take(first, axis=1) + below.take(last, axis=1) - below[:, -1:]

    return ranks

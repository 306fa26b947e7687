"""Two descriptions of a layer that need no labels: its intrinsic dimension, and its likeness to another."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, raise_problems
from ..geometry.curves import curve_name, real_matrix
from ..geometry.shape.dimension import u_centred
from ..runtime.arrays import Floats
from ..runtime.backend import open_engine
from ..runtime.blas import blas_threads
from ..runtime.machine import memory_limit, require_memory, thread_count
from ..runtime.memory import runs
from ..spectral.sample import Sample, make_sample
from ..spectral.scatter import gram_of_columns

FITTED_SHARE = 0.9
"""TwoNN leaves the largest tenth of the ratios out of its fit."""
FEWEST_POINTS = 10
BLOCK_VALUES = 2**22
BYTES_PER_PRODUCT = 40
"""What a thread holds for each pair of channels: a block's rows, its sums, and their copy."""
FEW_PRODUCTS = 2**28
LEAST_KEPT_IN_FLOAT32 = 0.1
"""If debiasing leaves a smaller share of CKA's sums, as when a row lies far out, float64 does them again."""
SKETCH_BATCHES, SKETCH_ROWS = 128, 64


def intrinsic_dimension(points: ArrayLike, *, threads: int | None = None) -> float:
    """The TwoNN estimate (Facco et al. 2017) of the dimension of the surface that `points` lie on.

    It reads only the ratio of each point's distances to its two nearest neighbours. Copies count once.

    Args:
        points: (points, width), such as the mean row of each protein.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> plane = rng.uniform(size=(2000, 2)) @ rng.normal(size=(2, 50))
        >>> round(pc.intrinsic_dimension(plane))
        2
    """
    if np.isnan(dimension := two_nn(_matrix(points), threads)):
        raise InputError(
            f"an intrinsic dimension needs {FEWEST_POINTS} distinct points, that are not on a regular grid"
        )
    return dimension


def _matrix(points: Any) -> np.ndarray:
    """Any number of finite rows, where a curve may have only so many."""
    try:
        array = real_matrix(points) if hasattr(points, "detach") else np.asarray(points)
        array = array.astype(np.float32 if array.dtype == np.float32 else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be one (points, width) array of numbers ({error})") from None
    if array.ndim != 2 or 0 in array.shape or not np.isfinite(array).all():
        raise InputError("points must be a (points, width) array without NaN or infinity")
    return array


def two_nn(points: np.ndarray, threads: int | None, most_queries: int | None = None) -> float:
    """TwoNN, or NaN. With `most_queries` only that many points look for neighbours, but among all."""
    rows = list({row.tobytes(): row for row in points + 0.0}.values())
    if len(rows) < FEWEST_POINTS:
        return np.nan
    shuffled = np.array([rows[place] for place in np.random.default_rng(0).permutation(len(rows))])
    queries = min(most_queries or len(rows), len(rows))
    logs = np.log(open_engine("cpu", threads).neighbour_ratios(shuffled, queries)) / 2
    fitted = np.sort(logs)[: int(FITTED_SHARE * queries)]
    expected = -np.log1p(-np.arange(1, len(fitted) + 1) / queries)
    return float(fitted @ expected / (fitted @ fitted)) if fitted[-1] > 1e-9 else np.nan


def cka(first: Iterable[Any], second: Iterable[Any], *, threads: int | None = None) -> float:
    """Linear centred kernel alignment of two descriptions of the same residues, debiased.

    It is 1 if they differ only by rotation, scale and shift, and about 0 if they are unrelated. The inner
    products are the unbiased ones of Song et al. (2012). Rows are streamed, and the widths may differ.

    Args:
        first, second: Each a list of (residues, width) arrays, such as a `Layer`, or one such array.

    Examples:
        >>> rows, unrelated = np.random.default_rng(0).normal(size=(2, 2000, 16))
        >>> round(pc.cka(rows, 3 * rows[:, ::-1]), 2), abs(round(pc.cka(rows, unrelated), 2))
        (1.0, 0.0)
    """
    one, other = (_as_sample(curves) for curves in (first, second))
    if len(one.lengths) != len(other.lengths):
        raise InputError(f"first has {len(one.lengths)} curves, and second {len(other.lengths)}")
    raise_problems(
        [
            f"{curve_name(one.curves, index)} has {one.lengths[index]} rows in first "
            f"and {other.lengths[index]} in second"
            for index in np.flatnonzero(one.lengths != other.lengths).tolist()
        ]
    )
    count, width = one.residues, one.width + other.width
    if count < 4:
        raise InputError(f"CKA needs 4 rows, not {count}")
    held = BYTES_PER_PRODUCT * width * min(count, width)
    require_memory(held, f"CKA of widths {one.width:,} and {other.width:,}", "Use fewer channels.")
    threads = min(thread_count(threads), max(1, memory_limit() // (2 * held)))
    with blas_threads(1), ThreadPoolExecutor(threads) as pool:
        is_large = count > width and count * width**2 > FEW_PRODUCTS
        for dtype in (np.float32, np.float64) if is_large else (np.float64,):
            hsic, biased = _inner_products(one, other, dtype, pool)
            if (hsic.diagonal() > LEAST_KEPT_IN_FLOAT32 * biased.diagonal()).all():
                break
    if not (hsic.diagonal() > 1e-12 * biased.diagonal()).all():
        raise InputError("CKA is undefined where all the rows, or all but one, are the same")
    return float(hsic[0, 1] / np.sqrt(hsic[0, 0] * hsic[1, 1]))


def _inner_products(
    one: Sample, other: Sample, dtype: type[np.floating], pool: ThreadPoolExecutor
) -> tuple[Floats, Floats]:
    """Those of the two centred Gram matrices with each other, (2, 2): unbiased, and plain."""
    count, width, edges = one.residues, one.width + other.width, [0, one.width]
    blocks = [range(len(one.lengths))[run] for run in runs(one.lengths * width, max(BLOCK_VALUES, width**2))]
    sides = [
        (sample, columns, *_units(sample, blocks, pool))
        for sample, columns in ((one, slice(one.width)), (other, slice(one.width, None)))
    ]

    def centred(block: range) -> np.ndarray:
        rows = np.empty((one.lengths[block].sum(), width), dtype)
        for sample, columns, mean, scale in sides:
            curves = [real_matrix(sample.curves[index]) for index in block]
            exact = np.concatenate(curves, dtype=np.result_type(dtype, *curves))
            # In two parts, as a mean that is rounded to float32 may be off by much of the spread.
            exact -= (rounded := mean.astype(exact.dtype))
            exact -= (mean - rounded).astype(exact.dtype)
            np.multiply(exact, exact.dtype.type(scale), out=rows[:, columns])
        return rows

    if count <= width:  # The Gram matrices themselves are then the smaller.
        rows = centred(range(len(one.lengths)))
        grams = [rows[:, own] @ rows[:, own].T for _, own, *_ in sides]
        unbiased, biased = (np.reshape(each, (2, -1)) for each in (list(map(u_centred, grams)), grams))
        return unbiased @ unbiased.T, biased @ biased.T

    def sums(block: range) -> tuple[np.ndarray, Floats]:
        rows = centred(block)
        squares = np.array([np.vecdot(rows[:, own], rows[:, own]) for _, own, *_ in sides], float)
        return gram_of_columns(rows) if dtype is np.float32 else rows.T @ rows, squares @ squares.T

    products, norms = np.zeros((width, width)), np.zeros((2, 2))
    for block_products, block_norms in pool.map(sums, blocks):
        products += block_products
        norms += block_norms
    traces = np.add.reduceat(products.diagonal(), edges)
    biased = np.add.reduceat(np.add.reduceat(products**2, edges), edges, axis=1)
    unbiased = biased - count / (count - 2) * norms + np.outer(traces, traces) / ((count - 1) * (count - 2))
    return unbiased, biased


def _as_sample(curves: Any) -> Sample:
    if getattr(curves, "ndim", None) == 2:
        curves = [curves[start : start + 1024] for start in range(0, len(curves), 1024)]
    return make_sample(curves)


def _units(sample: Sample, blocks: list[range], pool: ThreadPoolExecutor) -> tuple[Floats, float]:
    """The mean row, and a scale at which fourth powers neither overflow nor vanish."""
    shift, scale = sample.rough_units

    def total(block: range) -> Floats:
        curves = (real_matrix(sample.curves[index]) for index in block)
        return np.sum([curve.sum(axis=0, dtype=float) - len(curve) * shift for curve in curves], axis=0)

    if not np.isfinite(offset := np.sum(list(pool.map(total, blocks)), axis=0)).all():
        raise sample.fault()
    return shift + offset / sample.residues, scale.min()


def cka_sketch(curves: Sequence[Any], lengths: NDArray[np.int64], seed: int) -> NDArray[np.float32]:
    """A unit vector, whose product with that of another layer of the same residues estimates their CKA.

    It holds the U-centred Gram matrices of random batches of residues (Nguyen et al. 2021), so its size and
    cost do not depend on the number of proteins. It is NaN where CKA is undefined.
    """
    starts = np.cumsum(lengths) - lengths
    total, generator = int(lengths.sum()), np.random.default_rng(seed)
    size = min(SKETCH_ROWS, total)
    if size < 4:
        return np.full(1, np.nan, np.float32)
    drawn = np.concatenate([generator.choice(total, size, replace=False) for _ in range(SKETCH_BATCHES)])
    order = np.argsort(drawn)
    owners, firsts = np.unique(np.searchsorted(starts, drawn[order], side="right") - 1, return_index=True)
    parts = zip(owners.tolist(), np.split(drawn[order], firsts[1:]), strict=True)
    rows = np.concatenate([curves[owner][places - starts[owner]] for owner, places in parts])
    above = np.triu_indices(size, 1)
    batches = (rows[places].astype(np.float64) - rows[0] for places in np.argsort(order).reshape(-1, size))
    sketch = np.concatenate([u_centred(batch @ batch.T)[above] for batch in batches])
    return (sketch / (np.linalg.norm(sketch) or np.nan)).astype(np.float32)

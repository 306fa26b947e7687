"""Two descriptions of a layer that need no labels: its intrinsic dimension, and its likeness to another."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, raise_problems
from ..geometry.curves import curve_name, real_matrix
from ..geometry.shape.dimension import u_centred
from ..runtime.blas import blas_threads
from ..runtime.machine import require_memory, thread_count
from ..spectral.sample import Sample, make_sample

Floats = NDArray[np.float64]

FITTED_SHARE = 0.9
"""TwoNN leaves the largest tenth of the ratios out of its fit."""
FEWEST_POINTS = 10
CANDIDATES = 8
BLOCK_VALUES = 2**22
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
    array = _matrix(points, "points")
    with blas_threads(thread_count(threads)):
        dimension = two_nn(array)
    if np.isnan(dimension):
        raise InputError(
            f"an intrinsic dimension needs {FEWEST_POINTS} distinct points, that are not on a regular grid"
        )
    return dimension


def _matrix(points: Any, name: str) -> np.ndarray:
    """Any number of finite rows, where a curve may have only so many."""
    try:
        array = real_matrix(points) if hasattr(points, "detach") else np.asarray(points, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be one (points, width) array of numbers ({error})") from None
    if array.ndim != 2 or 0 in array.shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be a (points, width) array without NaN or infinity")
    return array


def two_nn(points: np.ndarray, most_queries: int | None = None) -> float:
    """TwoNN, or NaN. With `most_queries` only that many points look for neighbours, but among all."""
    distinct = np.array(list({row.tobytes(): row for row in points + 0.0}.values()), dtype=np.float64)
    if len(distinct) < FEWEST_POINTS:
        return np.nan
    distinct /= 2.0 ** np.frexp(np.abs(distinct).max())[1]
    centred = distinct - distinct.mean(axis=0)
    half_norms = np.einsum("ij,ij->i", centred, centred) / 2
    queries = np.random.default_rng(0).permutation(len(distinct))[:most_queries]
    step = max(1, BLOCK_VALUES // max(len(distinct), CANDIDATES * distinct.shape[1]))
    logs = []
    for block in np.split(queries, range(step, len(queries), step)):
        # Products find the candidates, and differences measure them: products lose the nearest to rounding.
        apart = half_norms - centred[block] @ centred.T
        apart[np.arange(len(block)), block] = np.inf
        candidates = np.argpartition(apart, CANDIDATES, axis=1)[:, :CANDIDATES]
        distances = np.sort(np.linalg.norm(distinct[candidates] - distinct[block, None], axis=2), axis=1)
        logs.append(np.log(distances[:, 1] / distances[:, 0]))
    fitted = np.sort(np.concatenate(logs))[: int(FITTED_SHARE * len(queries))]
    expected = -np.log1p(-np.arange(1, len(fitted) + 1) / len(queries))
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
    require_memory(16 * width**2, f"CKA of widths {one.width:,} and {other.width:,}", "Use fewer channels.")
    (mean, unit), (other_mean, other_unit) = _units(one), _units(other)
    products, norms = np.zeros((width, width)), np.zeros((2, 2))
    ends = np.flatnonzero(np.diff(one.lengths.cumsum() // (BLOCK_VALUES // width), prepend=0)) + 1
    with blas_threads(thread_count(threads)):
        for block in filter(len, np.split(np.arange(len(one.lengths)), ends)):
            x, y = (np.concatenate([real_matrix(s.curves[i]) for i in block]) for s in (one, other))
            rows = np.hstack([(x - mean) / unit, (y - other_mean) / other_unit])
            products += rows.T @ rows
            squares = np.add.reduceat(rows**2, [0, one.width], axis=1)
            norms += squares.T @ squares
    edges = [0, one.width]
    traces = np.add.reduceat(products.diagonal(), edges)
    aligned = np.add.reduceat(np.add.reduceat(products**2, edges), edges, axis=1)
    hsic = aligned - count / (count - 2) * norms + np.outer(traces, traces) / ((count - 1) * (count - 2))
    if not (hsic.diagonal() > 1e-12 * aligned.diagonal()).all():
        raise InputError("CKA is undefined where all the rows, or all but one, are the same")
    return float(hsic[0, 1] / np.sqrt(hsic[0, 0] * hsic[1, 1]))


def _as_sample(curves: Any) -> Sample:
    if getattr(curves, "ndim", None) == 2:
        curves = [curves[start : start + 1024] for start in range(0, len(curves), 1024)]
    return make_sample(curves)


def _units(sample: Sample) -> tuple[Floats, float]:
    """The mean row, and a scale at which fourth powers neither overflow nor vanish."""
    shift, scale = sample.rough_units
    total = np.sum([(real_matrix(curve) - shift).sum(axis=0) for curve in sample.curves], axis=0)
    if not np.isfinite(total).all():
        raise sample.fault()
    return shift + total / sample.residues, 1 / scale.min()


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

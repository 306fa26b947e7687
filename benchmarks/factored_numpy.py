"""The `rotation` distance as an expert would write it in NumPy or Numba: the same factored route, with the
eigenvalues from LAPACK in float32."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.linalg import blas, lapack, qr

SAMPLES = 1000


@dataclass(frozen=True)
class Factored:
    """The SRV is `weights @ E`, with E E' = `gram` = `triangle.T @ triangle`."""

    weights: sparse.csr_array
    weights_transposed: sparse.csr_array
    gram: np.ndarray
    triangle: np.ndarray


def factor(curve: np.ndarray) -> Factored:
    spline = make_interp_spline(np.linspace(0, 1, len(curve)), curve.astype(np.float64), k=2)
    steps = np.diff(spline.c, axis=0)
    basis = spline.design_matrix(np.linspace(0, 1, SAMPLES), spline.t, 2).toarray()
    shares = np.diff(np.cumsum(basis[:, :0:-1], axis=1)[:, ::-1], axis=0)
    sampler = sparse.csr_array(np.where(np.abs(shares) > 1e-14, shares, 0))
    speeds = np.linalg.norm(sampler @ steps, axis=1)
    weights = sparse.csr_array(sampler * (speeds * speeds.sum())[:, None] ** -0.5, dtype=np.float32)
    triangle = np.zeros((len(steps), len(steps)), np.float32, order="F")
    upper = qr(steps.T, mode="r", check_finite=False)[0][: len(steps)]
    triangle[: len(upper)] = upper
    return Factored(weights, weights.T.tocsr(), (steps @ steps.T).astype(np.float32), triangle)


def chord_from(middle: np.ndarray, triangle: np.ndarray) -> float:
    half = blas.strmm(1, triangle, middle.T, overwrite_b=True)
    square = blas.strmm(1, triangle, half, side=1, trans_a=True, overwrite_b=True)
    values = lapack.ssyev(square, compute_v=False, lower=True, lwork=64 * len(square), overwrite_a=True)[0]
    return np.sqrt(max(2 - 2 * np.sqrt(np.maximum(values, 0)).sum(dtype=np.float64), 0))


def numpy_pair(short: Factored, long: Factored) -> float:
    overlap = short.weights_transposed @ long.weights
    return chord_from(overlap @ np.ascontiguousarray((overlap @ long.gram).T), short.triangle)


@numba.njit(fastmath=True)
def _middle(short: tuple, long: tuple, size: int, gram: np.ndarray) -> np.ndarray:
    """K G K', from the CSR arrays of the two weight matrices."""
    overlap = np.zeros((size, len(gram)), np.float32)
    first, last = np.full(size, len(gram)), np.zeros(size, np.int64)
    for t in range(len(short[0]) - 1):
        for a in range(short[0][t], short[0][t + 1]):
            i = short[1][a]
            for b in range(long[0][t], long[0][t + 1]):
                j = long[1][b]
                overlap[i, j] += short[2][a] * long[2][b]
                first[i], last[i] = min(first[i], j), max(last[i], j + 1)
    right = gram
    for again in (True, False):
        result = np.zeros((size, right.shape[1]), np.float32)
        for i in range(size):
            for j in range(first[i], last[i]):
                factor, target, source = overlap[i, j], result[i], right[j]
                for c in range(len(source)):
                    target[c] += factor * source[c]
        right = np.ascontiguousarray(result.T) if again else result
    return right


def numba_pair(short: Factored, long: Factored) -> float:
    """Numba for the banded loops. Its own eigvalsh would call the same LAPACK."""
    a, b = ((w.indptr, w.indices, w.data) for w in (short.weights, long.weights))
    return chord_from(_middle(a, b, len(short.gram), long.gram), short.triangle)


def pdist(curves: list[np.ndarray], pair=numpy_pair) -> np.ndarray:
    factored = [factor(curve) for curve in curves]
    return np.array(
        [
            pair(*sorted((a, b), key=lambda f: len(f.gram)))
            for i, a in enumerate(factored)
            for b in factored[i + 1 :]
        ]
    )

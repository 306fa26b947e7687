"""Each definition as a careful user would write it with NumPy, SciPy and Numba, in float32."""

from collections.abc import Sequence
from itertools import combinations

import numba
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import eigh

Curves = Sequence[np.ndarray]


def root_velocity(points: np.ndarray) -> np.ndarray:
    velocity = np.diff(points, axis=0).astype(np.float32, copy=False)
    speeds = np.sqrt(np.einsum("ij,ij->i", velocity, velocity))[:, None]
    velocity /= np.sqrt(np.where(speeds > 0, speeds, 1) * speeds.sum())
    return velocity


def srv(curve: np.ndarray, samples: int = 1000) -> np.ndarray:
    spline = make_interp_spline(np.linspace(0, 1, len(curve)), curve, k=2, check_finite=False)
    basis = spline.design_matrix(np.linspace(0, 1, samples), spline.t, 2)
    return root_velocity(basis @ spline.c)


def srvs(curves: Curves) -> np.ndarray:
    samples = -(-max(map(len, curves)) // 1000) * 1000
    return np.array([srv(curve, samples) for curve in curves])


def chords(cosines: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(2 - 2 * np.asarray(cosines, np.float64), 0))


def rotation(curves: Curves) -> np.ndarray:
    """The textbook route, which is the better one while the width is below the lengths."""
    stacked, cosines = srvs(curves), []
    for first, q in enumerate(stacked[:-1]):
        products = q.T @ stacked[first + 1 :]
        values = np.linalg.svd(products, compute_uv=False)
        values[:, -1] *= np.linalg.slogdet(products).sign
        cosines.append(values.sum(axis=1))
    return chords(np.concatenate(cosines))


def fixed(curves: Curves) -> np.ndarray:
    flat = srvs(curves).reshape(len(curves), -1)
    return chords((flat @ flat.T)[np.triu_indices(len(curves), 1)])


@numba.njit(fastmath=True)
def _best_match(products: np.ndarray) -> float:
    best = np.zeros(products.shape[1] + 1, np.float32)
    for row in products:
        diagonal = left = np.float32(0)
        for j, product in enumerate(row):
            above = best[j + 1]
            left = best[j + 1] = max(max(diagonal + product, above), left)
            diagonal = above
    return best[-1]


def elastic(curves: Curves) -> np.ndarray:
    steps = [root_velocity(np.asarray(curve, np.float32)) for curve in curves]
    return chords([_best_match(a @ b.T) for a, b in combinations(steps, 2)])


def neighbours(clouds: Curves, count: int) -> None:
    for cloud in clouds:
        points = np.asarray(cloud, np.float32)
        products = points @ points.T
        squares = np.diag(products) - 2 * products
        np.fill_diagonal(squares, np.inf)
        k = min(count, len(points) - 1)
        nearest = np.argpartition(squares, k - 1)[:, :k]
        np.take_along_axis(squares, nearest, 1).argsort()


def quotient_radius(curves: Curves, rounds: int) -> float:
    """A given number of rounds, each with the polar factor of a (rank, width) matrix for every curve."""
    stacked = srvs(curves)
    width = stacked.shape[2]
    side_by_side = np.hstack(stacked)
    values, vectors = eigh(side_by_side @ side_by_side.T, driver="evd")
    mean = (vectors * np.sqrt(np.abs(values)))[:, : -width - 1 : -1]
    reduced = [
        q if len(curve) > width else q @ np.linalg.qr(np.diff(np.float32(curve), axis=0).T)[0]
        for q, curve in zip(stacked, curves, strict=True)
    ]
    for _ in range(rounds):
        mean /= np.linalg.norm(mean)
        polars = (np.linalg.svd(q.T @ mean, full_matrices=False) for q in reduced)
        aligned = np.array([q @ (u @ vt) for q, (u, _, vt) in zip(reduced, polars, strict=True)])
        flat = aligned.reshape(len(curves), -1)
        distances, mean = chords(flat @ mean.ravel()), aligned.mean(axis=0)
    flat @ flat.T  # The Gram matrix that the effective dimension needs, which protcurve's time includes.
    return float(distances.mean())


def covariance_eigenvalues(curves: Curves, dtype: type = np.float64) -> np.ndarray:
    rows = curves if isinstance(curves, np.ndarray) else np.concatenate(curves)
    return np.linalg.eigh(np.cov(rows, rowvar=False, bias=True, dtype=dtype))[0][::-1]

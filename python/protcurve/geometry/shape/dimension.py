"""How many directions a set of vectors spreads in, from its Gram matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from ...runtime.arrays import Floats


class GramBlock(NamedTuple):
    """Some of a set's vectors, and their Gram matrix, centred on their own mean."""

    members: NDArray[np.intp]
    gram: NDArray[np.floating]


def centre(gram: Floats) -> Floats:
    """Turn a Gram matrix, in place, into that of the vectors less their mean."""
    means = gram.mean(axis=0)
    means -= means.mean() / 2
    gram -= means
    gram -= means[:, None]
    return gram


def u_shifts(gram: NDArray[np.floating]) -> Floats:
    """What `u_centred` takes from each row, and from each column."""
    count = len(gram)
    sums = gram.sum(axis=0, dtype=float) - np.diag(gram)
    return (sums - sums.sum() / (2 * (count - 1))) / (count - 2)


def u_centred(gram: Floats) -> Floats:
    """Székely and Rizzo's centring, which leaves the diagonal out and so leaves no bias. Needs 3 rows."""
    shifts = u_shifts(gram)
    result = gram - shifts
    result -= shifts[:, None]
    np.fill_diagonal(result, 0)
    return result


def effective_dimension(centred: Floats) -> float:
    """(sum of eigenvalues)^2 / (sum of squared eigenvalues): at most n - 1, and 0 without any spread."""
    squares = np.einsum("ij,ij->", centred, centred)
    return float(np.trace(centred) ** 2 / squares) if squares > 0 else 0.0


def corrected_dimension(centred: Floats) -> float:
    """The same ratio with an unbiased estimate of trace(covariance^2). NaN where there is none."""
    count = len(centred)
    if count < 4:
        return np.nan
    unbiased = u_centred(centred)
    squares = np.einsum("ij,ij->", unbiased, unbiased) / (count * (count - 3))
    return _corrected(np.trace(centred) / (count - 1), squares)


def _corrected(variance: float, squares: float) -> float:
    return float(variance**2 / squares) if squares > 1e-12 * variance**2 else np.nan


class PooledDimension:
    """The dimensions of `count` vectors, estimated from the Gram matrices of random blocks of them."""

    def __init__(self, count: int) -> None:
        self.count, self.blocks = count, 0
        self._unit = 0.0
        self._sums, self._weights = np.zeros(4), np.zeros(4)

    def add(self, centred: Floats, unit: float = 1.0) -> None:
        """Blocks may have different units of length. Each needs four vectors."""
        size, self.blocks, self._unit = len(centred), self.blocks + 1, self._unit or unit
        centred = centred * (unit / self._unit) ** 2
        norms, squares = np.diag(centred) * size / (size - 1), u_centred(centred) ** 2
        # Every vector is in as many blocks as any other, so only what is particular to a pair adds error.
        noise = 2 * (1 - size / self.count) * np.sum(u_centred(squares) ** 2)
        self._sums += [norms.sum(), norms @ norms, squares.sum(), noise]
        self._weights += [size, size, size * (size - 3), size * (size - 3)]

    def _squared_norm(self) -> float:
        """That of the whole centred Gram matrix, by the identity that relates it to the U-centred one."""
        n, (variance, fourth, squares, _) = self.count, self._sums / self._weights
        return float(n * (n - 3) * squares + (n - 1) / (n - 2) * ((n - 1) * fourth - variance**2))

    @property
    def effective(self) -> float:
        trace = (self.count - 1) * self._sums[0] / self._weights[0]
        return float(trace**2 / self._squared_norm()) if trace > 0 else 0.0

    @property
    def corrected(self) -> float:
        variance, _, squares, _ = self._sums / self._weights
        return _corrected(variance, squares)

    @property
    def error(self) -> float:
        """The relative standard error of the corrected dimension, which bounds that of the effective one."""
        return float(np.sqrt(self._sums[3]) / self._sums[2]) if self._sums[2] > 0 else 0.0


def positive_signs(scores: Floats) -> Floats:
    """The sign that makes each column's largest score positive."""
    return np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])])


def principal_scores(centred: Floats, components: int) -> Floats:
    """Each vector's coordinates on the leading principal components, (n, at most `components`)."""
    count = len(centred)
    components = min(components, count - 1)
    if components == 0 or not centred.any():
        return np.zeros((count, components))
    if count > 50 * components:
        values, vectors = eigsh(centred, components, which="LA", v0=np.cos(np.arange(count)))
    else:
        values, vectors = eigh(centred, subset_by_index=(count - components, count - 1))
    # Rounding leaves a tiny eigenvalue where the rank has run out.
    scores = (vectors * np.sqrt(np.where(values > 1e-7 * values[-1], values, 0)))[:, ::-1]
    return scores * positive_signs(scores)

"""Where the search for a Fréchet mean starts.

Aligning and averaging cannot raise the rank of the start, so no single curve will do. A root of the sum of
q q' has full rank, and ignores the order and the orientation of the curves.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, eigh, qr, solve_triangular

from ..._native.baseline import Engine, Shapes
from ...runtime.arrays import Floats
from .batches import FEW_AXES

SPARE_COLUMNS = 32
MOST_ROUNDS, ROUNDS_WITH_MANY_AXES = 60, 3
RESIDUAL = 1e-4
ENOUGH_CURVES = 200

Product = Callable[[np.ndarray], Floats]


def _leading_root(times: Product, steps: int, rank: int, columns: int, rounds: int) -> Floats:
    """The leading eigenvectors, each scaled by the root of its eigenvalue, by subspace iteration."""
    image: np.ndarray = np.random.default_rng(0).standard_normal((steps, min(steps, columns)), np.float32)
    image = times(image) if columns < steps else image
    for _ in range(rounds):
        basis = qr(image.astype(np.float32), mode="economic", overwrite_a=True)[0]
        image = times(basis).astype(np.float32)
        values, turn = eigh(basis.T @ image, driver="evd")
        values, turn = np.abs(values[::-1][:rank], dtype=np.float64), turn[:, ::-1][:, :rank]
        vectors = basis @ turn
        if rounds == 1 or np.linalg.norm(image @ turn - vectors * values) < RESIDUAL * np.linalg.norm(values):
            break
    return vectors * np.sqrt(values)


def _smooth_root(times: Product, steps: int, rank: int) -> Floats:
    """Nyström's root from the slowest cosines, which span curves of fewer points than that nearly whole."""
    phases = np.outer(np.arange(1, 2 * steps, 2), np.arange(rank)) % (4 * steps)
    waves = np.cos(np.arange(4 * steps) * np.pi / (2 * steps))[phases]
    image = times(waves)
    inner = waves.T @ image
    inner[np.diag_indices(rank)] += 1e-6 * np.trace(inner)
    root = solve_triangular(cholesky(inner, lower=True), image.T, lower=True).T
    # A mean of roots falls off faster than the root of a mean.
    return root * np.sqrt(np.linalg.norm(root, axis=0))


def spectral_start(engine: Engine, shapes: Shapes, steps: int, width: int) -> Floats:
    """A unit curve of shape (steps, at most `width`). Axes that no curve could fill are left out."""
    ranks = np.array(shapes.ranks)
    total_rank = int(ranks.sum())
    rank = min(width, steps, total_rank)

    def times(basis: np.ndarray) -> Floats:
        return engine.multiply_moment(shapes, basis)

    if rank > FEW_AXES and total_rank >= 2 * rank and np.median(ranks) < width:
        # So rough a start gains nothing from more curves than these, which come from every rank.
        if len(ranks) >= 2 * ENOUGH_CURVES and total_rank // len(ranks) * ENOUGH_CURVES >= 2 * rank:
            shapes = engine.select_shapes(
                shapes, np.argsort(-ranks, kind="stable")[:: len(ranks) // ENOUGH_CURVES].tolist()
            )
        start = _smooth_root(times, steps, rank)
    elif total_rank < 2 * rank:
        # The columns span the matrix's whole range, so one round is exact.
        start = _leading_root(times, steps, rank, total_rank + SPARE_COLUMNS, 1)
    else:
        rounds = ROUNDS_WITH_MANY_AXES if rank > FEW_AXES else MOST_ROUNDS
        start = _leading_root(times, steps, rank, rank + SPARE_COLUMNS, rounds)
    return start / np.linalg.norm(start)

"""Where the search for a Fréchet mean starts.

Aligning and averaging cannot raise the rank of the start, so no single curve will do. The leading
eigenvectors of the sum of q q' have full rank, and ignore the order and the orientation of the curves.
"""

import numpy as np
from scipy.linalg import eigh, qr

from .._native.baseline import Engine, Shapes
from .dimension import Floats

MOST_DENSE_STEPS = 2000
FEWEST_COLUMNS_AT_ONCE = 128
SPARE_COLUMNS = 32
MOST_POWER_ROUNDS = 20


def spectral_start(engine: Engine, shapes: Shapes, steps: int, width: int) -> Floats:
    """A unit curve of shape (steps, at most `width`). Axes that no curve could fill are left out."""
    ranks = shapes.ranks
    rank = min(width, steps, sum(ranks))
    at_once = max(rank, FEWEST_COLUMNS_AT_ONCE)

    def second_moment_times(basis: np.ndarray) -> Floats:
        parts = (basis[:, first : first + at_once] for first in range(0, basis.shape[1], at_once))
        ones = np.ones(len(ranks))
        return np.hstack([engine.combine_srvs(engine.project_shapes(shapes, part), ones) for part in parts])

    if steps <= MOST_DENSE_STEPS:
        moment = second_moment_times(np.eye(steps, dtype=np.float32)).astype(np.float32)
        if rank < steps // 10:
            values, vectors = eigh(moment, subset_by_index=(steps - rank, steps - 1))
        else:
            values, vectors = eigh(moment, driver="evd")
    else:
        image = np.random.default_rng(0).standard_normal((steps, min(steps, rank + SPARE_COLUMNS)))
        captured = 0.0
        for _ in range(MOST_POWER_ROUNDS):
            basis = qr(image, mode="economic", overwrite_a=True)[0]
            image = second_moment_times(basis)
            values, turn = eigh(basis.T @ image)
            before, captured = captured, values[-rank:].sum()
            if captured - before < 1e-5 * captured:
                break
        vectors = basis @ turn
    start = (vectors[:, -rank:] * np.sqrt(np.abs(values[-rank:], dtype=np.float64)))[:, ::-1]
    return start / np.linalg.norm(start)

"""How tangent vectors spread: from all their pairs, or for a large set from those within random blocks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, svd

from ...runtime.arrays import Floats
from .batches import CurveSet
from .dimension import (
    GramBlock,
    PooledDimension,
    corrected_dimension,
    effective_dimension,
    positive_signs,
    principal_scores,
)
from .tangents import Middle, Tangents

LARGEST_ERROR = 0.003
"""More blocks are drawn until the dimension's relative standard error is below this."""
MOST_PASSES, MOST_PASSES_FOR_COMPONENTS = 8, 3
SPARE_COMPONENTS = 6
LEAST_GAIN = 0.01
"""The components are refined again only if their variance would grow by this share."""


@dataclass(frozen=True)
class Spread:
    """The fields of ShapeStatistics that follow from the tangent vectors."""

    distances: Floats
    effective_dimension: float
    corrected_dimension: float
    dimension_error: float
    flat_dimension: float | None
    scores: Floats
    components: Floats
    blocks: list[GramBlock]


def _unit(directions: Floats) -> Floats:
    for direction in directions:
        direction /= np.linalg.norm(direction) or 1
    return directions


def _directions(tangents: Tangents, scores: Floats, center: Floats) -> Floats:
    if not scores.any():
        return np.zeros((scores.shape[1], *center.shape))
    largest = np.abs(scores).max(axis=0)
    return _unit(tangents.combination((scores / np.where(largest > 0, largest, 1)).T))


def exact_spread(tangents: Tangents, center: Floats, components: int) -> Spread:
    gram = tangents.gram()
    scores = principal_scores(gram, components)
    return Spread(
        tangents.distances,
        effective_dimension(gram),
        corrected_dimension(gram),
        0.0,
        None if tangents.flat_gram is None else effective_dimension(tangents.flat_gram()[0]),
        scores,
        _directions(tangents, scores, center),
        [GramBlock(np.arange(len(gram)), gram)],
    )


class _Components:
    """One round of subspace iteration in each pass over the curves."""

    def __init__(self, directions: Floats, count: int) -> None:
        self._directions = _orthonormal(directions)
        self._scores = np.zeros((count, len(directions)))
        self._sums = np.zeros((len(directions) + 1, *directions.shape[1:]))

    def add(self, members: np.ndarray, tangents: Tangents) -> None:
        self._scores[members] = scores = tangents.projection(self._directions)
        self._sums += tangents.combination(np.vstack([scores.T, np.ones(len(members))]))

    def finish(self) -> tuple[Floats, Floats, Floats]:
        """The scores, better directions, and the share that each one's variance is about to gain."""
        means = self._scores.mean(axis=0)
        left, values, turn = svd(self._scores - means, full_matrices=False)
        values[values < max(3e-4 * values[0], 1e-12)] = 0
        signs = positive_signs(left) * (values > 0)
        images = np.tensordot(signs[:, None] * np.column_stack([turn, -turn @ means]), self._sums, 1)
        lengths = np.array([np.linalg.norm(image) for image in images])
        return left * values * signs, images, lengths / np.where(values > 0, values**2, 1) - 1


def _orthonormal(directions: Floats) -> Floats:
    """Gram-Schmidt, in order. Directions that are zero are replaced by arbitrary ones."""
    basis, triangle = qr(directions.reshape(len(directions), -1).T, mode="economic")
    signed: Floats = np.where(np.diag(triangle) < 0, -basis, basis)
    return signed.T.reshape(-1, *directions.shape[1:])


def estimated_spread(
    curves: CurveSet, middle: Middle, components: int, expect: Callable[[int], None]
) -> Spread:
    """Each pass aligns the curves again, a block at a time. Most sets need one."""
    count = len(curves.arrays)
    dimension, flat = PooledDimension(count), PooledDimension(count)
    distances, blocks = np.zeros(count), []
    scores, directions = np.zeros((count, 0)), np.zeros((0, *middle.center.shape))
    needs_pairs, needs_components, iteration = True, components > 0, None
    for seed in range(MOST_PASSES):
        expect(count)
        for members in curves.random_blocks(seed):
            tangents = middle.tangents_of(curves.engine, curves.take(members).arrays)
            distances[members] = tangents.distances
            if needs_pairs:
                dimension.add(gram := tangents.gram())
                blocks += [GramBlock(members, gram.astype(np.float32))] * (seed == 0)
                if tangents.flat_gram:
                    flat.add(*tangents.flat_gram())
            if needs_components:
                if iteration is None:
                    first = principal_scores(gram, min(components + SPARE_COMPONENTS, middle.center.size))
                    iteration = _Components(_directions(tangents, first, middle.center), count)
                iteration.add(members, tangents)
            del tangents
        if iteration and needs_components:
            scores, directions, gains = iteration.finish()
            needs_components = gains[:components].max() > LEAST_GAIN and seed + 1 < MOST_PASSES_FOR_COMPONENTS
            iteration = _Components(directions, count) if needs_components else None
        needs_pairs = max(dimension.error, flat.error) > LARGEST_ERROR
        if not (needs_pairs or needs_components):
            break
    scores, directions = scores[:, :components], directions[:components]
    return Spread(
        distances,
        dimension.effective,
        dimension.corrected,
        dimension.error,
        flat.effective if flat.blocks else None,
        scores,
        _orthonormal(directions) * np.reshape(scores.any(axis=0), (-1, 1, 1)) if components else directions,
        blocks,
    )

"""The Fréchet mean or median of curves up to rotation, and their tangent vectors there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._native.baseline import Engine, Shapes, Srvs
from .dimension import Floats, centre
from .start import spectral_start
from .tangents import Tangents

MOST_ROUNDS = 1000
WIDEST_WITH_TWO_SEARCHES = 32
"""Up to this width, the two mirror images of the start lead to different minima, so both are followed."""
RESOLUTION = 1e-5
"""Distances and moves below this are float32 rounding."""


@dataclass(frozen=True)
class Fit:
    center: Floats
    aligned: Srvs
    distances: Floats
    cost: float
    converged: bool = False


class Search:
    """Align every curve to the centre, average, rescale, and repeat."""

    def __init__(self, engine: Engine, shapes: Shapes, median: bool, on_round: Callable[[int], None]) -> None:
        self.engine, self.shapes, self.median, self.on_round = engine, shapes, median, on_round
        self.rounds = 0

    def fit_at(self, center: Floats) -> Fit:
        self.rounds += 1
        self.on_round(self.rounds)
        aligned, distances = self.engine.align_shapes(self.shapes, center)
        return Fit(center, aligned, distances, float(np.mean(distances ** (1 if self.median else 2))))

    def average(self, fit: Fit) -> Floats:
        weights = (
            1 / np.maximum(fit.distances, RESOLUTION / 10) if self.median else np.ones(len(fit.distances))
        )
        total = self.engine.combine_srvs(fit.aligned, weights)
        size = np.linalg.norm(total)
        # Only curves of width 1, which cannot turn, can cancel out.
        return total / size if size > RESOLUTION * weights.sum() else fit.center

    def descend(self, center: Floats, width: int) -> Fit:
        # The fewer the axes, the deeper the plateaus that a small move can hide. This keeps the radius within
        # 1e-4, and the dimension within 0.1%, of where the iteration ends.
        tolerance = min(max(3e-8 * width**2, 2e-5), 3e-3)
        previous, last_move, last_cost, streak = center, np.inf, np.inf, 0
        for rounds_left in reversed(range(MOST_ROUNDS)):
            fit = self.fit_at(center)
            average = self.average(fit)
            move = float(np.linalg.norm(average - center))
            converged = move < max(tolerance * fit.distances.mean(), RESOLUTION)
            if converged or rounds_left == 0:
                break
            # Nesterov's momentum, once progress is slow and the valley is chosen. Unlike extrapolation, it
            # slides off saddle points.
            slow = streak > 0 or 0.6 * last_move < move < 150 * tolerance
            streak = streak + 1 if slow and fit.cost <= last_cost + 1e-7 else 0
            center = average + streak / (streak + 3) * (average - previous)
            center /= np.linalg.norm(center)
            previous, last_move, last_cost = average, move, fit.cost
            del fit  # Its aligned curves are as large as the input.
        return Fit(center, fit.aligned, fit.distances, fit.cost, converged)

    def best(self, start: Floats, width: int) -> Fit:
        if width not in self.shapes.ranks or start.shape[1] < width:
            return self.descend(start, width)
        images = (start, start * np.append(np.ones(width - 1), -1))
        if width <= WIDEST_WITH_TWO_SEARCHES:
            return min((self.descend(image, width) for image in images), key=lambda fit: fit.cost)
        trials = [(fit.cost, self.average(fit)) for fit in map(self.fit_at, images)]
        return self.descend(min(trials, key=lambda trial: trial[0])[1], width)


def quotient_tangents(
    engine: Engine,
    arrays: list[np.ndarray],
    degree: int,
    samples: int,
    median: bool,
    on_round: Callable[[int], None],
) -> Tangents:
    width = arrays[0].shape[1]
    shapes = engine.factor_shapes(arrays, degree, samples)
    search = Search(engine, shapes, median, on_round)
    fit = search.best(spectral_start(engine, shapes, samples - 1, width), width)
    distances = fit.distances if fit.distances.max() > 3 * RESOLUTION else np.zeros(len(arrays))

    # z = (q - cos(a) center) a / sin(a). A curve at the centre, or opposite it, has no direction.
    angles = 2 * np.arcsin(np.minimum(distances / 2, 1))
    sines = np.sin(angles)
    scales = np.divide(angles, sines, out=np.zeros(len(arrays)), where=sines > RESOLUTION / 10)
    shifts = scales * np.cos(angles)
    gram = engine.tangent_gram(fit.aligned, fit.center, scales, shifts)
    # What alignment shrinks is a part of one curve that the centre lacks, and so that the other curves lack.
    np.fill_diagonal(gram, angles**2)

    def padded(curve: Floats) -> Floats:
        return np.pad(curve, [(0, 0), (0, width - curve.shape[1])])

    def combination(weights: Floats) -> Floats:
        return padded(engine.combine_srvs(fit.aligned, weights * scales) - (weights @ shifts) * fit.center)

    return Tangents(padded(fit.center), distances, centre(gram), combination, fit.converged, search.rounds)

"""The search for a Fréchet mean or median: align every curve to the centre, average, rescale, and repeat."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..._native.baseline import Center, Engine, Shapes, Srvs
from ...runtime.arrays import Floats
from .batches import FEW_AXES
from .tangents import RESOLUTION

MOST_ROUNDS = 1000
NARROWEST_WITHOUT_MIRROR = 256
"""A mirror image changes a cosine by about 1 / width^2, which from here on matters only to close curves."""
LOOSEST, LOOSEST_WHEN_FAST = 3e-3, 7e-3
USUAL_RATE, SLOW = 0.3, 0.6
"""A round's gap, as a share of the one before."""
OVERSHOOT, MOST_OVERSHOOT = 0.6, 0.8
"""Averaging falls short by more, the further apart the curves are. The first is per squared radius."""


@dataclass
class Fit:
    """A centre, and what its latest round found. `gap` is its distance from that round's average."""

    center: Center
    distances: Floats
    cost: float
    gap: float
    aligned: Srvs | None
    converged: bool = False


class Search:
    def __init__(
        self,
        engine: Engine,
        batches: Iterable[Shapes],
        width: int,
        median: bool,
        expect: Callable[[int], None],
    ) -> None:
        """`batches` is read once a round. `expect` is told of the curves that are about to be aligned."""
        self.engine, self.batches, self.width, self.median, self.expect = (
            engine,
            batches,
            width,
            median,
            expect,
        )
        self.rounds = 0

    def fit_at(self, center: Center, keep: bool = False) -> Fit:
        """One round. Only a single batch's aligned curves can be kept."""
        self.rounds += 1
        parts, aligned = [], None
        for shapes in self.batches:
            self.expect(shapes.count)
            aligned, distances = self.engine.align_shapes(shapes, center, self.median, keep)
            parts.append(distances)
            del shapes
        distances = np.concatenate(parts)
        cost = float(np.mean(distances ** (1 if self.median else 2)))
        return Fit(center, distances, cost, self.engine.average_center(center), aligned)

    def move(self, fit: Fit, momentum: float = 0.0) -> None:
        """Move the centre to its average and, with many axes, beyond. From far off it needs less of that."""
        radius = fit.distances.mean()
        overshoot = min(OVERSHOOT * radius**2, MOST_OVERSHOOT) * (1 if fit.gap < 0.1 * radius else 0.25)
        self.engine.move_center(fit.center, overshoot if self.width > FEW_AXES else 0, momentum)

    def descend(self, fit: Fit, keep: bool = False, foresee: bool = False) -> Fit:
        """With `foresee`, it ends on a move that should come near the tolerance, and no round checks that."""
        # The fewer the axes, the deeper the plateaus that a small gap can hide. This keeps the radius within
        # 3e-4, and the dimension within 0.3%, of where the iteration ends.
        by_width = max(3e-8 * self.width**2, 2e-5)
        last_gap, last_cost, streak = fit.gap / USUAL_RATE if foresee else np.inf, np.inf, 0
        for _ in range(MOST_ROUNDS):
            rate = fit.gap / last_gap if fit.gap else 0
            tolerance = min(by_width, LOOSEST_WHEN_FAST if 0 < rate < SLOW and streak == 0 else LOOSEST)
            enough = max(tolerance * fit.distances.mean(), RESOLUTION)
            if fit.gap < enough:
                return replace(fit, converged=True)
            # Nesterov's momentum, once progress is slow and the valley is chosen. Unlike extrapolation, it
            # slides off saddle points.
            slow = streak > 0 or (rate > SLOW and fit.gap < 150 * tolerance)
            streak = streak + 1 if slow and fit.cost <= last_cost + 1e-7 else 0
            self.move(fit, streak / (streak + 3))
            if foresee and rate * fit.gap < 1.5 * enough:
                return replace(fit, converged=True)
            # The aligned curves are as large as the input, so they go before the next are made.
            last_gap, last_cost, fit.aligned = fit.gap, fit.cost, None
            fit = self.fit_at(fit.center, keep)
        return fit

    def best(self, start: Floats, fills_every_axis: bool, keep: bool = False) -> Fit:
        """Curves that fill every axis tell the start from its mirror image, so both may need trying."""
        is_broad, has_mirror = (
            self.width >= NARROWEST_WITHOUT_MIRROR,
            fills_every_axis and start.shape[1] == self.width,
        )
        fit = self.fit_at(self.engine.open_center(start), keep and (is_broad or not has_mirror))
        if not has_mirror or (is_broad and fit.distances.mean() > 0.5):
            return self.descend(fit, keep)
        fits = (fit, self.fit_at(self.engine.open_center(start * np.append(np.ones(self.width - 1), -1))))
        if self.width <= FEW_AXES:
            return min(map(self.descend, fits), key=lambda each: each.cost)
        return self.descend(min(fits, key=lambda each: each.cost), keep)

"""The Fréchet mean or median of curves up to rotation, and their tangent vectors there."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._native.baseline import Engine, Shapes, Srvs
from ...runtime.arrays import Floats, Indices
from .batches import FEW_AXES, CurveSet, Factors
from .dimension import centre
from .search import Fit, Search
from .start import spectral_start
from .tangents import OPPOSITE, Middle, Tangents, log_map

GROUP_OVERSHOOT = 0.15


def _tangents(engine: Engine, aligned: Srvs, center: Floats, distances: Floats) -> Tangents:
    distances, angles, scales, shifts = log_map(distances)
    opposite = distances > OPPOSITE

    def gram() -> Floats:
        products = engine.tangent_gram(aligned, center, scales, shifts)
        # Opposite curves are all one curve.
        products[np.ix_(opposite, opposite)] = np.pi**2
        # Alignment shrinks only directions so weak that no two curves agree in them.
        np.fill_diagonal(products, angles**2)
        return centre(products)

    def combination(weights: Floats) -> Floats:
        sums = engine.combine_srvs(aligned, weights * scales)
        for total, shift in zip(sums, weights @ shifts, strict=True):
            total -= shift * center
        return sums

    def projection(directions: Floats) -> Floats:
        along_center = directions.reshape(len(directions), -1) @ center.ravel()
        return scales[:, None] * engine.project_srvs(aligned, directions) - np.outer(shifts, along_center)

    return Tangents(distances, gram, combination, projection)


def _tangents_at(center: Floats, degree: int, engine: Engine, arrays: list[np.ndarray]) -> Tangents:
    shapes = engine.factor_shapes(arrays, degree, len(center) + 1)
    aligned, distances = engine.align_shapes(shapes, engine.open_center(center), keep=True)
    assert aligned is not None
    return _tangents(engine, aligned, center, distances)


class Quotient:
    """Finds the centre of a set, and then those of its groups, which reuse its factors and start from it."""

    def __init__(self, curves: CurveSet, median: bool, expect: Callable[[int], None]) -> None:
        self._curves, self._engine, self._is_wide = curves, curves.engine, curves.width > FEW_AXES
        self._search = partial(Search, curves.engine, width=curves.width, median=median, expect=expect)
        self._shapes = curves.factored() if curves.sizes.is_exact else None
        self.whole, self._aligned = self._middle(curves, self._shapes, None)

    def group(self, members: Indices) -> Middle:
        engine, curves, start = self._engine, self._curves.take(members), self.whole.center
        if self._shapes is None or self._aligned is None:
            shapes = curves.factored() if curves.sizes.is_exact else None
        else:
            shapes = engine.select_shapes(self._shapes, members.tolist())
            # The whole set's last round is the group's first.
            (total,) = engine.combine_srvs(
                self._aligned, np.bincount(members, minlength=self._shapes.count)[None]
            )
            start = total - np.linalg.norm(total) * GROUP_OVERSHOOT / (1 + GROUP_OVERSHOOT) * start
        return self._middle(curves, shapes, start / np.linalg.norm(start) if self._is_wide else None)[0]

    def _middle(
        self, curves: CurveSet, shapes: Shapes | None, start: Floats | None
    ) -> tuple[Middle, Srvs | None]:
        """`shapes` are those of all the curves, or None if they are too many to hold."""
        if shapes is None:
            fit, rounds = self._fit_large(curves, start)
        else:
            fit, rounds = self._fit(shapes, start, keep=True)
        center = self._engine.read_center(fit.center)
        tangents = _tangents(self._engine, fit.aligned, center, fit.distances) if fit.aligned else None
        tangents_of = partial(_tangents_at, center, curves.degree)
        return Middle(center, tangents_of, tangents, fit.converged, rounds), fit.aligned

    def _fit_large(self, curves: CurveSet, start: Floats | None) -> tuple[Fit, int]:
        """Growing samples bring the centre so near that few rounds need the whole set."""
        order = np.concatenate(curves.random_blocks(0))
        sample = next(curves.take(order).batches())
        center, size = self._fit(sample.factored(), start, keep=False)[0].center, len(sample.arrays)
        while (size := 4 * size) <= len(order) / 3:
            search = self._search(Factors(curves.take(order[:size])))
            search.move(search.fit_at(center))
        search = self._search(Factors(curves))
        # Measuring the curves is one more round.
        return search.descend(search.fit_at(center), foresee=True), search.rounds + 1

    def _fit(self, shapes: Shapes, start: Floats | None, keep: bool) -> tuple[Fit, int]:
        search, width = self._search([shapes]), self._curves.width
        if start is None:
            start = spectral_start(self._engine, shapes, self._curves.samples - 1, width)
        if not (keep and self._is_wide):
            # More curves may follow that need more axes.
            start = np.pad(start, [(0, 0), (0, min(width, len(start)) - start.shape[1])])
        fit = search.best(start, width in shapes.ranks, keep and self._is_wide)
        if keep and fit.aligned is None:
            fit.aligned = search.fit_at(fit.center, keep=True).aligned
        return fit, search.rounds

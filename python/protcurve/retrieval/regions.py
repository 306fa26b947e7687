"""Cutting a query into regions: its best local match, then the best in each stretch that is left, and so on.

A target scores no more on a part of a stretch than on the whole. So one pass over all targets bounds every
later score, and only the few targets with high bounds are scored again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Indices
from .local import local_pairs, local_scores
from .scan import PackedHits
from .sketches import Sketches

SHORTEST_STRETCH = 20
# A region's other hits may reach beyond its first by this share of its length.
MARGIN = 0.25
FIRST_BATCH = 16


def weakest_listed(targets: int) -> float:
    """A score that is well short of significant among so many targets."""
    return float(np.interp(targets, [1, 100], [0.75, 2]))


@dataclass(frozen=True, eq=False)
class Stretch:
    """The steps of a query from `begin` up to `end`.

    Attributes:
        first: Once a region is found in it, the query's steps that its first hit pairs.
    """

    query: int
    begin: int
    end: int
    first: Indices | None = None

    def of(self, queries: Sketches) -> Sketches:
        return Sketches(queries.steps, queries.spans[self.query, 0] + np.array([[self.begin, self.end]]))

    def left_by(self, paired: Indices) -> "list[Stretch]":
        """What lies before and after these steps, and in their long gaps, as an inserted domain does."""
        begins, ends = np.append(self.begin, paired + 1), np.append(paired, self.end)
        wide = ends - begins >= SHORTEST_STRETCH
        return [Stretch(self.query, *pair) for pair in zip(begins[wide], ends[wide], strict=True)]

    def around(self, paired: Indices) -> "Stretch":
        margin = int(MARGIN * len(paired))
        begin, end = max(self.begin, paired[0] - margin), min(self.end, paired[-1] + 1 + margin)
        return Stretch(self.query, begin, end, paired)


@dataclass(frozen=True, eq=False)
class Match:
    """`pairs` holds steps of the whole query and of the target, and `cosine` is that of the two spans."""

    target: int
    score: float
    cosine: float
    pairs: Indices


@dataclass(frozen=True, eq=False)
class Splitter:
    """`take` gives the sketches of some targets, and `skip` tells a query and a target to keep apart."""

    queries: Sketches
    take: Callable[[Indices], Sketches]
    k: int
    weakest: float
    skip: Callable[[int, int], bool] | None
    regions: dict[tuple[int, int], list[Match]] = field(default_factory=dict)
    """The hits of each, by its query and its first step."""

    def split(self, whole: Stretch, listed: PackedHits, unlisted: float) -> list[Stretch]:
        """Find the regions in `whole`, and return the stretches that need another pass over all targets.

        Args:
            listed: Its best targets, in order, each as -score + 1j * target.
            unlisted: No other target scores more.
        """
        waiting, unsettled = [(whole, listed)], []
        while waiting:
            stretch, bounds = waiting.pop()
            count = 1 if stretch.first is None else self.k
            bounds, needed = self._tighten(stretch, bounds, count)
            best = bounds[:count][-bounds[:count].real >= self.weakest]
            if unlisted > needed:
                unsettled.append(stretch)
            elif stretch.first is not None:
                self.regions[stretch.query, stretch.first[0]] = self._hits(stretch, stretch.first, best)
            elif len(best):
                paired = self._matches(stretch, best)[0].pairs[:, 0]
                waiting += [(part, bounds) for part in (stretch.around(paired), *stretch.left_by(paired))]
        return unsettled

    def _tighten(self, stretch: Stretch, bounds: PackedHits, count: int) -> tuple[PackedHits, float]:
        """Score targets until the best `count` are known. Also gives the score that it takes to be one."""
        bounds, done, needed = bounds.copy(), 0, self.weakest
        while done < len(bounds) and -bounds[done].real >= needed:
            batch = bounds[done : 2 * done + FIRST_BATCH]
            targets = batch.imag.astype(np.int64)
            batch.real = -local_scores(stretch.of(self.queries), self.take(targets), 1)[0]
            if self.skip:
                batch.real[[self.skip(stretch.query, target) for target in targets.tolist()]] = 0
            if (done := done + len(batch)) >= count:
                needed = max(self.weakest, -np.partition(bounds[:done].real, count - 1)[count - 1])
        return np.sort(bounds), needed

    def _matches(self, stretch: Stretch, hits: PackedHits) -> list[Match]:
        query, targets = stretch.of(self.queries), self.take(hits.imag.astype(np.int64))
        matches = []
        for hit, first, pairs in zip(hits, targets.spans[:, 0], local_pairs(query, targets, 1), strict=True):
            cosine = _cosine(query.steps[query.spans[0, 0] :], targets.steps[first:], pairs)
            matches.append(Match(int(hit.imag), -hit.real, cosine, pairs + np.array([stretch.begin, 0])))
        return matches

    def _hits(self, stretch: Stretch, first: Indices, best: PackedHits) -> list[Match]:
        """Leaves out those that lie in a long gap of the first, which is searched by itself."""
        others = [range(part.begin, part.end) for part in stretch.left_by(first)]
        matches = self._matches(stretch, best)
        return [m for m in matches if not any(int(m.pairs[len(m.pairs) // 2, 0]) in one for one in others)]


def _cosine(first: NDArray[np.int8], second: NDArray[np.int8], pairs: Indices) -> float:
    def product(a: NDArray[np.int8], b: NDArray[np.int8]) -> int:
        return int(np.einsum("ij,ij->", a, b, dtype=np.int64))

    a, b = (steps[own[0] : own[-1] + 1] for steps, own in zip((first, second), pairs.T, strict=True))
    return product(first[pairs[:, 0]], second[pairs[:, 1]]) / (product(a, a) * product(b, b)) ** 0.5

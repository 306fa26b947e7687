"""The first pass of an elastic search: cheap estimates choose the targets that get an exact distance."""

from collections.abc import Sized
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ..geometry.collection import Collection
from ..geometry.curves import as_array
from ..runtime.arrays import Indices
from ..runtime.blas import blas_threads
from .scan import PackedHits

# The kernel takes a multiple of 16 directions, up to 256.
DIRECTION_COUNTS = range(32, 257, 16)
KEPT_MASS = 0.56
SAMPLED_CURVES, SAMPLED_STEPS = 256, 32
WIDEST = 4096

# Fewer hits than this say too little about whether a list of candidates was long enough.
FEWEST_HITS = 10
CANDIDATES_PER_HIT = 6
ROUNDS = 5
TRUSTED_SHARE = 0.4
# The score of unrelated curves is about 0.7 of its estimate, and that of relatives up to this.
RELATIVE_SHARE = 0.9


class Passes(Protocol):
    """What `Scanner` and `IndexScanner` both do."""

    @property
    def targets(self) -> Sized: ...
    def nearest(
        self, rows: Indices, count: int, directions: NDArray[np.float32] | None = None
    ) -> PackedHits: ...
    def rescore(self, rows: Indices, candidates: PackedHits) -> PackedHits: ...


def first_round(k: int) -> int:
    """The number of candidates that every query gets."""
    return CANDIDATES_PER_HIT * max(k, FEWEST_HITS)


def principal_directions(targets: Collection, k: int, seed: int) -> NDArray[np.float32] | None:
    """The few directions that hold most of the targets' steps, (width, count).

    None where a first pass would not pay: the targets are few, or their steps spread too evenly.
    """
    width = int(targets.widths[0])
    counts = [count for count in DIRECTION_COUNTS if 3 * count <= width <= WIDEST]
    if not counts or len(targets) < 5 * first_round(k):
        return None
    rng = np.random.default_rng(seed)
    chosen = rng.choice(len(targets), SAMPLED_CURVES, replace=False)
    steps = [_sample_steps(as_array(targets.take([index])[0]), rng) for index in chosen]
    sample = np.vstack(steps, dtype=np.float32)
    # With one thread the result, and so each hit, is the same for any number of threads.
    with blas_threads(1):
        scatter = sample.T @ sample
        masses, vectors = eigh(scatter, subset_by_index=(width - counts[-1], width - 1))
    kept = np.cumsum(masses[::-1])
    enough = [count for count in counts if kept[count - 1] > KEPT_MASS * scatter.trace()]
    return vectors[:, -enough[0] :].copy() if enough else None


def _sample_steps(curve: np.ndarray, rng: np.random.Generator) -> NDArray[np.float64]:
    """Some rows of the curve's square-root velocity, with a mass of 1 in all unless none of them moves."""
    starts = rng.permutation(len(curve) - 1)[:SAMPLED_STEPS]
    steps = curve[starts + 1].astype(np.float64) / 2 - curve[starts] / 2
    steps /= np.abs(steps).max() or 1
    speeds = np.linalg.norm(steps, axis=1)
    return steps[speeds > 0] / np.sqrt(speeds[speeds > 0, None] * speeds.sum())


def as_cosines(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 - distances**2 / 2


def nearest_by_candidates(
    scanner: Passes, rows: Indices, k: int, directions: NDArray[np.float32]
) -> PackedHits:
    """The `k` best hits of the queries `rows`, with exact distances.

    A query is settled once all its best hits come from near the top of its candidates. Until then its list
    doubles, and at last it meets every target: estimates cannot tell the mutants of one protein apart.

    The list also doubles while a relative beyond its end could be the first hit. In few directions chance
    matches well, above all where lengths differ, and so buries a relative that is short or remote.
    """
    hits, size = max(k, FEWEST_HITS), first_round(k)
    candidates = scanner.nearest(rows, min(size * 2 ** (ROUNDS - 1), len(scanner.targets)), directions)
    found = np.empty((len(rows), k), complex)
    estimates, trusted = candidates.real.copy(), np.zeros(len(rows), bool)
    unsettled, scored = np.arange(len(rows)), 0
    while len(unsettled) and scored < candidates.shape[1]:
        candidates[unsettled, scored:size] = scanner.rescore(
            rows[unsettled], candidates[unsettled, scored:size]
        )
        scored, size = min(size, candidates.shape[1]), 2 * size
        best = np.argsort(candidates[unsettled, :scored], axis=1)[:, :hits]
        found[unsettled] = candidates[unsettled[:, None], best[:, :k]]
        trusted[unsettled] |= best.max(axis=1) < TRUSTED_SHARE * scored
        # The best hit may be the query itself.
        second = as_cosines(candidates.real[unsettled, best[:, 1]])
        is_clear = second > RELATIVE_SHARE * as_cosines(estimates[unsettled, scored - 1])
        unsettled = unsettled[~(trusted[unsettled] & is_clear)]
    unsettled = np.flatnonzero(~trusted)
    if len(unsettled) and scored < len(scanner.targets):
        found[unsettled] = scanner.nearest(rows[unsettled], k)
    return found

"""The pairs among a set of proteins that are unlikely to be unrelated."""

import numpy as np

from ..embedding.layer import Layer
from ..runtime.arrays import Indices
from .chance import find_calibration
from .sketches import match_cosines, sketch

ROWS_AT_ONCE = 64


def significant_pairs(layer: Layer, most_chance: float, threads: int | None = None) -> Indices | None:
    """The pairs (i, j), i < j, in which each is a hit of the other with at most this chance among them all.

    None for a layer that has no shipped fit. A protein of one residue is in no pair.
    """
    if (calibration := find_calibration(layer.origin)) is None:
        return None
    kept = np.flatnonzero(layer.lengths > 1)
    sketches, null = sketch(layer.take(kept), calibration.basis, threads), calibration.nulls["index"]
    lengths, pairs = sketches.lengths, [np.empty((0, 2), np.int64)]
    for first in range(0, len(kept), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        scores = match_cosines(sketches[rows], sketches[first:], threads)
        forward = np.triu(null.chance(scores, lengths[rows], len(kept)) <= most_chance, 1)
        found = np.argwhere(forward)
        backward = null.chance(scores[forward], lengths[first + found[:, 1]], len(kept)) <= most_chance
        pairs.append(first + found[backward])
    return kept[np.vstack(pairs)]

"""Structural contexts, from C-alpha atoms alone: side-chain exposure would give the residue away."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from ..errors import InputError
from ..io.protein import LONGEST_BONDED_STEP
from ..statistics.targets import BURIAL_DISTANCE

EVERY_RESIDUE = "all"
SHAPES = ("helix", "strand", "coil")
BURIALS = ("buried", "exposed")
CONTEXTS = (
    EVERY_RESIDUE,
    *SHAPES,
    *BURIALS,
    *(f"{burial}-{shape}" for shape in SHAPES for burial in BURIALS),
)

# The distances in ångströms between residues 2, 3 and 4 apart, and how far each may stray.
HELIX = ((5.45, 5.18, 6.37), 2.1)
STRAND = ((6.1, 10.4, 13.0), 1.42)
WINDOW = 5
BURIAL_NEIGHBOURS = 17


def _throughout_windows(trace: np.ndarray, separation: int, low: float, high: float) -> NDArray[np.bool_]:
    """For each window, whether all its pairs at this separation are from `low` to `high` apart."""
    distances = np.linalg.norm(trace[separation:] - trace[:-separation], axis=1)
    inside = (low <= distances) & (distances <= high)
    windows = len(trace) - WINDOW + 1
    return np.logical_and.reduce([inside[start : start + windows] for start in range(WINDOW - separation)])


def _matches(trace: np.ndarray, ideal: tuple[float, ...], tolerance: float) -> NDArray[np.bool_]:
    return np.logical_and.reduce(
        [
            _throughout_windows(trace, separation, distance - tolerance, distance + tolerance)
            for separation, distance in enumerate(ideal, start=2)
        ]
    )


def structural_contexts(coords: ArrayLike) -> dict[str, NDArray[np.bool_]]:
    """Which residues of a C-alpha trace, (residues, 3) in ångströms, are in each context.

    The keys are "all", "helix", "strand", "coil", "buried", "exposed", and pairs such as "buried-helix".
    The two residues at each end and on each side of a chain break are neither helix, strand nor coil.

    Examples:
        >>> angles = np.radians(100) * np.arange(10)
        >>> helix = np.column_stack([2.3 * np.cos(angles), 2.3 * np.sin(angles), 1.5 * np.arange(10)])
        >>> pc.structural_contexts(helix)["helix"].astype(int)
        array([0, 0, 1, 1, 1, 1, 1, 1, 0, 0])
    """
    trace = np.asarray(coords, dtype=np.float64)
    if trace.ndim != 2 or trace.shape[1] != 3 or not np.isfinite(trace).all():
        raise InputError("contexts need finite C-alpha coordinates, of shape (residues, 3)")
    masks: dict[str, np.ndarray] = {name: np.zeros(len(trace), dtype=bool) for name in SHAPES}
    if len(trace) >= WINDOW:
        centres = slice(WINDOW // 2, -(WINDOW // 2))
        unbroken = _throughout_windows(trace, 1, 0, LONGEST_BONDED_STEP)
        helix, strand = _matches(trace, *HELIX), _matches(trace, *STRAND)
        for name, found in zip(SHAPES, (helix, strand, ~helix & ~strand), strict=True):
            masks[name][centres] = found & unbroken
    neighbours = np.asarray(KDTree(trace).query_ball_point(trace, BURIAL_DISTANCE, return_length=True)) - 1
    masks["buried"] = neighbours >= BURIAL_NEIGHBOURS
    masks["exposed"] = ~masks["buried"]
    masks |= {f"{burial}-{shape}": masks[burial] & masks[shape] for shape in SHAPES for burial in BURIALS}
    return {EVERY_RESIDUE: np.ones(len(trace), dtype=bool), **masks}


def context_names(asked: Iterable[str]) -> list[str]:
    """Check names as people type them, such as "Buried helix", and return them as CONTEXTS has them."""
    known = {frozenset(name.split("-")): name for name in CONTEXTS}
    names = []
    for text in asked:
        words = frozenset(re.findall("[a-z]+", text.lower()))
        if words not in known:
            raise InputError(f"there is no context {text!r}; choose from {', '.join(CONTEXTS)}")
        names.append(known[words])
    return list(dict.fromkeys(names))

"""The mean and the modes of a set of traces as coordinates.

Summing up a mean square-root velocity drifts, since each step that the members disagree on comes out short:
the mean of the bundled trypsins would have a TM-score of 0.71 to them, not 0.91. So the metric only says
which places of the members correspond, and the atoms at those places are averaged.
"""

from dataclasses import dataclass

import numpy as np

from ..._native.baseline import Engine
from ...runtime.arrays import Floats
from ..structure.traces import polygon_of

FITS = 4


@dataclass(frozen=True)
class Coordinates:
    """The mean, (points, 3), and how far each member's corresponding atoms lie from their average."""

    mean: Floats
    offsets: Floats

    def mode(self, scores: Floats, amplitudes: Floats) -> Floats:
        """The least-squares atoms of a member whose score is each of these standard deviations."""
        spread = scores.std()
        slope = np.tensordot(scores, self.offsets, 1) / (len(scores) * spread or 1)
        return self.mean + np.multiply.outer(amplitudes, slope)


def by_fraction(traces: list[np.ndarray], weights: Floats, frame: int) -> Coordinates:
    """Atoms correspond by their fraction of the chain, as under "rotation"."""
    points = int(np.median([len(trace) for trace in traces]))
    places = [np.linspace(0, len(trace) - 1, points) for trace in traces]
    return _averaged(traces, places, weights, frame)


def by_match(
    engine: Engine, traces: list[np.ndarray], weights: Floats, frame: int, center: Floats
) -> Coordinates:
    """Atoms correspond as their steps match those of `center`, as under "shape"."""
    places = [
        _places(pairs, len(center) + 1) for *_, pairs in engine.match_shapes(traces, polygon_of(center))
    ]
    found = _averaged(traces, places, weights, frame)
    # Steps that point the same way can lie a turn of a helix apart. Superposing sorts those out.
    mean = found.mean
    for _ in range(FITS):
        pull = np.zeros_like(mean)
        for weight, trace, (_, pairs, turn, shift, *_) in zip(
            weights, traces, engine.superpose(traces, mean), strict=True
        ):
            pull[pairs[:, 1]] += weight * (trace[pairs[:, 0]] @ turn + shift - mean[pairs[:, 1]])
        mean = mean + pull
    return Coordinates(mean, found.offsets)


def _places(pairs: np.ndarray, points: int) -> Floats:
    """Where each point of the centre falls along a trace, in residues. Past the pairs, both keep pace."""
    own = np.arange(points, dtype=float)
    return own + np.interp(own, pairs[:, 1] + 0.5, pairs[:, 0] - pairs[:, 1]) if len(pairs) else own


def _averaged(traces: list[np.ndarray], places: list[Floats], weights: Floats, frame: int) -> Coordinates:
    """Fit the atoms at those places to their average, which lies as the trace `frame` does."""
    atoms = np.array(
        [
            np.column_stack([np.interp(own, np.arange(len(trace)), axis) for axis in trace.T])
            for trace, own in zip(traces, places, strict=True)
        ]
    )
    origin = atoms[frame].mean(axis=0)
    atoms -= atoms.mean(axis=1, keepdims=True)
    mean = atoms[frame]
    for _ in range(FITS):
        left, _, right = np.linalg.svd(atoms.mT @ mean)
        left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
        atoms = atoms @ (left @ right)
        mean = np.tensordot(weights, atoms, 1)
    return Coordinates(mean + origin, atoms - mean)

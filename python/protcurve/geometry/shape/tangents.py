"""What a protocol of shape statistics hands back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._native.baseline import Engine, Shapes
from ...runtime.arrays import Floats

RESOLUTION = Shapes.resolution
OPPOSITE = 2 - RESOLUTION


def log_map(distances: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The distances less their rounding, the angles a, and the factors of z = (q - cos(a) center) a / sin(a).

    Those are z = scale * q - shift * center. A curve at the centre, or opposite it, has no direction.
    """
    distances = distances if distances.max() > 3 * RESOLUTION else np.zeros(len(distances))
    angles = 2 * np.arcsin(np.minimum(distances / 2, 1))
    directed = (distances > RESOLUTION / 10) & (distances <= OPPOSITE)
    scales = np.divide(angles, np.sin(angles), out=np.zeros(len(angles)), where=directed)
    return distances, angles, scales, scales * np.cos(angles)


@dataclass(frozen=True)
class Tangents:
    """Some curves as vectors around a centre. Each vector, like each direction, is (steps, width).

    Attributes:
        distances: From each curve to the centre.
        gram: Gives the centred Gram matrix of the vectors.
        combination: Gives their sum under each row of weights.
        projection: Gives their inner products with some directions, (curves, directions).
        flat_gram: Gives the centred Gram matrix of the curves themselves, and the unit of length that it has.
    """

    distances: Floats
    gram: Callable[[], Floats]
    combination: Callable[[Floats], Floats]
    projection: Callable[[Floats], Floats]
    flat_gram: Callable[[], tuple[Floats, float]] | None = None


@dataclass(frozen=True)
class Middle:
    """The centre of a set of curves.

    Attributes:
        tangents_of: Works on any of the set's curves, and holds none of them.
        tangents: Those of the whole set, where the search has left them at hand.
    """

    center: Floats
    tangents_of: Callable[[Engine, list[np.ndarray]], Tangents]
    tangents: Tangents | None = None
    converged: bool = True
    rounds: int = 0

"""What the steps of a study share. Arrays that a step gives per protein cover the whole cohort."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry.curves import never_moves
from ..runtime.arrays import Mask


@dataclass(frozen=True)
class Curves:
    """One curve or None per protein.

    Attributes:
        key: Changes whenever they can.
        load: Gives them. It is small to send, and what it maps is released with its result.
        threaded: Whether `load` takes `threads`.
    """

    key: object
    load: Callable[..., Sequence[Any]]
    threaded: bool = False


def moving(curves: Sequence[Any]) -> Mask:
    return np.array([curve is not None and not never_moves(curve) for curve in curves])

"""The elastic match of two curves, with its matched positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.backend import cuda_index, open_engine
from ..runtime.machine import require_memory
from .curves import NamedCurves, checked_arrays
from .metrics import require_shared_axes


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """The best order-keeping match between the steps of two curves. Step i leads from point i to i + 1.

    Attributes:
        distance: The elastic distance.
        pairs: The matched steps, from 0, (pairs, 2). Both columns rise strictly.
        cosines: The cosine of the angle between the two steps of each pair, (pairs,).
        lengths: The number of points of each curve.
    """

    distance: float
    pairs: NDArray[np.int64]
    cosines: NDArray[np.float64]
    lengths: tuple[int, int]

    def __repr__(self) -> str:
        first, second = self.lengths
        return (
            f"Alignment(distance={self.distance:.4f}, {len(self.pairs)} pairs, {first} and {second} points)"
        )


def align(
    first: Any, second: Any, *, shared_frame: bool = False, device: str = "auto", threads: int | None = None
) -> Alignment:
    """Match two curves as the metric "elastic" does, in float64. `plot_alignment` draws the result.

    Args:
        first, second: Arrays or tensors of shape (points, width), of one width.
        shared_frame: State that curves of width 3 are superposed.
        device, threads: Checked as elsewhere. One match always runs on one core of the CPU.

    Examples:
        >>> curve = np.vstack([np.zeros(5), np.eye(5)]).cumsum(axis=0)
        >>> without_step_2 = np.vstack([np.zeros(5), np.eye(5)[[0, 1, 3, 4]]]).cumsum(axis=0)
        >>> pc.align(curve, without_step_2).pairs.tolist()
        [[0, 0], [1, 1], [3, 2], [4, 3]]
    """
    cuda_index(device)
    engine = open_engine("cpu", threads)
    a, b = checked_arrays(NamedCurves([first, second], ["first", "second"]), engine)
    require_shared_axes([a.shape[1], b.shape[1]], "an alignment", shared_frame)
    require_memory(
        len(a) * len(b) / 4 + 8 * max(a.size, b.size),
        f"an alignment of {len(a):,} and {len(b):,} points",
        "Split them into domains.",
    )
    return Alignment(*engine.elastic_match(a, b), (len(a), len(b)))

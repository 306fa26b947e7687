"""A checked set of curves that is read in parts, so that it may be larger than memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Indices
from ..runtime.backend import Engine
from ..runtime.memory import runs
from .curves import as_sequence, each_checked

MOST_CURVES_IN_A_PART = 2048


@dataclass(frozen=True, eq=False)
class Collection:
    """`curves` is a list, a `Layer` or any other sequence, and is never copied whole."""

    curves: Any
    lengths: Indices
    widths: Indices

    @classmethod
    def checked(cls, curves: Iterable[Any], engine: Engine, noun: str) -> "Collection":
        held: Any = as_sequence(curves)
        # The cache holds no NaN, so of a layer only the curves that may never move need reading.
        suspects = held.take(held.closed()) if is_layer(held) else held
        shapes = np.array([array.shape for array in each_checked(suspects, engine, noun)], np.int64)
        if is_layer(held):
            return cls(held, held.lengths, np.full(len(held), held.width))
        return cls(held, *shapes.reshape(-1, 2).T)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, indices: Iterable[int]) -> Sequence[Any]:
        """Some of the curves. A layer's stay on disk, and travel to a worker as paths and offsets."""
        return self.curves.take(indices) if is_layer(self.curves) else [self.curves[i] for i in indices]

    def parts(self, indices: Indices, most_bytes: int) -> Iterator[Indices]:
        """Cut `indices` into runs of curves of like length, as places in `indices`."""
        places = np.argsort(self.lengths[indices], kind="stable")
        sizes = 4 * (self.lengths * self.widths)[indices[places]]
        return (places[run] for run in runs(sizes, most_bytes, MOST_CURVES_IN_A_PART))


def is_layer(curves: object) -> bool:
    return all(hasattr(curves, name) for name in ("take", "closed", "lengths", "width"))

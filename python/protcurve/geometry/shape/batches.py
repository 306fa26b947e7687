"""How a set of curves is cut up, so that memory stops growing with their number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..._native.baseline import Engine, Shapes
from ...runtime.arrays import Indices
from ...runtime.machine import memory_limit, require_memory
from ...runtime.memory import runs

MOST_EXACT = 2000
"""Up to this many curves are held all at once, and all their pairs are measured."""
BATCH_BYTES = 500_000_000
HELD_BYTES = 900_000_000
"""Factors past this are made anew in every round."""
FEW_AXES = 32
"""Up to this width a mean takes hundreds of rounds, and the start decides which minimum it finds."""
SAMPLED_PAIRS = 3_000_000
FEWEST_IN_BLOCK, USUAL_BLOCKS = 64, (256, 1000)


@dataclass(frozen=True)
class Sizes:
    """What the kernels say that some curves take, in bytes.

    Attributes:
        table: For each curve: factored, sampled, and the working memory of a call that includes it.
    """

    table: NDArray[np.int64]

    @classmethod
    def of(cls, engine: Engine, lengths: Sequence[int], width: int, samples: int) -> "Sizes":
        return cls(engine.shape_bytes(lengths, width, samples))

    @property
    def count(self) -> int:
        return self.table.shape[1]

    @property
    def is_exact(self) -> bool:
        return self.count <= MOST_EXACT

    @property
    def block(self) -> int:
        """How many curves are measured against each other."""
        if self.is_exact:
            return self.count
        wanted = np.clip(2 * SAMPLED_PAIRS // self.count, *USUAL_BLOCKS)
        return max(FEWEST_IN_BLOCK, min(int(wanted), int(BATCH_BYTES / self.table[:2].sum(axis=0).mean())))

    @property
    def at_once(self) -> int:
        """What all the curves take together, with their Gram matrix and a copy of it."""
        return int(self.table[:2].sum()) + 2 * 8 * self.count**2

    @property
    def held(self) -> int:
        """The most that their statistics hold."""
        if self.is_exact:
            return self.at_once
        batch = max(BATCH_BYTES, int(self.table[:2].sum()) * self.block // self.count)
        return min(int(self.table[0].sum()), HELD_BYTES) + batch + 4 * self.count * self.block

    def require(self, held: int, purpose: str) -> None:
        way_out = "A random sample of the curves gives nearly the same radius and corrected dimension."
        require_memory(held + int(self.table[2].max()), purpose, way_out)


@dataclass(frozen=True)
class CurveSet:
    """Checked curves of one width, and how to sample them."""

    engine: Engine
    arrays: list[np.ndarray]
    degree: int
    samples: int

    @property
    def width(self) -> int:
        return self.arrays[0].shape[1]

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes.of(self.engine, list(map(len, self.arrays)), self.width, self.samples)

    def take(self, members: Indices) -> "CurveSet":
        return replace(self, arrays=[self.arrays[member] for member in members])

    def factored(self) -> Shapes:
        return self.engine.factor_shapes(self.arrays, self.degree, self.samples)

    def batches(self) -> Iterator["CurveSet"]:
        for run in runs(self.sizes.table[:2].sum(axis=0), BATCH_BYTES):
            yield replace(self, arrays=self.arrays[run])

    def random_blocks(self, seed: int) -> list[Indices]:
        order = np.random.default_rng(seed).permutation(len(self.arrays))
        return [np.sort(block) for block in np.array_split(order, -(-len(order) // self.sizes.block))]


class Factors:
    """A large set's factors, a batch at a time. What is held changes the time, and no result."""

    def __init__(self, curves: CurveSet) -> None:
        self._batches = list(curves.batches())
        self._held: list[Shapes] = []
        self._room = max(HELD_BYTES, memory_limit() // 2) if curves.width <= FEW_AXES else HELD_BYTES

    def __iter__(self) -> Iterator[Shapes]:
        yield from self._held
        for batch in self._batches[len(self._held) :]:
            shapes = batch.factored()
            self._room -= shapes.bytes
            if self._room >= 0:
                self._held.append(shapes)
            yield shapes
            del shapes

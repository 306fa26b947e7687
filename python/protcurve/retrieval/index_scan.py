"""Passes over an index, block by block, in this process or on Dask workers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Indices
from ..runtime.executors import Scheduler, run_tasks
from ..runtime.machine import thread_count
from ..runtime.progress import Progress
from .candidates import first_round
from .index import HeldBlock, Index, StoredBlock
from .scan import NO_HIT, PackedHits, smallest
from .sketches import COMPONENTS, Sketches, match_cosines

FIRST_PASS_COMPONENTS = 64
# A tile's queries, and its scores, stay within some tens of megabytes.
QUERIES_PER_TILE, PAIRS_PER_TILE = 256, 2**20
# Each tile holds its queries, so a scheduler is given only so many at once, however large the index.
TILES_AT_ONCE = 256

Measure = Callable[[Sketches, Sketches], NDArray[np.float64]]


def leading_directions(index: Index, k: int) -> NDArray[np.float32] | None:
    """Those of the first pass. None where the targets are too few for one to pay."""
    return index.basis[:, :FIRST_PASS_COMPONENTS] if len(index) >= 10 * first_round(k) else None


@dataclass(frozen=True, eq=False)
class IndexScanner:
    """Does for an index what `Scanner` does for curves. A distance over all components counts as exact."""

    queries: Sketches
    targets: Index
    device: str
    threads: int | None
    scheduler: Scheduler
    progress: Progress

    def nearest(self, rows: Indices, count: int, directions: NDArray[np.float32] | None = None) -> PackedHits:
        components = COMPONENTS if directions is None else directions.shape[1]
        measure = partial(_match_distances, threads=self.threads, device=self.device, components=components)
        stage, blocks = "Comparing" if directions is None else "Choosing candidates", self.targets.blocks
        return smallest_in_blocks(
            self.queries[rows], blocks, count, measure, self.scheduler, self.progress, stage
        )

    def rescore(self, rows: Indices, candidates: PackedHits) -> PackedHits:
        """A small share of the work, so it is done here, on the CPU."""

        def cosines(row: int, wanted: Indices) -> NDArray[np.float64]:
            return match_cosines(self.queries[row : row + 1], self.targets.take(wanted), spare)[0]

        wanted, threads = candidates.imag.astype(np.int64), thread_count(self.threads)
        spare = max(1, threads // len(rows))
        with ThreadPoolExecutor(threads) as pool:
            return as_distances(np.array(list(pool.map(cosines, rows, wanted)))) + 1j * wanted


def as_distances(cosines: NDArray[np.float64]) -> NDArray[np.float64]:
    # A sketch's cosine with itself may be a rounding short of 1.
    return np.sqrt(2 - 2 * cosines.round(14).clip(max=1))


def _match_distances(
    queries: Sketches, targets: Sketches, threads: int | None, device: str, components: int
) -> NDArray[np.float64]:
    return as_distances(match_cosines(queries, targets, threads, device, components))


def smallest_in_blocks(
    queries: Sketches,
    blocks: Sequence[StoredBlock | HeldBlock],
    count: int,
    measure: Measure,
    scheduler: Scheduler,
    progress: Progress,
    stage: str,
) -> PackedHits:
    """Each query's `count` targets of the lowest `measure`, in order."""
    size = np.clip(PAIRS_PER_TILE // max(block.end - block.first for block in blocks), 1, QUERIES_PER_TILE)
    parts = [slice(start, start + size) for start in range(0, len(queries), size)]
    tiles = ((places, queries[places], block) for block, places in product(blocks, parts))
    work, total = partial(_smallest_in_tile, count=count, measure=measure), len(blocks) * len(parts)
    found = np.full((len(queries), count), NO_HIT)
    progress(stage, 0, total)
    batches = iter(lambda: list(islice(tiles, TILES_AT_ONCE)), [])
    results = (result for batch in batches for result in run_tasks(work, batch, scheduler))
    for done, ((places, *_), hits) in enumerate(results, 1):
        found[places] = smallest(np.hstack([found[places], hits]), count)
        progress(stage, done, total)
    found.sort(axis=1)
    return found


def _smallest_in_tile(
    tile: tuple[slice, Sketches, StoredBlock | HeldBlock], count: int, measure: Measure
) -> PackedHits:
    _, queries, block = tile
    return smallest(measure(queries, block.load()) + 1j * np.arange(block.first, block.end), count)

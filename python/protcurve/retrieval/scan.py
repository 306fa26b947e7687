"""Passes over the targets of a search, tile by tile, in this process or on Dask workers.

A hit is held as the complex number distance + 1j * target. NumPy orders those by distance and then by target,
which is the order of the results, whatever the order in which the tiles finish.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.collection import Collection
from ..geometry.curves import as_array
from ..geometry.distances import cdist
from ..runtime.arrays import Indices
from ..runtime.backend import Work, open_engine, run_on
from ..runtime.executors import Scheduler, run_tasks, task_memory
from ..runtime.progress import Progress

PackedHits = NDArray[np.complex128]
NO_HIT = complex(np.inf, 0)

PART_BYTES = 2**28
# Exact distances cost some twenty times as much as estimates, so their tiles have fewer queries.
EXACT_QUERY_BYTES = 2**25
# A trace that is ready to be superposed takes this many times its own bytes.
PREPARED_TRACES = 20


@dataclass(frozen=True, eq=False)
class _Tile:
    places: Indices
    """Where its results go."""
    queries: Sequence[Any]
    targets: Sequence[Any]
    indices: Indices
    """For a whole tile, the number of each target. Otherwise the pairs that are wanted, (pairs, 2)."""


@dataclass(frozen=True, eq=False)
class Scanner:
    queries: Collection
    targets: Collection
    options: dict[str, Any]
    """Keywords of `cdist`."""
    scheduler: Scheduler
    progress: Progress

    @cached_property
    def part_bytes(self) -> int:
        """A tile holds two parts, and its kernel a few times as much."""
        return min(PART_BYTES, task_memory(self.scheduler) // 8)

    def nearest(self, rows: Indices, count: int, directions: NDArray[np.float32] | None = None) -> PackedHits:
        """The `count` nearest targets of the queries `rows`, in order; by estimates if given directions."""
        exact = directions is None
        blocks = list(
            self.queries.parts(rows, min(EXACT_QUERY_BYTES if exact else PART_BYTES, self.part_bytes))
        )
        chunks = list(self.targets.parts(np.arange(len(self.targets)), self.part_bytes))
        tiles = (
            _Tile(places, self.queries.take(rows[places]), self.targets.take(chunk), chunk)
            for chunk, places in product(chunks, blocks)
        )
        found = np.full((len(rows), count), NO_HIT)
        work = partial(_nearest_in_tile, count=count, directions=directions, options=self.options)
        stage = "Comparing" if exact else "Choosing candidates"
        for places, hits in self._run(stage, work, tiles, len(chunks) * len(blocks)):
            found[places] = smallest(np.hstack([found[places], hits]), count)
        found.sort(axis=1)
        return found

    def rescore(self, rows: Indices, candidates: PackedHits) -> PackedHits:
        """The same hits of the queries `rows`, with exact elastic distances."""
        found, wanted = candidates.copy(), candidates.imag.astype(np.int64)
        for places, distances in self._listed("Rescoring", _rescore_tile, rows, wanted, self.part_bytes):
            found.real.flat[places] = distances
        return found

    def superpose(self, rows: Indices, wanted: Indices) -> NDArray[np.float64]:
        """The kernel's five scores for each of the queries `rows` on each target in its row of `wanted`."""
        scores = np.empty((wanted.size, 5))
        for places, own in self._listed(
            "Superposing", _superpose_tile, rows, wanted, self.part_bytes // PREPARED_TRACES
        ):
            scores[places] = own
        return scores.reshape(*wanted.shape, -1)

    def _listed(
        self, stage: str, work: Any, rows: Indices, wanted: Indices, part_bytes: int
    ) -> Iterator[tuple[Indices, Any]]:
        """Run `work` on the pairs of each query with its row of `wanted`, and give their flat places."""
        used, which = np.unique(wanted, return_inverse=True)
        chunk_of = np.empty(len(used), np.int64)
        for number, places in enumerate(self.targets.parts(used, part_bytes)):
            chunk_of[places] = number
        block_of = np.empty(len(rows), np.int64)
        for number, places in enumerate(self.queries.parts(rows, part_bytes)):
            block_of[places] = number
        keys = (chunk_of[which].reshape(wanted.shape) * len(rows) + block_of[:, None]).ravel()
        # Within a tile the pairs go by target, so that each target is read once.
        order = np.lexsort([wanted.ravel(), keys])
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)

        def tile(places: Indices) -> _Tile:
            queries, first = np.unique(rows[places // wanted.shape[1]], return_inverse=True)
            targets, second = np.unique(wanted.flat[places], return_inverse=True)
            pairs = np.column_stack([first, second])
            return _Tile(places, self.queries.take(queries), self.targets.take(targets), pairs)

        return self._run(stage, partial(work, options=self.options), map(tile, groups), len(groups))

    def _run(
        self, stage: str, work: Any, tiles: Iterator[_Tile], total: int
    ) -> Iterator[tuple[Indices, Any]]:
        self.progress(stage, 0, total)
        for done, (tile, result) in enumerate(run_tasks(work, tiles, self.scheduler), 1):
            self.progress(stage, done, total)
            yield tile.places, result


def smallest(hits: PackedHits, count: int) -> PackedHits:
    return hits if hits.shape[1] <= count else np.partition(hits, count - 1, axis=1)[:, :count].copy()


def _arrays(tile: _Tile) -> tuple[list[np.ndarray], list[np.ndarray]]:
    # A slice of a layer has maps of its own, which end with the task.
    return [as_array(curve) for curve in tile.queries[:]], [as_array(curve) for curve in tile.targets[:]]


def _estimates(
    queries: list[np.ndarray],
    targets: list[np.ndarray],
    directions: NDArray[np.float32],
    threads: int,
    device: str,
) -> NDArray[np.float64]:
    engine, values = open_engine(device, threads), np.empty((len(queries), len(targets)))
    block = engine.block(values, queries, np.arange(len(queries)), targets, np.arange(len(targets)))
    engine.elastic_estimates(block, directions)
    return values


def _nearest_in_tile(
    tile: _Tile, count: int, directions: NDArray[np.float32] | None, options: dict[str, Any]
) -> PackedHits:
    queries, targets = _arrays(tile)
    if directions is None:
        values = cdist(queries, targets, **options)
    else:
        estimate = partial(_estimates, queries, targets, directions, options["threads"])
        values = run_on(options["device"], Work("elastic estimates", queries, targets), estimate)
    return smallest(values + 1j * tile.indices, count)


def _rescore_tile(tile: _Tile, options: dict[str, Any]) -> NDArray[np.float64]:
    sides, pairs = _arrays(tile), tile.indices
    return run_on(
        options["device"],
        Work("elastic", *sides, pairs=len(pairs)),
        lambda device: open_engine(device, options["threads"]).elastic_pair_distances(*sides, pairs),
    )


def _superpose_tile(tile: _Tile, options: dict[str, Any]) -> NDArray[np.float64]:
    return open_engine("cpu", options["threads"]).superposition_scores(*_arrays(tile), tile.indices)

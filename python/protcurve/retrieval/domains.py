"""Local matches: the regions of each query, and the best targets of each region."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, whole_number
from ..geometry.collection import Collection
from ..geometry.metrics import require_shared_axes
from ..runtime.arrays import Indices
from ..runtime.backend import cuda_index, open_engine
from ..runtime.blas import blas_threads
from ..runtime.executors import Scheduler, connect, task_threads
from ..runtime.machine import require_memory, thread_count
from ..runtime.progress import Progress, silent
from .chance import Calibration, GivenCalibration, Null, calibration_of, find_calibration
from .index import HeldBlock, Index, StoredBlock, as_index
from .index_scan import as_distances, smallest_in_blocks
from .local import local_pairs, local_scores
from .regions import Splitter, Stretch, weakest_listed
from .search import require_suited
from .sketches import COMPONENTS, Basis, Sketches, sketch, whitening_basis

# A pass over the targets lists so many for each stretch, and twice as many as the pass before.
FEWEST_LISTED, LISTED_PER_HIT = 1024, 8
LISTED_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class DomainHits:
    """One entry for each hit, by query, then by region along the query, then by rank.

    Attributes:
        queries, indices: The places of the query and of the target.
        regions, ranks: The number of the region in its query, and of the hit in its region, from 1.
        query_start, query_end, target_start, target_end: The first and last residues, counted from 1.
        scores: Higher is better. Ties go to the lower index.
        distances: Those of the two spans' sketches along the match, from 0 to √2.
        chance: How often such a query has an unrelated hit this good, anywhere along it, among so many
            targets. None unless the curves are of a layer that has a calibration.
        pairs: The steps that each match pairs, as in `Alignment.pairs`.
        lengths: The residues of each query, with hits or without.
    """

    queries: Indices
    indices: Indices
    regions: Indices
    ranks: Indices
    query_start: Indices
    query_end: Indices
    target_start: Indices
    target_end: Indices
    scores: NDArray[np.float64]
    distances: NDArray[np.float64]
    chance: NDArray[np.float64] | None
    pairs: list[Indices]
    lengths: Indices

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"DomainHits({len(self.lengths)} queries, {(self.ranks == 1).sum()} regions, {len(self)} hits)"


def search_domains(
    queries: Iterable[Any],
    targets: Iterable[Any] | Index | str | os.PathLike[str],
    k: int = 10,
    *,
    skip: Callable[[int, int], bool] | None = None,
    calibration: GivenCalibration = None,
    seed: int = 0,
    scheduler: Scheduler = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> DomainHits:
    """Find the regions of each query that match part of some target, and up to `k` hits for each.

    Every target is compared. A query's hits do not depend on the other queries, the device, the threads or
    the scheduler.

    Args:
        queries, targets: As in `search`, but not structures.
        skip: Given the places of a query and a target, whether to leave that target out. A query that is
            among the targets otherwise has one region, in which it matches itself.
        calibration, scheduler: As in `search`.
        seed: Without an index or a calibration, chooses the targets from which the whitening is learnt.

    Examples:
        >>> proteins = {protein.id: protein for protein in pc.example()}
        >>> fusion = proteins["1zaa_1"].sequence + proteins["1cih"].sequence
        >>> query = pc.embed(fusion, "esm2_t6_8M_UR50D", layers=5)[5]
        >>> targets = pc.embed(proteins.values(), "esm2_t6_8M_UR50D", layers=5)[5]
        >>> hits = pc.search_domains(query, targets, k=1)
        >>> [proteins[targets.ids[index]].label for index in hits.indices]
        ['zinc finger', 'cytochrome c']
    """
    k = whole_number("k", k, 1)
    cuda_index(device)
    sketches, known, basis, fitted = _prepare(queries, targets, calibration, seed, threads)
    blocks: Sequence[StoredBlock | HeldBlock]
    take: Callable[[Indices], Sketches]
    if isinstance(known, Index):
        blocks, take = known.blocks, known.take
    else:
        residues = int(known.lengths.sum())
        require_memory(COMPONENTS * residues, f"sketching {residues:,} residues", "Search an index of them.")
        held = sketch(known.curves, basis, threads)
        blocks, take = HeldBlock.cut(held), held.__getitem__
    splitter = Splitter(sketches, take, k, weakest_listed(len(known)), skip)
    size = max(FEWEST_LISTED, LISTED_PER_HIT * k)
    waiting = [Stretch(query, 0, length - 1) for query, length in enumerate(sketches.lengths.tolist())]
    with connect(scheduler) as client, ThreadPoolExecutor(thread_count(threads)) as pool:
        measure = partial(_negated_scores, threads=task_threads(threads, client), device=device)

        def split(stretches: Sequence[Stretch], count: int) -> list[Stretch]:
            parts = Sketches(sketches.steps, np.vstack([one.of(sketches).spans for one in stretches]))
            listed = smallest_in_blocks(parts, blocks, count, measure, client, progress, "Comparing")
            unlisted = -listed[:, -1].real * (count < len(known))
            return [one for left in pool.map(splitter.split, stretches, listed, unlisted) for one in left]

        while waiting:
            count, size = min(size, len(known)), 2 * size
            wave = max(1, LISTED_AT_ONCE // count)
            waves = (waiting[start : start + wave] for start in range(0, len(waiting), wave))
            waiting = [stretch for some in waves for stretch in split(some, count)]
    return _collect(splitter, fitted.nulls["local"] if fitted else None, len(known))


def hit_pairs(
    queries: Iterable[Any],
    targets: Any,
    indices: Indices,
    calibration: GivenCalibration,
    seed: int,
    threads: int | None,
) -> list[list[Indices]]:
    """The best local match of each query with each target in its row of `indices`."""
    sketches, known, basis, _ = _prepare(queries, targets, calibration, seed, threads)

    def pairs(query: int) -> list[Indices]:
        taken = known.take(indices[query])
        own = taken if isinstance(taken, Sketches) else sketch(taken, basis, 1)
        return local_pairs(sketches[query : query + 1], own, 1)

    with blas_threads(1), ThreadPoolExecutor(thread_count(threads)) as pool:
        return list(pool.map(pairs, range(len(sketches))))


def _prepare(
    queries: Iterable[Any], targets: Any, calibration: GivenCalibration, seed: int, threads: int | None
) -> tuple[Sketches, Index | Collection, Basis, Calibration | None]:
    """The queries' sketches, the checked targets, and the whitening and the calibration that suit them."""
    engine, seed = open_engine("cpu", threads), whole_number("seed", seed, 0)
    asked = Collection.checked(queries, engine, "query")
    known: Index | Collection = as_index(targets) or Collection.checked(targets, engine, "target")
    if isinstance(known, Index):
        require_suited(asked, known)
        basis, fitted = known.basis, find_calibration(known.origin, calibration, known)
    else:
        fitted = calibration_of([asked.curves, known.curves], calibration)
        basis = _basis(asked, known, fitted, seed)
    return sketch(asked.curves, basis, threads), known, basis, fitted


def _basis(queries: Collection, targets: Collection, fitted: Calibration | None, seed: int) -> Basis:
    if not len(targets):
        raise InputError("there are no targets to search")
    widths = np.union1d(queries.widths, targets.widths).tolist()
    if widths == [3]:
        raise InputError("domains are found in a model's layer, not in structures")
    require_shared_axes(widths, "a search", False)
    if fitted and len(fitted.basis) != widths[0]:
        raise InputError(f"the calibration is for width {len(fitted.basis)}, and the curves have {widths[0]}")
    return fitted.basis if fitted else whitening_basis(targets.curves, seed)


def _negated_scores(
    queries: Sketches, targets: Sketches, threads: int | None, device: str
) -> NDArray[np.float64]:
    return -local_scores(queries, targets, threads, device)


def local_chance(
    null: Null, scores: NDArray[np.float64], lengths: Indices, targets: int
) -> NDArray[np.float64]:
    """A query that is longer than those of the fit counts as several of them."""
    with np.errstate(divide="ignore"):
        misses = np.log1p(-null.chance(scores[:, None], lengths, targets)[:, 0])
    return -np.expm1(misses * np.maximum(1, lengths / null.lengths[-1]))


def _collect(splitter: Splitter, null: Null | None, targets: int) -> DomainHits:
    rows, matches = [], []
    for query, keys in groupby(sorted(splitter.regions), lambda key: key[0]):
        for region, key in enumerate(keys, 1):
            for rank, match in enumerate(splitter.regions[key], 1):
                # Step i leads from residue i + 1 to residue i + 2.
                ends = match.pairs[[0, -1]].T + np.array([1, 2])
                rows.append((query, match.target, region, rank, *ends.flat))
                matches.append(match)
    columns, lengths = np.array(rows, np.int64).reshape(-1, 8).T.copy(), splitter.queries.lengths
    scores, cosines = np.array([(match.score, match.cosine) for match in matches]).reshape(-1, 2).T.copy()
    chance = local_chance(null, scores, lengths[columns[0]], targets) if null else None
    fields: list[Any] = [*columns, scores, as_distances(cosines), chance, [m.pairs for m in matches], lengths]
    return DomainHits(*fields)

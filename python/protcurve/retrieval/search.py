"""The nearest targets of each query, without the whole distance matrix."""

import os
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, whole_number
from ..geometry.collection import Collection
from ..geometry.metrics import metric_named, require_shared_axes
from ..geometry.structure.superposition import mean_tm_score
from ..geometry.structure.traces import require_angstroms
from ..runtime.backend import cuda_index, open_engine
from ..runtime.executors import Scheduler, connect, task_threads
from ..runtime.machine import require_memory
from ..runtime.progress import Progress, silent
from .candidates import Passes, as_cosines, first_round, nearest_by_candidates, principal_directions
from .chance import Calibration, GivenCalibration, calibration_of, find_calibration
from .index import Index, as_index, describe_origin, require_same_layer
from .index_scan import IndexScanner, leading_directions
from .scan import Scanner
from .sketches import sketch

# Queries go in waves, whose lists of candidates stay within some hundred megabytes.
_FIRST_ROUND_PAIRS = 2**18
# A superposition costs some ten distances, so this share of many targets adds a fifth to a search.
FEWEST_SUPERPOSED, SUPERPOSED_PER_HIT, SUPERPOSED_SHARE = 64, 4, 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Hits:
    """Each query's best targets, best first: the nearest, or under "shape" those of highest TM-score.

    Ties go to the lower index.

    Attributes:
        indices: The places of the targets, (queries, k).
        distances: As `cdist` gives them, or through an index those of the sketches, (queries, k).
        metric: The metric of those distances.
        exhaustive: Whether every target was compared exactly, so that no better one can have been missed.
        tm_scores: Under "shape", those of `superpose(query, target)`, (queries, k, 2). Otherwise None.
        rmsd, aligned: Likewise its RMSD and its number of pairs, (queries, k).
        chance: How often a query has an unrelated hit this near, among so many targets, (queries, k).
            None unless the metric is "elastic", and the curves are of a layer that has a calibration.
    """

    indices: NDArray[np.int64]
    distances: NDArray[np.float64]
    metric: str
    exhaustive: bool
    tm_scores: NDArray[np.float64] | None = None
    rmsd: NDArray[np.float64] | None = None
    aligned: NDArray[np.int64] | None = None
    chance: NDArray[np.float64] | None = None

    def __repr__(self) -> str:
        queries, k = self.indices.shape
        return f"Hits({queries} queries, k={k}, metric={self.metric!r}, exhaustive={self.exhaustive})"


def choose_metric(metric: str | None, widths: Sequence[int], shared_frame: bool) -> str:
    """The metric of a search among curves of these widths, or an error if it does not suit them."""
    if metric is None:
        metric = "shape" if 3 in widths else "elastic"
    metric_named(metric, widths, shared_frame)
    return metric


def require_elastic(metric: str | None) -> str:
    if metric not in (None, "elastic"):
        raise InputError(f"an index is searched by the elastic distance, not {metric!r}")
    return "elastic"


def search(
    queries: Iterable[Any],
    targets: Iterable[Any] | Index | str | os.PathLike[str],
    k: int = 10,
    metric: str | None = None,
    *,
    exhaustive: bool = False,
    shared_frame: bool = False,
    calibration: GivenCalibration = None,
    seed: int = 0,
    scheduler: Scheduler = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> Hits:
    """Find the `k` nearest targets of each query.

    Targets are read a part at a time, so a layer from `embed`, or any lazy sequence, may be larger than
    memory. A query's hits do not depend on the other queries, the threads or the scheduler.

    Args:
        queries, targets: Arrays or tensors of shape (points, width), from one model and layer. The
            targets may be an index, or its path. It refuses a layer of another model; arrays are trusted.
        k: The hits per query. With fewer targets, all are returned.
        metric: As for `cdist`. By default "elastic", and "shape" for structures (width 3), which must
            be in ångströms. Its nearest targets are superposed, and ranked by `Superposition.tm_score`.
        exhaustive: Compare every pair exactly. Otherwise, among many targets, a cheap first pass chooses the
            candidates for "elastic" and "shape". That can miss a hit, but what is reported is always exact.
        shared_frame: State that curves of width 3 are superposed, which "fixed" and "elastic" need.
        calibration: From `calibrate`, for the `chance` of a model or layer that has none shipped.
        seed: Chooses the sample of targets from which the first pass learns its directions.
        scheduler: A Dask address or client, whose workers see the same cache.

    Examples:
        >>> curves = pc.embed(pc.example(), "esm2_t6_8M_UR50D", layers=5)[5]
        >>> hits = pc.search(curves[:1], curves, k=3)
        >>> [pc.example()[index].label for index in hits.indices[0]]
        ['trypsin-like', 'trypsin-like', 'trypsin-like']
        >>> bool(hits.chance.max() < 0.01)
        True
    """
    k, seed = whole_number("k", k, 1), whole_number("seed", seed, 0)
    cuda_index(device)
    engine = open_engine("cpu", threads)
    asked = Collection.checked(queries, engine, "query")
    if (index := as_index(targets)) is not None:
        require_elastic(metric)
        require_suited(asked, index)
        fitted, k = find_calibration(index.origin, calibration, index), _hits_that_fit(k, asked, index)
        sketches = sketch(asked.curves, index.basis, threads)
        with connect(scheduler) as client:
            passes = IndexScanner(sketches, index, device, task_threads(threads, client), client, progress)
            hits = _nearest(
                passes, len(asked), k, "elastic", None if exhaustive else leading_directions(index, k)
            )
        return _with_chance(hits, fitted, "index", asked, index)

    known = Collection.checked(cast(Iterable[Any], targets), engine, "target")
    if not len(known):
        raise InputError("there are no targets to search")
    widths = np.union1d(asked.widths, known.widths).tolist()
    if metric is None and len(widths) > 1:
        require_shared_axes(widths, "a search", shared_frame)
    metric = choose_metric(metric, widths, shared_frame)
    row, k = metric_named(metric, widths, shared_frame, device), _hits_that_fit(k, asked, known)
    fitted = calibration_of([asked.curves, known.curves], calibration) if metric == "elastic" else None
    directions = principal_directions(known, k, seed) if row.has_first_pass and not exhaustive else None
    options = {"metric": metric, "shared_frame": shared_frame, "device": device}
    with connect(scheduler) as client:
        scanner = Scanner(
            asked, known, {**options, "threads": task_threads(threads, client)}, client, progress
        )
        if row.for_structures:
            return _by_tm_score(scanner, k, metric, exhaustive)
        hits = _nearest(scanner, len(asked), k, metric, directions)
    return _with_chance(hits, fitted, "elastic", asked, known)


def require_suited(queries: Collection, index: Index) -> None:
    if origin := getattr(queries.curves, "origin", None):
        require_same_layer(origin, index)
    if other := set(queries.widths.tolist()) - {len(index.basis)}:
        raise InputError(
            f"{index.path} holds {describe_origin(index.origin)}, of width {len(index.basis)}, and a query "
            f"has width {min(other)}"
        )


def _hits_that_fit(k: int, queries: Sized, targets: Sized) -> int:
    k = min(k, len(targets))
    require_memory(40 * k * len(queries), f"a table of {k * len(queries):,} hits", "Ask for a smaller k.")
    return k


def _nearest(
    scanner: Passes, queries: int, k: int, metric: str, directions: NDArray[np.float32] | None
) -> Hits:
    found, wave = np.empty((queries, k), complex), max(1, _FIRST_ROUND_PAIRS // first_round(k))
    for start in range(0, queries, wave):
        rows = np.arange(start, min(start + wave, queries))
        if directions is None:
            found[rows] = scanner.nearest(rows, k)
        else:
            found[rows] = nearest_by_candidates(scanner, rows, k, directions)
    return Hits(found.imag.astype(np.int64), found.real.copy(), metric, directions is None)


def _with_chance(
    hits: Hits, fitted: Calibration | None, kind: str, queries: Collection, targets: Sized
) -> Hits:
    if fitted is None:
        return hits
    chance = fitted.nulls[kind].chance(as_cosines(hits.distances), queries.lengths, len(targets))
    return replace(hits, chance=chance)


def _by_tm_score(scanner: Scanner, k: int, metric: str, exhaustive: bool) -> Hits:
    """Superpose each query on its nearest targets, and keep the `k` that fit best."""
    require_angstroms(scanner.queries.curves, "query")
    require_angstroms(scanner.targets.curves, "target")
    queries, targets = len(scanner.queries), len(scanner.targets)
    count = max(FEWEST_SUPERPOSED, SUPERPOSED_PER_HIT * k, int(SUPERPOSED_SHARE * targets))
    count = targets if exhaustive else min(count, targets)
    indices, scores = np.empty((queries, k), np.int64), np.empty((queries, k, 5))
    for rows in np.array_split(np.arange(queries), range(0, queries, 1 + _FIRST_ROUND_PAIRS // count))[1:]:
        if count == targets:
            candidates = np.tile(np.arange(targets), (len(rows), 1))
        else:
            candidates = scanner.nearest(rows, count).imag.astype(np.int64)
        found = scanner.superpose(rows, candidates)
        best = np.arange(len(rows))[:, None], np.lexsort([candidates, -mean_tm_score(found[..., 1:3])])[:, :k]
        indices[rows], scores[rows] = candidates[best], found[best]
    distances, tm_scores, rmsd, aligned = scores[..., 0], scores[..., 1:3], scores[..., 3], scores[..., 4]
    return Hits(indices, distances, metric, count == targets, tm_scores, rmsd, aligned.astype(np.int64))

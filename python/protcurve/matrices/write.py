"""Writing a distance matrix tile by tile, so that it can be resumed and shared out."""

import os
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import psutil

from ..embedding.layer import Layer
from ..embedding.names import DEFAULT_MODEL
from ..errors import InputError
from ..geometry.curve_source import CurveSource
from ..geometry.distances import cdist
from ..runtime.executors import Scheduler, connect, run_tasks, task_memory, task_threads
from ..runtime.keywords import call_with
from ..runtime.machine import format_bytes, memory_limit, require_disk
from ..runtime.progress import Progress, silent
from ..runtime.shards import Shard
from .formats import MatrixFiles
from .grid import Tile
from .job import MatrixJob
from .store import create_store, tile_bytes
from .tiles import TileTask, compute_tile, packed


@dataclass(frozen=True)
class MatrixStatus:
    """The matrix's number of tiles, how many this call took on, and how many are left to other shards.

    A dry run also gives a `forecast` of the pairs, tiles, memory, disk and time, in words.
    """

    tiles: int
    computed: int
    missing: int
    forecast: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def finished(self) -> bool:
        return self.missing == 0


def write_distances(
    curves: Iterable[Any],
    output: str | os.PathLike[str],
    metric: str = "rotation",
    *,
    ids: Iterable[str] | None = None,
    degree: int = 2,
    samples: int | None = None,
    geodesic: bool = False,
    shared_frame: bool = False,
    layer: int | None = None,
    model: object = DEFAULT_MODEL,
    cache: str | os.PathLike[str] | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    max_memory: int | str | None = None,
    cap_process: bool = False,
    dry_run: bool = False,
    seed: int = 0,
    shard: str | Shard | None = None,
    scheduler: Scheduler = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> MatrixStatus:
    """Write the matrix of `pdist` to disk as float32, in tiles. The same call, or command, resumes.

    Args:
        curves: (points, width) arrays, a layer from `embed`, or proteins for their structures or a `layer`.
        output: A path that ends in `.zarr`, `.npy` or `.tsv`. `load_distances` opens it.
        ids: One per curve. By default those of a layer or of the proteins, else the numbers from 0.
        layer, model, cache, dtype, trust_remote_code: As in `embed`, which runs only if a tile is missing.
        max_memory: The most that the job adds to this process or to a worker's thread, such as `"4G"`.
        cap_process: Count what this process already holds against `max_memory`.
        dry_run: Write nothing, and forecast the work by a short trial on random curves, drawn with `seed`.
        shard: `"I/N"` computes part I of N. The part that ends last completes the output.
        scheduler: A Dask client or address. Its workers must see `output` and the cache at the same paths.

    Raises:
        InputError: Before any tile, for a bad curve or option, an output that holds something else, or too
            little memory or disk.

    Examples:
        >>> pc.write_distances(pc.example(), "folds.zarr", "shape").finished
        True
        >>> pc.write_distances(pc.example(), "folds.zarr", "shape").computed
        0
    """
    given = dict(locals(), threads=task_threads(threads, scheduler))
    part, files = Shard.parse(shard), MatrixFiles(output)
    keywords = ("metric", "degree", "samples", "geodesic", "shared_frame", "device", "threads")
    job = MatrixJob(
        files, CurveSource.of(curves, layer, given, ids), {name: given[name] for name in keywords}
    )
    # The kernels are the one judge of options and devices, so ask them for a single small distance.
    bent = [np.random.default_rng(0).normal(size=(12, job.width))]
    call_with(cdist, job.options, first=bent, second=bent, device=device if scheduler is None else "cpu")
    held = _resident() * cap_process
    cap = job.budget.cap(max_memory, memory_limit(), held)

    store, mine = None, []
    try:
        if exported := job.is_exported():
            with suppress(InputError):
                store = job.open_store()  # Left by a writer that was killed at its last step.
        else:
            store = job.open_store()
            tiles = part.select(list(job.costs), list(job.costs.values()))
            mine = [tile for tile in tiles if not (store and store.has(tile, read=True))]
        left = [] if exported else store.missing() if store else job.grid.tiles
        disk = sum(tile_bytes(job.grid, tile) for tile in left) + files.export_bytes(job.grid.size) * (
            not exported
        )
        way_out = "Free some, or write elsewhere." if files.suffix == ".zarr" else "A .zarr takes far less."
        require_disk(disk, files.path.parent, f"The matrix of {job.grid.size:,} proteins", way_out)
        if dry_run:
            forecast = _forecast(job, mine, held + job.budget.peak(cap), disk, seed)
            return MatrixStatus(len(job.costs), 0, len(left), forecast)
        with connect(scheduler) as client:
            if mine:
                room = job.budget.on_workers(max_memory, task_memory(client)) if client else cap
                checked = job.source.load(client).curves
                cap -= max(0, _resident() * cap_process - held)  # What a model left behind.
                if store is None:
                    create_store(files.tiles, job.grid, job.record | {"ids": job.source.ids})
                store = job.open_store()  # This refuses a store that another job made at the same moment.
                _compute(job, checked, mine, room if client else cap, client, progress)
        # Whichever process sees the last tile in place finishes. Several may, and they write the same.
        if store and not exported and not (left := store.missing()):
            files.finish(store, job.record, job.source.ids, min(max(cap, job.budget.least) // 8, 2**26))
    except (InputError, OSError) as error:
        # A writer that finishes first clears away files that this one was using.
        swept = (
            files.suffix == ".zarr" and isinstance(error, FileNotFoundError) and store and not store.missing()
        )
        if not (swept or job.is_exported()):
            raise
        left = []
    if files.suffix != ".zarr" and (not left or job.is_exported()):
        left = []
        if store:
            store.remove()
    return MatrixStatus(len(job.costs), len(mine), len(left))


def _resident() -> int:
    return psutil.Process().memory_info().rss


def _compute(
    job: MatrixJob, curves: Any, tiles: list[Tile], cap: int, client: Scheduler, progress: Progress
) -> None:
    must_pack = client is not None and not isinstance(curves, Layer)
    with packed(curves, job.files.tiles) if must_pack else nullcontext(curves) as shared:

        def side(block: int) -> tuple[Any, list[slice]]:
            return shared[job.grid.span(block)], job.budget.parts(block, cap)

        tasks = (TileTask((row, column), *side(row), *side(column)) for row, column in tiles)
        done, total = 0, sum(job.costs[tile] for tile in tiles)
        progress("Distances", done, total)
        for task, _ in run_tasks(
            partial(compute_tile, store=job.files.tiles, options=job.options), tasks, client
        ):
            done += job.costs[task.tile]
            progress("Distances", done, total)


def _forecast(job: MatrixJob, tiles: list[Tile], memory: int, disk: int, seed: int) -> dict[str, str]:
    size, time = job.grid.size, timedelta(seconds=round(job.expected_seconds(tiles, seed)))
    return {
        "proteins": f"{size:,}",
        "pairs": f"{size * (size - 1) // 2:,}",
        "tiles": f"{len(tiles):,} to compute, of {len(job.costs):,} with side {job.grid.side:,}",
        "memory": format_bytes(memory),
        "disk": format_bytes(disk),
        "time": f"{time} on this machine, without reading or embedding",
    }

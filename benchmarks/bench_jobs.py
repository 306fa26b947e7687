"""What tiles, the disk and Dask cost beside `pdist` in memory.

`python -m benchmarks.bench_jobs DATA FOLDER` writes the matrix of 50,000 structures into FOLDER instead.
"""

import resource
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform

import protcurve as pc

from .harness import Row, Settings, best_time, largest_difference


def perturbed(proteins: list[pc.Protein], count: int) -> list[np.ndarray]:
    """`count` structures: each protein in turn, with 1 Å of noise on every coordinate."""
    random = np.random.default_rng(0)
    traces = (proteins[index % len(proteins)].coords for index in range(count))
    return [trace + random.normal(size=trace.shape) for trace in traces]


def _written(curves: Sequence[Any], **options: Any) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.zarr")
        seconds, _ = best_time(lambda: pc.write_distances(curves, path, **options), repeats=1)
        return seconds, squareform(np.asarray(pc.load_distances(path).matrix), checks=False)


def rows(settings: Settings) -> Iterator[Row]:
    from distributed import LocalCluster

    threads = settings.threads
    layer = pc.embed(settings.proteins, settings.model, layers=[settings.layer])[settings.layer]
    in_memory, expected = best_time(lambda: pc.pdist(layer, threads=threads), repeats=1)
    tiled, values = _written(layer, threads=threads)
    difference = largest_difference(values, expected)
    yield Row(
        "rotation, corpus layer, in tiles to Zarr", "pdist in memory", tiled, in_memory, 0.9, difference
    )

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=threads, **options) as cluster:
        on_dask, same = _written(layer, scheduler=cluster.scheduler_address)
    yield Row(
        "the same on Dask workers",
        "one process",
        on_dask,
        tiled,
        1 / 1.1,
        largest_difference(same, values),
        0,
    )


def large_matrix(data: Path, folder: Path, count: int = 50_000, in_memory: int = 10_000) -> None:
    curves = perturbed(pc.read(data / "corpus"), count)
    seconds, _ = best_time(
        lambda: pc.write_distances(curves, folder / "matrix.zarr", max_memory="3G"), repeats=1
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rate = count * (count - 1) / 2 / seconds
    print(f"{count:,} structures: {seconds:.1f} s, {rate:,.0f} pairs/s, peak memory {peak / 1e9:.2f} GB")

    seconds, expected = best_time(lambda: pc.pdist(curves[:in_memory]), repeats=2)
    print(f"that is {rate * seconds / len(expected):.0%} of pdist's rate on the first {in_memory:,}")
    corner = pc.load_distances(folder / "matrix.zarr").matrix[:in_memory, :in_memory]
    print(f"largest difference: {largest_difference(squareform(corner, checks=False), expected):.1e}")


if __name__ == "__main__":
    large_matrix(*map(Path, sys.argv[1:3]))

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


def _in_tiles(layer: pc.Layer, threads: int) -> Row:
    in_memory, expected = best_time(lambda: pc.pdist(layer, threads=threads), repeats=1)
    tiled, values = _written(layer, threads=threads)
    difference = largest_difference(values, expected)
    return Row(
        "rotation, corpus layer, in tiles to Zarr", "pdist in memory", tiled, in_memory, 0.9, difference
    )


def _on_dask(layer: pc.Layer, threads: int, count: int = 1600) -> Row:
    """The corpus is repeated up to `count` curves, which makes a job of about a minute on two cores."""
    from distributed import LocalCluster

    curves, ids = layer.take(np.arange(count) % len(layer)), range(count)
    alone, expected = _written(curves, ids=ids, threads=threads)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=threads, **options) as cluster:
        on_dask, values = _written(curves, ids=ids, scheduler=cluster.scheduler_address)
    difference = largest_difference(values, expected)
    return Row(
        f"rotation, {count:,} curves, on Dask workers", "one process", on_dask, alone, 0.91, difference, 0
    )


def rows(settings: Settings) -> Iterator[Row]:
    layer = pc.embed(settings.proteins, settings.model, layers=[settings.layer])[settings.layer]
    yield _in_tiles(layer, settings.threads)
    yield _on_dask(layer, settings.threads)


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

"""The stages of `analyze` against the embedding that they follow, and its two label-free measures."""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import protcurve as pc

from .harness import Row, Settings, best_time

POINTS = 10_000


def plain_cka(first: list[np.ndarray], second: list[np.ndarray]) -> float:
    x, y = (rows - rows.mean(axis=0) for rows in map(np.vstack, (first, second)))
    return float(np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y))


def plain_two_nn(points: np.ndarray) -> float:
    distances = NearestNeighbors(n_neighbors=2).fit(points).kneighbors()[0]
    logs = np.sort(np.log(distances[:, 1] / distances[:, 0]))[: int(0.9 * len(points))]
    return float(logs @ -np.log1p(-np.arange(1, len(logs) + 1) / len(points)) / (logs @ logs))


def rows(settings: Settings) -> Iterator[Row]:
    threads, curves = settings.threads, settings.curves
    bent, points = [np.tanh(curve) for curve in curves], np.vstack(curves)[:POINTS]
    for work, name, ours, plain, arguments in (
        ("`cka` of two layers", "NumPy in float32, biased", pc.cka, plain_cka, (curves, bent)),
        (
            f"`intrinsic_dimension`, {POINTS:,} points",
            "scikit-learn",
            pc.intrinsic_dimension,
            plain_two_nn,
            (points,),
        ),
    ):
        seconds, value = best_time(partial(ours, *arguments, threads=threads))
        with threadpool_limits(threads):
            baseline, expected = best_time(partial(plain, *arguments))
        yield Row(work, name, seconds, baseline, 2, abs(value / expected - 1), tolerance=1e-3)

    with tempfile.TemporaryDirectory() as cache:
        stages = pc.analyze(
            settings.proteins, settings.model, cache=cache, device="cpu", threads=threads
        ).seconds
    for stage, target in (("shape statistics", 1 / 1.5), ("probes", 2)):
        yield Row(
            f"`analyze`, every layer: {stage}", "its embedding", stages[stage], stages["embed"], target, None
        )

"""What every benchmark shares: its settings, its inputs, the clock and a row of the table."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

import protcurve as pc

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    data: Path
    """A folder that holds `corpus/` (structures and labels.tsv) and `scop40.fasta.gz`."""
    threads: int
    model: str = "facebook/esm2_t12_35M_UR50D"
    layer: int = 9
    geomstats_python: Path | None = None

    @cached_property
    def proteins(self) -> list[pc.Protein]:
        return pc.read(self.data / "corpus", labels=self.data / "corpus" / "labels.tsv")

    @cached_property
    def curves(self) -> list[np.ndarray]:
        """One layer of the corpus, in memory."""
        layer = pc.embed(self.proteins, self.model, layers=[self.layer])[self.layer]
        return [np.array(curve) for curve in layer]


@dataclass(frozen=True)
class Row:
    """Both times are for the same inputs and threads, preparation included."""

    work: str
    baseline: str
    seconds: float
    baseline_seconds: float
    target: float
    """The least ratio of `baseline_seconds` to `seconds` that is aimed for."""
    difference: float | None
    """The largest difference between the two answers. None where the baseline computes no answer."""
    tolerance: float = 1e-4


def best_time(run: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """The shortest wall time of `run`, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def sample(items: Sequence[T], count: int, seed: int = 0) -> list[T]:
    chosen = np.random.default_rng(seed).choice(len(items), min(count, len(items)), replace=False)
    return [items[index] for index in sorted(chosen)]


def largest_difference(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(np.subtract(first, second)).max())


def widened(curves: list[np.ndarray], width: int) -> list[np.ndarray]:
    """The curves at another width, by a fixed random network. Unlike a linear map, it fills the rank."""
    narrow = curves[0].shape[1]
    if width == narrow:
        return curves
    weights = np.random.default_rng(0).normal(scale=narrow**-0.5, size=(narrow, width)).astype(np.float32)
    return [np.maximum(curve @ weights, 0) for curve in curves]

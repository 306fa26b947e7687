"""Curves at one byte a value: their steps, whitened, cut to 128 components and scaled to one length."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ..geometry.curves import as_array
from ..runtime.arrays import Indices
from ..runtime.backend import open_engine, run_on
from ..runtime.blas import blas_threads
from ..runtime.machine import require_memory, thread_count
from ..runtime.work import Work

COMPONENTS = 128
# Within the kernels' limits, rounding included: see csrc/core/sketches.h.
STEP_NORM, LARGEST_VALUE = 128, 63
BASIS_CURVES, BASIS_STEPS = 512, 256
# No direction counts as having less than this share of the mean variance, however small the sample.
LEAST_VARIANCE = 0.02
CURVES_PER_TASK = 64

Basis = NDArray[np.float32]
"""(width, COMPONENTS), slowest first."""


@dataclass(frozen=True, eq=False)
class Sketches:
    """Sketch `i` is `steps[spans[i, 0] : spans[i, 1]]`. Two steps' product is `STEP_NORM**2` cosines."""

    steps: NDArray[np.int8]
    spans: Indices
    width = COMPONENTS

    @classmethod
    def between(cls, steps: NDArray[np.int8], edges: Indices) -> "Sketches":
        return cls(steps, np.column_stack([edges[:-1], edges[1:]]))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, chosen: Indices | slice) -> "Sketches":
        return Sketches(self.steps, self.spans[chosen])

    @property
    def lengths(self) -> Indices:
        """In residues."""
        return self.spans[:, 1] - self.spans[:, 0] + 1

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the chosen steps travel to a worker."""
        steps = np.vstack([self.steps[:0], *(self.steps[begin:end] for begin, end in self.spans)])
        return Sketches.between, (steps, _edges(self.lengths))


def _edges(lengths: Indices) -> Indices:
    return np.concatenate([[0], np.cumsum(lengths - 1)])


def _steps(curve: Any) -> NDArray[np.float32]:
    """Scaled as a whole, so that their squares fit float32."""
    points = as_array(curve) / 2
    steps = points[1:] - points[:-1]
    steps /= max(steps.max(), -steps.min()) or 1
    return steps.astype(np.float32, copy=False)


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    norms[norms == 0] = 1
    return rows / norms[:, None]


def _points_and_steps(curve: Any, rng: np.random.Generator) -> NDArray[np.float32]:
    """Some of its points, from their mean, and of its steps, at unit length: (2, some, width)."""
    points = (steps := _steps(curve)).cumsum(axis=0)
    chosen = rng.permutation(len(steps))[:BASIS_STEPS]
    return np.stack([_unit(points[chosen] - points.mean(axis=0)), _unit(steps[chosen])])


def basis_sample(count: int, seed: int) -> Indices:
    """The places of the curves that `whitening_basis` reads."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:BASIS_CURVES])


def whitening_basis(curves: Sequence[Any], seed: int = 0) -> Basis:
    """The directions along which a sample of checked curves travels farthest for the size of its steps.

    These keep more relatives than the steps' principal directions do. Along them, steps are whitened.
    """
    width, rng = as_array(curves[0]).shape[1], np.random.default_rng(seed)
    require_memory(48 * width**2, f"whitening steps of width {width:,}", "Use a narrower model.")
    scatters, count = np.zeros((2, width, width)), min(width, COMPONENTS)
    # With one thread the result is the same for any number of threads.
    with blas_threads(1):
        for places in np.array_split(basis_sample(len(curves), seed), min(32, len(curves))):
            sample = np.hstack([_points_and_steps(curves[place], rng) for place in places])
            scatters += [rows.T @ rows for rows in sample]
        of_points, of_steps = scatters
        even = np.eye(width) * of_steps.trace() / width
        slow = eigh(of_points, of_steps + even, subset_by_index=(width - count, width - 1))[1][:, ::-1]
        factor = np.linalg.cholesky(slow.T @ (of_steps + LEAST_VARIANCE * even) @ slow)
        whitening = np.linalg.solve(factor, slow.T).T
    # A narrow model's directions are repeated, so that no value outgrows its byte.
    columns = np.arange(COMPONENTS) % count
    basis = whitening[:, columns] / np.sqrt(np.bincount(columns)[columns])
    # It is stored in 16 bits.
    return (basis / np.abs(basis).max()).astype(np.float16).astype(np.float32, order="C")


def sketch(curves: Sequence[Any], basis: Basis, threads: int | None = None) -> Sketches:
    """The sketches of checked curves. Each depends on its own curve alone."""
    lengths = getattr(curves, "lengths", None)
    edges = _edges(np.array([len(curve) for curve in curves], np.int64) if lengths is None else lengths)
    steps = np.empty((edges[-1], COMPONENTS), np.int8)

    def fill(first: int) -> None:
        # A slice of a layer has maps of its own, which end with the task.
        for place, curve in enumerate(curves[first : first + CURVES_PER_TASK], first):
            values = np.rint(STEP_NORM * _unit(_steps(curve) @ basis))
            steps[edges[place] : edges[place + 1]] = values.clip(-LARGEST_VALUE, LARGEST_VALUE)

    with blas_threads(1), ThreadPoolExecutor(thread_count(threads)) as pool:
        list(pool.map(fill, range(0, len(curves), CURVES_PER_TASK)))
    return Sketches.between(steps, edges)


def match_cosines(
    queries: Sketches,
    targets: Sketches,
    threads: int | None = None,
    device: str = "cpu",
    components: int = COMPONENTS,
) -> NDArray[np.float64]:
    """The cosine of the best order-keeping match of each query with each target, (queries, targets)."""
    sides = queries.steps, queries.spans, targets.steps, targets.spans
    return run_on(
        device,
        Work("sketches", queries, targets),
        lambda chosen: open_engine(chosen, threads).sketch_cosines(*sides, components),
    )

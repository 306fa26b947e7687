"""How much of a per-residue label a linear readout of the top components recovers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..statistics.bootstrap import Bootstrap
from ..statistics.folds import FOLDS, Folds, RowBlock

BOOTSTRAPS = 1000
FEWEST_CLUSTERS_TO_RECOVER = FOLDS
"""With fewer clusters than this there are no intervals, and so nothing is recovered."""
_EXACT_FIT = 1e-6
"""An unexplained share this small is rounding."""

Interval = tuple[float, float]


@dataclass(frozen=True, repr=False)
class Feature:
    """The recoverability of one label. Intervals are 95%, from bootstraps of whole clusters.

    Attributes:
        name: The label's name.
        dimension: The number of top components that the readout uses.
        clusters, residues: How many carry the label.
        r2_in: The readout's R² on the rows that it was fitted to.
        r2_cv: Its R² on held-out clusters.
        aspect: The label's own aspect ratio g, from the gap between the two.
        rho: The R² that unlimited data would give at this dimension.
        overlap: The share of rho that these clusters give.
    """

    name: str
    dimension: int
    clusters: int
    residues: int
    r2_in: float
    r2_cv: float
    r2_cv_interval: Interval
    aspect: float
    rho: float
    rho_interval: Interval
    overlap: float
    overlap_interval: Interval

    @property
    def beta(self) -> float:
        """The label's signal-to-noise ratio, rho / (1 - rho)."""
        return np.inf if self.rho == 1 else self.rho / (1 - self.rho)

    @property
    def predicted_r2(self) -> float:
        """The R² on new clusters of the fitted readout, once that is multiplied by `overlap`."""
        return self.rho * self.overlap

    @property
    def recovered(self) -> bool:
        return self.r2_cv_interval[0] > 0

    @property
    def status(self) -> str:
        """Either "recovered" or "undetermined": no amount of data shows that a feature is absent."""
        return "recovered" if self.recovered else "undetermined"

    def __repr__(self) -> str:
        return (
            f"Feature({self.name!r}, {self.status}, rho={self.rho:.3f}, overlap={self.overlap:.3f}, "
            f"r2_cv={self.r2_cv:.3f}, dimension={self.dimension}, {self.clusters} clusters)"
        )


def readout_overlap(rho: ArrayLike, aspect: ArrayLike) -> NDArray[np.float64]:
    """beta / (beta + g/(1-g)) for beta = rho/(1-rho), written so that rho may be 0 or 1."""
    signal = np.multiply(rho, np.subtract(1, aspect))
    return signal / np.where(signal == 0, 1, signal + np.multiply(aspect, np.subtract(1, rho)))


def _estimates(in_sample: np.ndarray, held_out: np.ndarray, folds: int) -> np.ndarray:
    """R²_cv, g, rho and the overlap, stacked, from the shares of variance that are left unexplained."""
    ratio = np.minimum(1, np.maximum(in_sample, _EXACT_FIT) / np.maximum(held_out, _EXACT_FIT))
    # A fold trains on fewer clusters, which raises its aspect ratio by this factor.
    factor = folds / (folds - 1)
    aspect = 2 * (1 - ratio) / (1 + factor + np.sqrt((factor - 1) ** 2 + 4 * factor * ratio))
    rho = np.maximum(0, 1 - in_sample / (1 - aspect))
    return np.stack([1 - held_out, aspect, rho, readout_overlap(rho, aspect)])


def _squared_errors(folds: Folds, labels: list[Sequence[np.ndarray]], dimensions: list[int]) -> np.ndarray:
    """Weighted squared errors of the label's mean, the in-sample readout and the held-out readout.

    Returns (clusters, 3, labels, dimensions).
    """
    means, covariances = folds.covariances(lambda block: block.gather(*labels))
    used = np.arange(folds.sample.width)[:, None] < np.array(dimensions)

    def readout(fit: int) -> tuple[np.ndarray, np.ndarray]:
        # The components are uncorrelated, so the readout from the top d is the first d terms of one sum.
        terms = covariances[fit][:, :, None] * used[:, None, :]
        slopes = folds.bases[fit] @ terms.reshape(len(terms), -1)
        return slopes, np.repeat(means[fit], len(dimensions)) - folds.centres[fit] @ slopes

    errors = np.zeros((folds.sample.clusters, 3, len(labels), len(dimensions)))
    whole = readout(-1)

    def add_errors(fold: int, blocks: Iterator[RowBlock]) -> None:
        slopes, intercepts = (np.hstack(pair) for pair in zip(whole, readout(fold), strict=True))
        for block in blocks:
            predictions = (block.rows @ slopes + intercepts).reshape(-1, 2, *errors.shape[2:])
            truth = block.gather(*labels)[:, None, :, None]
            block.add_by_cluster(errors[:, :1], (truth - means[-1][:, None]) ** 2)
            block.add_by_cluster(errors[:, 1:], (truth - predictions) ** 2)

    folds.map(add_errors)
    # What varies by no more than the rounding of its mean is constant.
    variances = errors[:, 0, :, 0].sum(axis=0) / folds.sample.cluster_weights.sum()
    errors[:, :, variances <= (1e-12 * means[-1]) ** 2] = 0
    return errors


def measure_features(
    folds: Folds, labels: Mapping[str, Sequence[np.ndarray]], dimensions: Iterable[int]
) -> list[Feature]:
    """A Feature for each label and dimension. Every row of the folds' sample must have every label."""
    sample, dimensions = folds.sample, list(dimensions)
    errors = _squared_errors(folds, list(labels.values()), dimensions)

    def estimates(sums: np.ndarray) -> np.ndarray:
        variance, in_sample, held_out = np.moveaxis(sums, -3, 0)
        variance = np.where(variance > 0, variance, np.nan)
        return _estimates(in_sample / variance, held_out / variance, folds.count)

    bootstrap = Bootstrap.draw(np.arange(sample.clusters), BOOTSTRAPS, folds.seed)
    intervals = bootstrap.interval(estimates(bootstrap.sums(errors)).swapaxes(0, 1))
    points, ends = intervals[0], intervals[1:]
    if sample.clusters < FEWEST_CLUSTERS_TO_RECOVER:
        ends[:] = np.nan
    # With as many components as training rows any label is fitted exactly, and the gap says nothing.
    saturated = np.array(dimensions) + 1 >= sample.residues * (folds.count - 1) / folds.count
    points[1:, :, saturated] = ends[:, 1:, :, saturated] = np.nan

    features = []
    for label, name in enumerate(labels):
        for place, dimension in enumerate(dimensions):
            r2_cv, aspect, rho, overlap = points[:, label, place].tolist()
            r2_ends, _, rho_ends, overlap_ends = map(tuple, ends[:, :, label, place].T.tolist())
            variance, in_sample, _ = errors[:, :, label, place].sum(axis=0).tolist()
            features.append(
                Feature(
                    name=name,
                    dimension=dimension,
                    clusters=sample.clusters,
                    residues=sample.residues,
                    r2_in=1 - in_sample / variance if variance else np.nan,
                    r2_cv=r2_cv,
                    r2_cv_interval=r2_ends,
                    aspect=aspect,
                    rho=rho,
                    rho_interval=rho_ends,
                    overlap=overlap,
                    overlap_interval=overlap_ends,
                )
            )
    return features

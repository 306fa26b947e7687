"""How well the top components tell the twenty residue types apart, as a cross-entropy in nats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from ..io.protein import AMINO_ACIDS
from ..spectral.scatter import ROUNDING
from ..statistics.folds import Folds, RowBlock

SHARPNESS = np.array([0, 0.25, 0.5, 0.65, 0.8, 1])
"""Factors on the decoder's evidence. Without one, it is overconfident on few clusters."""


@dataclass(frozen=True)
class CrossEntropy:
    """All in nats per residue.

    Attributes:
        dimension: The number of top components used.
        entropy: That of the composition, which a decoder reaches with no embedding at all.
        estimate: The entropy less the information in the components, were their noise Gaussian and the same
            for all types. It is neither a floor nor a ceiling, and is optimistic with few clusters.
        held_out: What a linear decoder reaches on clusters that it was not fitted to.
    """

    dimension: int
    entropy: float
    estimate: float
    held_out: float


def _discriminants(shares: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The types' mean scores, and the axes of their covariance with the variance left within types on each.

    Returns (dimension, types), (dimension, axes) and (axes,). The total covariance is the identity.
    """
    means = covariances / np.where(shares > ROUNDING**2, shares, np.inf)
    axes, between, _ = np.linalg.svd(means * np.sqrt(np.maximum(shares, 0)), full_matrices=False)
    return means, axes, np.maximum(1 - between**2, ROUNDING)


def measure_cross_entropy(folds: Folds, types: Sequence[np.ndarray], dimension: int) -> CrossEntropy:
    """`types` gives each residue's place in AMINO_ACIDS. Every row of the folds' sample must have one."""
    sample = folds.sample
    shares, covariances = folds.covariances(lambda block: block.gather(types) == np.arange(len(AMINO_ACIDS)))
    total_weight = sample.cluster_weights.sum()

    def fold_losses(fold: int, blocks: Iterator[RowBlock]) -> np.ndarray:
        means, axes, within = _discriminants(shares[fold], covariances[fold, :dimension])
        directions = axes @ (axes.T @ means / within[:, None])
        slopes = folds.bases[fold][:, :dimension] @ directions
        intercepts = -folds.centres[fold] @ slopes - (means * directions).sum(axis=0) / 2
        # One more residue of each type, so that a type that the training clusters lack is not impossible.
        log_prior = np.log((shares[fold] * total_weight + 1) / (total_weight + len(AMINO_ACIDS)))
        losses = np.zeros(len(SHARPNESS))
        for block in blocks:
            evidence = (block.rows @ slopes + intercepts).T
            logits = SHARPNESS[:, None, None] * evidence + log_prior[:, None]
            logits -= logits.max(axis=1, keepdims=True)
            true = logits[:, block.gather(types)[:, 0], np.arange(len(block.rows))]
            losses += (np.log(np.exp(logits).sum(axis=1)) - true) @ block.weights
        return losses

    losses = np.array(folds.map(fold_losses))
    # Each fold takes the sharpness that is best on the others.
    chosen = (losses.sum(axis=0) - losses).argmin(axis=1)
    held_out = losses[np.arange(folds.count), chosen].sum() / total_weight

    entropy = float(entr(shares[-1]).sum())
    within = _discriminants(shares[-1], covariances[-1, :dimension])[2]
    estimate = max(0.0, entropy + float(np.log(within).sum()) / 2)
    return CrossEntropy(dimension, entropy, estimate, float(held_out))

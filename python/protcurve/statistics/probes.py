"""Linear readouts of a layer, fitted in closed form and scored on clusters that the fit never saw.

A probe's result is a tally, (2, clusters, parts): what each held-out cluster gained, and what it could have
gained. The score is the ratio of their sums, averaged over the parts, so a resample needs no refit. The parts
are the classes, where there are any. A cluster counts as much as one of its proteins.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.special import softmax

from ..geometry.curves import as_array
from ..runtime.arrays import Floats
from ..runtime.backend import Engine
from ..spectral.sample import Sample
from .bootstrap import Bootstrap, quotient
from .folds import Folds, RowBlock
from .targets import CONTACT_SEPARATION, LONGEST_MAP, PRECISION, Target, far_pairs

FOLDS = 5
BAND_ROWS = 64
PENALTIES = np.logspace(-4, 4, 33)
"""The ridge penalties to choose from, in units of the variance of one standardised channel."""
LEAST_FREEDOM = 2
"""With fewer degrees of freedom a readout would hardly vary, and its interval would be falsely narrow."""
PROTEIN_WIDENING, RESIDUE_WIDENING = 1.5, 1.2
"""A resample keeps the readouts, which another set would change too. The first is Nadeau and Bengio's (2003)
allowance for that with five folds. Residues are far more rows. benchmarks.validate_probes checks both."""


def mean_rows(curves: Sequence[Any]) -> Floats:
    return np.array([as_array(curve).mean(axis=0, dtype=np.float64) for curve in curves])


def probe(
    engine: Engine,
    curves: Sequence[Any],
    means: Floats,
    targets: Mapping[str, Target],
    seed: int,
    threads: int,
) -> dict[str, Floats]:
    """The tally of each target. The folds depend on the target and the seed only, so layers are paired."""
    alike: dict[tuple[bool, bytes, bytes], list[str]] = {}
    for name, target in targets.items():
        coverage = np.packbits(np.concatenate(target.known)).tobytes()
        alike.setdefault((target.per_protein, coverage, target.clusters.tobytes()), []).append(name)
    tallies: dict[str, Floats] = {}
    for names in alike.values():
        first = targets[names[0]]
        sample = _sample(list(means[:, None]) if first.per_protein else curves, means.shape[1], first)
        leading = min(sample.residues, max(targets[name].components or sample.width for name in names))
        folds = Folds(engine, sample, seed, threads, FOLDS, leading)
        tallies |= {n: _contacts(folds, targets[n], means) for n in names if targets[n].measure == PRECISION}
        if labels := [name for name in names if name not in tallies]:
            tallies |= zip(labels, _regressions(folds, [targets[name] for name in labels]), strict=True)
    return tallies


def resampled_scores(tallies: Floats, target: Target, resamples: int, seed: int) -> tuple[Bootstrap, Floats]:
    """The score of each of some tallies of one target, as (1 + resamples, tallies), all resampled alike."""
    bootstrap = Bootstrap.draw(np.arange(tallies.shape[2]), resamples, seed)
    parts = bootstrap.ratios(*tallies.transpose(1, 2, 0, 3))
    scores = quotient(np.nansum(parts, axis=-1), np.count_nonzero(~np.isnan(parts), axis=-1))
    widening = PROTEIN_WIDENING if target.per_protein else RESIDUE_WIDENING
    return bootstrap, scores[0] + widening * (scores - scores[0])


def _sample(curves: Sequence[Any], width: int, target: Target) -> Sample:
    groups: dict[int, list[int]] = {}
    for index in target.members.tolist():
        groups.setdefault(target.clusters[index], []).append(index)
    return Sample(curves, width, list(groups.values()), target.known, np.array([*map(len, target.known)]))


def _regressions(folds: Folds, targets: Sequence[Target]) -> list[Floats]:
    """Ridge regression of each target's numbers, or of a 0-or-1 column for each of its classes."""
    sample = folds.sample

    def answers(block: RowBlock) -> Floats:
        columns = []
        for target in targets:
            rows = np.concatenate([sample.chosen(index, target.answers[index]) for index in block.curves])
            columns.append(rows[:, None] == np.arange(len(target.classes)) if target.classes else rows)
        return np.hstack(columns, dtype=np.float64)

    edges = np.cumsum([0, *(len(target.classes) or target.answers[0].shape[1] for target in targets)])
    spans = [slice(*pair) for pair in pairwise(edges)]
    moments, covariances = folds.covariances(lambda block: np.hstack([rows := answers(block), rows**2]))
    means, squares = np.split(moments, 2, axis=1)
    variances = squares - means**2

    def tally(fold: int, blocks: Iterator[RowBlock]) -> Floats:
        readouts = [
            _ridge(folds, fold, covariances[fold, : target.components, span], variances[fold, span].sum())
            for target, span in zip(targets, spans, strict=True)
        ]
        readout, mean = np.hstack(readouts), means[fold]
        sums = np.zeros((2, sample.clusters, edges[-1]))
        for block in blocks:
            truth, change = answers(block), block.rows @ readout - folds.centres[fold] @ readout
            possible = (truth - mean) ** 2
            gained = possible - (truth - mean - change) ** 2
            for target, span in zip(targets, spans, strict=True):
                if target.classes:
                    # The class whose odds rise most, so that rare ones count as common ones do.
                    rise = np.nan_to_num(quotient(change[:, span], np.sqrt(mean[span].clip(0))), nan=-np.inf)
                    possible[:, span] = truth[:, span]
                    gained[:, span] = truth[:, span] * _shares_of_highest(rise)
            block.add_by_cluster(sums[0], gained)
            block.add_by_cluster(sums[1], possible)
        return sums

    sums = np.sum(folds.map(tally), axis=0)
    return [
        sums[..., span] if target.classes else sums[..., span].sum(axis=-1, keepdims=True)
        for target, span in zip(targets, spans, strict=True)
    ]


def _shares_of_highest(values: Floats) -> Floats:
    highest = values == values.max(axis=1, keepdims=True)
    return highest / highest.sum(axis=1, keepdims=True)


def _ridge(folds: Folds, fold: int, covariances: Floats, variance: float) -> Floats:
    """A readout, (width, columns): the mean over the penalties, by their marginal likelihood in training.

    Picking one penalty instead would make a small sample's score jump from set to set.
    """
    spread = folds.variances[fold][: len(covariances)]
    kept = spread / (spread + PENALTIES[:, None])
    residual = np.maximum(variance - kept @ (covariances**2).sum(axis=1), 1e-12)
    evidence = (np.log1p(-kept).sum(axis=1) - (folds.weights[fold] - 1) * np.log(residual)) / 2
    freedom = kept.sum(axis=1)
    evidence[freedom < min(LEAST_FREEDOM, freedom[0] / 2)] = -np.inf
    return folds.bases[fold][:, : len(covariances)] @ ((softmax(evidence) @ kept)[:, None] * covariances)


def _contacts(folds: Folds, target: Target, means: Floats) -> Floats:
    """A pair scores z_i' W z_j, where W sums z_i z_j' over the training contacts, less what chance gives."""
    sample, width = folds.sample, folds.sample.width
    lengths = sample.lengths.clip(max=LONGEST_MAP)
    far = np.triu(np.ones([lengths[target.members].max()] * 2, dtype=bool), CONTACT_SEPARATION)
    scale = sample.rough_units[1]

    def centred(index: int, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Fill `rows` with a protein's rows less their mean, and a 1."""
        curve = as_array(sample.curves[index])[:LONGEST_MAP]
        differences = curve - means[index].astype(curve.dtype)
        np.multiply(differences, scale.astype(curve.dtype), out=rows[:, :-1])
        rows[:, -1] = 1
        return rows

    def products(_: int, proteins: list[tuple[int, int]]) -> np.ndarray:
        """`partners` has for each row the sum of the later ones, weighted by contact less chance."""
        edges = np.cumsum([0, *(lengths[index] for _, index in proteins)])
        rows, partners = np.empty((2, edges[-1], width + 1), dtype=np.float32)
        for (cluster, index), (start, end) in zip(proteins, pairwise(edges), strict=True):
            size, pairs, weight = end - start, target.answers[index], 1 / sample.cluster_sizes[cluster]
            excess = far[:size, :size] * np.float32(-weight * pairs.shape[1] / far_pairs(size))
            excess[tuple(pairs)] += weight
            own = centred(index, rows[start:end])
            for first in range(0, size, BAND_ROWS):  # Half of `excess` is zero.
                band = slice(first, first + BAND_ROWS)
                np.matmul(excess[band, first:], own[first:], out=partners[start:end][band])
        return rows.T @ partners

    by_fold = np.zeros((folds.count, width + 1, width + 1))
    for fold, part in folds.map_curves(products):
        by_fold[fold] += part
    bases, forms = [], []
    for fold, training in enumerate(by_fold.sum(axis=0) - by_fold):
        basis = block_diag(folds.bases[fold][:, : target.components] / scale[:, None], [1.0])
        form = basis.T @ training @ basis
        bases.append(basis.astype(np.float32))
        forms.append((form + form.T).astype(np.float32))

    def precisions(fold: int, proteins: list[tuple[int, int]]) -> list[tuple[int, float]]:
        found = []
        for cluster, index in proteins:
            z = centred(index, np.empty((size := lengths[index], width + 1), np.float32)) @ bases[fold]
            found.append(
                (cluster, _precision(z @ forms[fold] @ z.T, far[:size, :size], target.answers[index]))
            )
        return found

    clusters, values = zip(*(item for _, part in folds.map_curves(precisions) for item in part), strict=True)
    return np.array([np.bincount(clusters, values) / sample.cluster_sizes, np.ones(sample.clusters)])[
        ..., None
    ]


def _precision(pair_scores: np.ndarray, far: NDArray[np.bool_], contacts: np.ndarray) -> float:
    """The share of contacts among the best L / 2 far pairs. Pairs that tie for the last places share them."""
    ranked, touching = pair_scores[far], pair_scores[tuple(contacts)]
    picks = min(len(far) // 2, len(ranked))
    last = np.partition(ranked, -picks)[-picks]
    share = (picks - np.count_nonzero(ranked > last)) / np.count_nonzero(ranked == last)
    return (np.count_nonzero(touching > last) + share * np.count_nonzero(touching == last)) / picks

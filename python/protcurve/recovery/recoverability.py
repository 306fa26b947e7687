"""What labels can be read from a set of embeddings: the entry points for arrays."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, whole_number
from ..io.protein import Protein
from ..runtime.backend import Engine, picks_device
from ..runtime.machine import thread_count
from ..runtime.work import Work
from ..spectral.sample import Sample, make_sample
from ..spectral.scatter import spectral_engine
from ..spectral.spectrum import measure_spectrum
from ..statistics.folds import Folds
from .entropy import CrossEntropy, measure_cross_entropy
from .features import Feature, measure_features
from .labels import UNKNOWN, residue_types

FEWEST_CLUSTERS_TO_FIT = 3


class Readouts:
    """Fits labels to one sample. Labels that cover the same rows share their folds."""

    def __init__(self, engine: Engine, sample: Sample, seed: int, threads: int | None) -> None:
        self._sample = sample
        self._fit = partial(Folds, engine, seed=seed, threads=thread_count(threads))
        self._latest: tuple[bytes, Folds | None] | None = None

    def _coverage(self, known: list[np.ndarray]) -> bytes:
        chosen = [self._sample.chosen(index, mask) for index, mask in enumerate(known)]
        return np.packbits(np.concatenate(chosen)).tobytes()

    def _folds(self, known: list[np.ndarray]) -> Folds | None:
        coverage = self._coverage(known)
        if self._latest is None or self._latest[0] != coverage:
            labelled = self._sample.where(known)
            enough = labelled.clusters >= FEWEST_CLUSTERS_TO_FIT
            self._latest = coverage, self._fit(labelled) if enough else None
        return self._latest[1]

    def features(self, labels: Mapping[str, list[np.ndarray]], dimensions: Sequence[int]) -> list[Feature]:
        """A Feature for each label and dimension, but for labels that fewer than three clusters carry."""
        groups: dict[bytes, list[str]] = {}
        for name, values in labels.items():
            groups.setdefault(self._coverage(_finite(values)), []).append(name)
        features = []
        for names in groups.values():
            if folds := self._folds(_finite(labels[names[0]])):
                features += measure_features(folds, {name: labels[name] for name in names}, dimensions)
        return sorted(features, key=lambda feature: list(labels).index(feature.name))

    def cross_entropy(self, types: list[np.ndarray], dimension: int) -> CrossEntropy | None:
        folds = self._folds([row != UNKNOWN for row in types])
        return measure_cross_entropy(folds, types, dimension) if folds else None


def _finite(values: list[np.ndarray]) -> list[np.ndarray]:
    return [np.isfinite(row) for row in values]


def checked_labels(labels: Mapping[str, Iterable[ArrayLike]], sample: Sample) -> dict[str, list[np.ndarray]]:
    """The labels as float arrays that match the sample's curves."""
    if not isinstance(labels, Mapping):
        raise InputError("labels must map each label's name to a list of (points,) arrays, one per curve")
    checked = {}
    for name, values in labels.items():
        arrays = sample.per_row(f"the label {name!r}", values)
        if any(array.dtype.kind not in "fiub" or np.isinf(array).any() for array in arrays):
            raise InputError(f"the label {name!r} must hold finite numbers, with NaN where a row has none")
        checked[name] = [array.astype(np.float64, copy=False) for array in arrays]
    return checked


def _too_few(what: str) -> InputError:
    return InputError(f"too few clusters for {what}: it needs {FEWEST_CLUSTERS_TO_FIT} with labelled rows")


def _default_dimension(engine: Engine, sample: Sample, seed: int) -> int:
    return max(1, measure_spectrum(engine, sample, seed).retained)


@picks_device(lambda curves, **_: Work("covariance", curves))
def recoverability(
    curves: Iterable[Any],
    labels: Mapping[str, Iterable[ArrayLike]],
    clusters: Iterable[Hashable] | None = None,
    *,
    dimension: int | Iterable[int] | None = None,
    where: Iterable[ArrayLike] | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> list[Feature]:
    """Regress each label on the top components of the rows of `curves`, each (points, width).

    Returns a Feature for each label, in order; with several dimensions, one for each of those per label.

    Args:
        labels: For each name, a (points,) array per curve, NaN where a row has no label.
        dimension: How many top components to use. Default: those that `spectrum` retains.
        clusters, where, seed: As for `spectrum`.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> curves = [rng.normal(size=(20, 8)) for _ in range(50)]
        >>> labels = {"noisy": [curve[:, 0] + 2 * rng.normal(size=20) for curve in curves]}
        >>> (feature,) = pc.recoverability(curves, labels, dimension=8)
        >>> feature.status, round(feature.rho, 1)
        ('recovered', 0.2)
    """
    seed = whole_number("seed", seed, 0)
    sample = make_sample(curves, clusters).where(where)
    checked = checked_labels(labels, sample)
    asked = dimension if isinstance(dimension, Iterable) else [dimension] * (dimension is not None)
    dimensions = [whole_number("dimension", value, 1, sample.width) for value in asked]
    with spectral_engine(sample.width, device, threads) as engine:
        dimensions = dimensions or [_default_dimension(engine, sample, seed)]
        features = Readouts(engine, sample, seed, threads).features(checked, dimensions)
    if missing := checked.keys() - {feature.name for feature in features}:
        raise _too_few(f"the label {min(missing)!r}")
    return features


@picks_device(lambda curves, **_: Work("covariance", curves))
def cross_entropy(
    curves: Iterable[Any],
    sequences: Iterable[str | Protein],
    clusters: Iterable[Hashable] | None = None,
    *,
    dimension: int | None = None,
    where: Iterable[ArrayLike] | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> CrossEntropy:
    """The cross-entropy of residue identity given the top components: an estimate and a held-out value.

    `sequences` has a letter for each row of `curves`. The other arguments are those of `recoverability`.

    Examples:
        >>> proteins = pc.example("domains")
        >>> curves = pc.embed(proteins, "esm2_t6_8M_UR50D", layers=0)[0]
        >>> result = pc.cross_entropy(curves, proteins, dimension=19)
        >>> round(result.entropy, 1), round(result.held_out, 1)
        (2.9, 0.0)
    """
    seed = whole_number("seed", seed, 0)
    sample = make_sample(curves, clusters).where(where)
    letters = (item.sequence if isinstance(item, Protein) else item for item in sequences)
    types = sample.per_row("sequences", map(residue_types, letters))
    with spectral_engine(sample.width, device, threads) as engine:
        if dimension is None:
            dimension = _default_dimension(engine, sample, seed)
        dimension = whole_number("dimension", dimension, 1, sample.width)
        result = Readouts(engine, sample, seed, threads).cross_entropy(types, dimension)
    if result is None:
        raise _too_few("a cross-entropy")
    return result

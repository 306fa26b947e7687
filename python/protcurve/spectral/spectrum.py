"""The spectrum of residue embeddings, set against what noise alone would give."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, whole_number
from ..runtime.backend import Engine, Work, picks_device
from . import formulas, resampling
from .covariance import signed_alike
from .sample import Sample, make_sample
from .scatter import Views, eigensolve, rank, spectral_engine, total_moments

SUPERCRITICAL, UNDETERMINED, SUBCRITICAL = "supercritical", "undetermined", "subcritical"


class ConstantRowsError(InputError):
    """Every row is the same, as in a masked layer 0."""


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """The principal components of standardised rows. Arrays have one entry per coordinate that varies.

    Attributes:
        eigenvalues: Falling; their mean is 1.
        vectors: (width, components), in standardised coordinates, with zeros at the constant ones.
        n_effective: The number of independent rows that the clusters are worth.
        gamma: The aspect ratio, coordinates over `n_effective`.
        noise: The noise variance, from matching the median eigenvalue to the Marchenko-Pastur law.
        upper_limit: The top eigenvalue of 39 sign-flip nulls. Above it a component is supercritical.
        lower_limit: At or below this a component is subcritical. Between the limits it is undetermined.
        overlap: Each component's squared cosine with the true one, measured from halvings of the clusters.
        subspace_overlap: The same for the top-k subspace, at index k - 1. Prefer it: neighbours mix.
        clusters, residues: How many there were.
    """

    eigenvalues: NDArray[np.float64]
    vectors: NDArray[np.float64]
    n_effective: float
    gamma: float
    noise: float
    upper_limit: float
    lower_limit: float
    overlap: NDArray[np.float64]
    subspace_overlap: NDArray[np.float64]
    clusters: int
    residues: int

    @property
    def edge(self) -> float:
        """The upper edge of the Marchenko-Pastur bulk, in the units of `eigenvalues`."""
        return self.noise * formulas.marchenko_pastur_edges(self.gamma)[1]

    @property
    def threshold(self) -> float:
        """The beta below which PCA cannot find a direction without labels."""
        return formulas.bbp_threshold(self.gamma)

    @property
    def beta(self) -> NDArray[np.float64]:
        """Each component's variance over the noise, in the spiked model; 0 inside the bulk."""
        return formulas.beta_from_eigenvalue(self.eigenvalues / self.noise, self.gamma)

    @property
    def model_overlap(self) -> NDArray[np.float64]:
        """What the spiked model says `overlap` should be. On real embeddings it is too high."""
        return formulas.spike_overlap(self.beta, self.gamma)

    @property
    def status(self) -> NDArray[np.str_]:
        """Each component's status: "supercritical", "undetermined" or "subcritical"."""
        above = [self.eigenvalues > self.upper_limit, self.eigenvalues > self.lower_limit]
        return np.select(above, [SUPERCRITICAL, UNDETERMINED], SUBCRITICAL)

    @property
    def supercritical(self) -> int:
        """The number of components above the upper limit."""
        return int(np.count_nonzero(self.eigenvalues > self.upper_limit))

    @property
    def retained(self) -> int:
        """The number of components that are supercritical or undetermined."""
        return int(np.count_nonzero(self.eigenvalues > self.lower_limit))

    def __repr__(self) -> str:
        return (
            f"Spectrum({len(self.eigenvalues)} components: {self.supercritical} supercritical, "
            f"{self.retained - self.supercritical} undetermined; n_effective={self.n_effective:,.0f} "
            f"from {self.clusters:,} clusters, gamma={self.gamma:.3g})"
        )


def measure_spectrum(engine: Engine, sample: Sample, seed: int) -> Spectrum:
    """Two passes over the rows: one to standardise them, and one for all the nulls and halvings."""
    if sample.clusters < 2:
        raise InputError(f"too few clusters for a spectrum: it needs 2 or more, and has {sample.clusters}")
    shift, scale = sample.rough_units
    rough = total_moments(engine, sample, (shift, scale))
    varying = rough.inverse_deviations > 0
    if not varying.any():
        raise ConstantRowsError("every row is the same, so there is no spectrum. Is this a masked layer 0?")
    standard = (shift + rough.mean / scale, scale * rough.inverse_deviations)

    shares = sample.cluster_weights / rough.weight
    weights = np.column_stack([np.ones_like(shares), shares, resampling.random_halves(len(shares), seed)])
    views = Views(
        engine, sample, standard, weights, resampling.NULLS, resampling.random_signs(seed, len(shift))
    )
    moments = iter(views)
    total, by_share = next(moments), next(moments)
    n_effective = resampling.effective_n(total, by_share, shares, views.cluster_norms())
    halves = islice(moments, resampling.HALVINGS)
    overlap, subspace_overlap = resampling.split_half_overlaps(engine, total, halves, varying)
    # The margin keeps rounding from deciding a tie, as when there is one coordinate and no sign matters.
    upper_limit = resampling.largest_eigenvalue(engine, (null.products for null in moments)) / total.weight
    upper_limit *= 1 + 1e-5

    [(eigenvalues, directions)] = eigensolve(engine, [resampling.only_varying(total.correlation, varying)])
    width = len(eigenvalues)
    gamma = width / n_effective
    bulk = eigenvalues[: min(int(n_effective), rank(eigenvalues))]
    noise = float(np.median(bulk)) / formulas.marchenko_pastur_median(gamma)
    lower_limit = noise * formulas.tracy_widom_lower_limit(n_effective, width)
    vectors = np.zeros((sample.width, width))
    vectors[varying] = signed_alike(directions)
    return Spectrum(
        eigenvalues=np.where(np.arange(width) < rank(eigenvalues), eigenvalues, 0),
        vectors=vectors,
        n_effective=n_effective,
        gamma=gamma,
        noise=noise,
        upper_limit=upper_limit,
        lower_limit=min(max(lower_limit, 0), upper_limit),
        overlap=overlap,
        subspace_overlap=subspace_overlap,
        clusters=sample.clusters,
        residues=sample.residues,
    )


@picks_device(lambda curves, **_: Work("covariance", curves))
def spectrum(
    curves: Iterable[Any],
    clusters: Iterable[Hashable] | None = None,
    *,
    where: Iterable[ArrayLike] | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Spectrum:
    """Find which principal components of the rows of `curves`, each (points, width), stand out from noise.

    Coordinates are centred and standardised, so their units do not matter. Memory does not grow with the
    number of rows.

    Args:
        clusters: One id per curve, as from `cluster_sequences`. None makes each curve its own cluster, which
            overstates the effective n if some are homologues.
        where: For each curve, a boolean (points,) array that chooses the rows to use, such as a context.
        seed: Seeds the nulls and the halvings.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> curves = [rng.normal(size=(20, 30)) + rng.normal(size=(20, 1)) for _ in range(50)]
        >>> result = pc.spectrum(curves)
        >>> result.supercritical, round(float(result.overlap[0]), 1)
        (1, 1.0)
    """
    seed = whole_number("seed", seed, 0)
    sample = make_sample(curves, clusters).where(where)
    with spectral_engine(sample.width, device, threads) as engine:
        return measure_spectrum(engine, sample, seed)

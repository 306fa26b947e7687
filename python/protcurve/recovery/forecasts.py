"""Forecasts from a pilot: the data that a feature needs, and the best use of a budget."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError, whole_number
from .features import Feature, readout_overlap

FEWEST_CLUSTERS_TO_FORECAST = 40
DEFAULT_TARGET = 0.9
SMALLEST_DIMENSION = 8


def pilot_dimensions(width: int) -> list[int]:
    """The numbers of components among which a budget is allocated: 8, 16, 32, ..., `width`."""
    return [
        *(2**power for power in range(width.bit_length()) if SMALLEST_DIMENSION <= 2**power < width),
        width,
    ]


def _check_target(target: float) -> None:
    if not 0 < target < 1:
        raise InputError(f"the target overlap must lie between 0 and 1, such as 0.9, not {target!r}")


def why_no_forecast(feature: Feature) -> str | None:
    """The reason that a pilot supports no forecast for `feature`, or None if it supports one."""
    if feature.clusters < FEWEST_CLUSTERS_TO_FORECAST:
        return f"too few clusters: {feature.clusters}, where a forecast needs {FEWEST_CLUSTERS_TO_FORECAST}"
    if not (feature.recovered and feature.rho > 0):
        return "undetermined in the pilot"
    return None


def clusters_needed(feature: Feature, target: float = DEFAULT_TARGET) -> int | None:
    """How many clusters in all give `feature` the overlap `target`, at the pilot's dimension.

    None if the feature is undetermined or the pilot has under 40 clusters.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> curves = [rng.normal(size=(20, 8)) for _ in range(50)]
        >>> labels = {"noisy": [curve[:, 0] + 2 * rng.normal(size=20) for curve in curves]}
        >>> (feature,) = pc.recoverability(curves, labels, dimension=8)
        >>> pc.clusters_needed(feature, 0.9) < 50 < pc.clusters_needed(feature, 0.99)
        True
    """
    _check_target(target)
    if why_no_forecast(feature):
        return None
    noise_to_signal = (1 - feature.rho) / feature.rho
    return max(
        1, math.ceil(feature.clusters * feature.aspect * (1 + noise_to_signal * target / (1 - target)))
    )


def samples_needed(beta: float, width: int, target: float = DEFAULT_TARGET) -> float:
    """The effective n at which PCA finds an unlabelled spike of strength `beta` with overlap `target`.

    Examples:
        >>> round(pc.samples_needed(beta=1, width=100, target=0.9))
        1900
    """
    _check_target(target)
    if not 0 < beta < math.inf:
        raise InputError(f"beta must be a positive number, not {beta!r}")
    return whole_number("width", width, 1) * (1 + target * beta) / (beta**2 * (1 - target))


def forecast_overlap(feature: Feature, clusters: int) -> float | None:
    """The overlap of `feature` with `clusters` clusters. None if that is too few to fit its readout."""
    aspect = feature.aspect * feature.clusters / clusters
    return float(readout_overlap(feature.rho, aspect)) if aspect < 1 else None


@dataclass(frozen=True)
class Pilot:
    """One encoder's features at several dimensions, and what that encoder costs in the budget's units."""

    encoder: str
    features: Sequence[Feature]
    cost_per_cluster: float = 1.0
    fixed_cost: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.cost_per_cluster < math.inf and 0 <= self.fixed_cost < math.inf):
            raise InputError(
                f"{self.encoder}: the cost per cluster must be above 0, and the fixed cost 0 or more"
            )


@dataclass(frozen=True)
class Allocation:
    """One way to spend a budget.

    Attributes:
        encoder, dimension, clusters: What to use, and how many clusters in all the budget buys with it.
        score: The sum of weight * rho * overlap over the features, that is, the weighted forecast R².
        overlaps: The forecast overlap of each feature that counts in the score.
    """

    encoder: str
    dimension: int
    clusters: int
    score: float
    overlaps: dict[str, float]


def _task_weights(weights: Mapping[str, float] | None, piloted: list[str]) -> Mapping[str, float]:
    if weights is None:
        return dict.fromkeys(piloted, 1.0)
    for name, weight in weights.items():
        if name not in piloted:
            raise InputError(f"no pilot has the feature {name!r}; they have {', '.join(piloted)}")
        if not 0 <= weight < math.inf:
            raise InputError(f"the weight of {name!r} must be 0 or more, not {weight!r}")
    if not any(weights.values()):
        raise InputError("at least one feature needs a weight above 0")
    return weights


def allocate(
    pilots: Iterable[Pilot], budget: float, weights: Mapping[str, float] | None = None
) -> list[Allocation]:
    """Rank each encoder and dimension by the score that `budget` buys with it, best first.

    A feature without a forecast adds nothing to a score. A choice is left out if it buys too few clusters
    to fit a readout, so the list may be empty.

    Args:
        weights: The task's weight on each feature; those not named count 0. Default: 1 for every feature.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> curves = [rng.normal(size=(20, 8)) for _ in range(50)]
        >>> labels = {"noisy": [curve[:, 0] + 2 * rng.normal(size=20) for curve in curves]}
        >>> features = pc.recoverability(curves, labels, dimension=8)
        >>> pilots = [pc.Pilot("dear", features, cost_per_cluster=4), pc.Pilot("cheap", features)]
        >>> [(choice.encoder, choice.clusters) for choice in pc.allocate(pilots, budget=400)]
        [('cheap', 400), ('dear', 100)]
    """
    if not 0 < budget < math.inf:
        raise InputError(f"the budget must be a positive number, not {budget!r}")
    pilots = list(pilots)
    weights = _task_weights(weights, list(dict.fromkeys(f.name for pilot in pilots for f in pilot.features)))
    choices = []
    for pilot in pilots:
        # The margin keeps a budget of 0.3 at a cost of 0.1 from buying 2.
        clusters = math.floor((budget - pilot.fixed_cost) / pilot.cost_per_cluster * (1 + 1e-12))
        if clusters < 1:
            continue
        usable = [f for f in pilot.features if weights.get(f.name) and not why_no_forecast(f)]
        for dimension in sorted({feature.dimension for feature in usable}):
            features = [feature for feature in usable if feature.dimension == dimension]
            overlaps = {
                f.name: value for f in features if (value := forecast_overlap(f, clusters)) is not None
            }
            if len(overlaps) == len(features):
                score = sum(weights[f.name] * f.rho * overlaps[f.name] for f in features)
                choices.append(Allocation(pilot.encoder, dimension, clusters, score, overlaps))
    return sorted(choices, key=lambda choice: -choice.score)

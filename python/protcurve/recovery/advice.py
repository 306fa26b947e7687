"""One plain sentence for each feature. `recover` and `plan` both say it, so they agree."""

from collections.abc import Iterable

from .features import FEWEST_CLUSTERS_TO_RECOVER, Feature
from .forecasts import DEFAULT_TARGET, FEWEST_CLUSTERS_TO_FORECAST, clusters_needed

WEAK = 0.05
"""An R² below this, even with unlimited data, is not worth more data."""


def advice(feature: Feature, target: float = DEFAULT_TARGET, others: Iterable[Feature] = ()) -> str:
    """Enough data, more clusters or another encoder. `others` may hold the feature at other dimensions."""
    if feature.r2_cv != feature.r2_cv:
        return "undetermined, since it is the same for every residue; add proteins in which it varies."
    to_forecast = (
        f"add {FEWEST_CLUSTERS_TO_FORECAST - feature.clusters} more clusters, and run recover again."
    )
    if feature.clusters < FEWEST_CLUSTERS_TO_RECOVER:
        return f"undetermined, since only {feature.clusters} clusters carry it; {to_forecast}"
    low, high = feature.r2_cv_interval
    now = f"held-out R² {feature.r2_cv:.2f} ({low:.2f} to {high:.2f})"
    best = max(
        (o for o in others if o.name == feature.name and o.recovered), key=lambda o: o.r2_cv, default=None
    )
    # Not picked for a lead that is chance: its interval must lie above this one.
    better = best if best and best.r2_cv_interval[0] > high else None
    wider = f"; {better.dimension} components do better, with {better.r2_cv:.2f}" if better else ""
    if feature.clusters < FEWEST_CLUSTERS_TO_FORECAST:
        return f"{feature.status}, with {now}{wider}; for a forecast, {to_forecast}"
    if better and (not feature.recovered or feature.rho < WEAK <= better.rho):
        return f"try --dimension {better.dimension}, which gives R² {better.r2_cv:.2f} against {now} here."
    if (feature.rho if feature.recovered else feature.rho_interval[1]) < WEAK:
        return (
            f"try another encoder or layer, since it is {feature.status} with {now}, and even unlimited data "
            f"would give under {WEAK}."
        )
    if (needed := clusters_needed(feature, target)) is None:
        return f"undetermined, with {now}; add another {feature.clusters:,} clusters, and run recover again."
    if needed <= feature.clusters:
        share = f"{feature.overlap:.0%} of the {feature.rho:.2f} that unlimited data would give"
        return f"enough data, with {now}: these clusters reach {share}{wider}."
    goal = target * feature.rho
    if best and best.dimension != feature.dimension and best.r2_cv >= goal:
        return (
            f"enough data for R² {goal:.2f}, since {best.dimension} components already give {best.r2_cv:.2f}."
        )
    return (
        f"about {needed - feature.clusters:,} more clusters would raise the {now} to {target:.0%} of the "
        f"{feature.rho:.2f} that unlimited data would give{wider}."
    )

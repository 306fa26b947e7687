"""What a recovery run found, in plain sentences."""

from .advice import advice
from .contexts import EVERY_RESIDUE
from .features import FEWEST_CLUSTERS_TO_RECOVER, Feature
from .forecasts import FEWEST_CLUSTERS_TO_FORECAST
from .sweep import Case, Recovery

SUBSPACE_SHOWN = 10


def place(case: Case) -> str:
    return f"layer {case.layer}, " + (
        "all residues" if case.context == EVERY_RESIDUE else f"{case.context} residues"
    )


def _sample(recovery: Recovery) -> str:
    case = recovery.headline
    count = case.spectrum.clusters
    made = f"{len(recovery.proteins):,} proteins form {recovery.cluster_count:,} clusters"
    made += f" ({recovery.clustering})"
    if count < recovery.cluster_count:
        made += f", {count:,} of them with {case.context} residues"
    if count < FEWEST_CLUSTERS_TO_RECOVER:
        return (
            f"There are too few clusters for an answer: {made}. It takes {FEWEST_CLUSTERS_TO_RECOVER} to "
            f"call a feature recovered and {FEWEST_CLUSTERS_TO_FORECAST} for a forecast. The figures only "
            "show what a run gives. Add unrelated proteins; more homologues do not help."
        )
    if count < FEWEST_CLUSTERS_TO_FORECAST:
        return f"The {made}: too few clusters for a forecast, which takes {FEWEST_CLUSTERS_TO_FORECAST}."
    return f"The {made}."


def _spectrum(case: Case) -> list[str]:
    spectrum = case.spectrum
    size = min(SUBSPACE_SHOWN, len(spectrum.eigenvalues))
    return [
        f"The {spectrum.residues:,} residues are worth {spectrum.n_effective:,.0f} independent "
        f"ones, so gamma is {spectrum.gamma:.3g}. Without labels, PCA cannot find a direction whose beta is "
        f"below {spectrum.threshold:.2g}.",
        f"Of {len(spectrum.eigenvalues)} components, {spectrum.supercritical} are supercritical and "
        f"{spectrum.retained - spectrum.supercritical} undetermined. The top {size} have a measured overlap "
        f"of {spectrum.subspace_overlap[size - 1]:.2f} with the true subspace; the spiked model gives "
        f"{spectrum.model_overlap[:size].mean():.2f}.",
    ]


def _elsewhere(recovery: Recovery, feature: Feature) -> str:
    """Where the feature does better, and where it is lost."""

    def same(cases: list[Case]) -> list[tuple[Case, Feature]]:
        return [(case, other) for case in cases for other in case.features if other.name == feature.name]

    headline, text = recovery.headline, ""
    best, strongest = max(same(recovery.select(context=headline.context)), key=lambda pair: pair[1].r2_cv)
    if strongest.recovered and strongest.r2_cv > feature.r2_cv_interval[1]:
        text += f" Layer {best.layer} does better, with {strongest.r2_cv:.2f}."
    weak = [case.context for case, other in same(recovery.select(headline.layer)) if not other.recovered]
    return text + f" It is undetermined in: {', '.join(weak)}." * bool(weak and feature.recovered)


def recovery_findings(recovery: Recovery) -> list[str]:
    """The sentences that open the report."""
    case = recovery.headline
    findings = [_sample(recovery)]
    if not recovery.masked:
        findings.append(
            "These embeddings are not masked, so each row has seen its own residue. Hydrophobicity, charge, "
            "volume and identity are then read off, and say nothing of what the context predicts."
        )
    if case.spectrum.clusters < FEWEST_CLUSTERS_TO_RECOVER:
        return findings
    findings[0] += (
        f" What follows is for {place(case)}. R² is the share of a feature's variation that a linear readout "
        "explains, on clusters that it has not seen."
    )
    findings += [
        f"{one.name}: {advice(one, others=case.pilot)}{_elsewhere(recovery, one)}" for one in case.features
    ]
    if identity := case.cross_entropy:
        findings.append(
            f"Residue identity: a linear decoder reaches {identity.held_out:.2f} nats on held-out clusters, "
            f"against {identity.entropy:.2f} from composition alone. "
            f"The spectral estimate is {identity.estimate:.2f}."
        )
    return findings + _spectrum(case)

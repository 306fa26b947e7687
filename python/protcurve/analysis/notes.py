"""What a study left out, and what limits its findings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..embedding.model import describe_layers
from ..io.labels import some
from ..io.protein import Protein
from ..runtime.pieces import Arrays
from ..statistics.bootstrap import FEWEST_CLUSTERS
from .cohort import ALL, Cohort
from .patterns import listed
from .probe_steps import Probes
from .result import MOST_CLASSES_SHOWN, SMALLEST_CLASS_SHOWN, Study
from .schedule import Schedule


def left_out(schedule: Schedule, measured: Mapping[str, Arrays]) -> list[dict[str, Any]]:
    """The curves that never move, for each layer that has any."""
    return [
        {"model": track.model, "control": track.control, "layer": layer, "ids": _ids(schedule.cohort, still)}
        for track in schedule.tracks
        for layer, key in track.shape.items()
        if isinstance(layer, int)
        and (still := _still(schedule, measured, key, track.filtration.get(layer))).any()
    ]


def _still(
    schedule: Schedule, measured: Mapping[str, Arrays], shape: str, filtration: str | None
) -> np.ndarray:
    # A start token can make a curve move for the shape statistics that does not for the filtration.
    still = ~measured[shape]["used"]
    return still | (schedule.cohort.structured & ~measured[filtration]["used"]) if filtration else still


def notes(study: Study, proteins: Sequence[Protein], cohort: Cohort, probes: Probes) -> list[str]:
    return [
        *_clusters(cohort),
        *_probes(probes),
        *_structures(proteins, cohort),
        *_curves(study),
        *(() if study.settings.probes_only else (*_classes(study, cohort), *_shapes(study))),
        *_intervals(study, cohort),
    ]


def _ids(cohort: Cohort, chosen: np.ndarray) -> list[str]:
    return [cohort.ids[index] for index in np.flatnonzero(chosen)]


def _clusters(cohort: Cohort) -> Iterator[str]:
    size, sizes = len(cohort.ids), np.bincount(cohort.clusters)
    if cohort.clustering is None:
        yield (
            "Every protein is taken as independent. If some are relatives, the probes' scores are too high "
            "and the intervals too narrow."
        )
    elif len(sizes) < size:
        clusters = f"{len(sizes):,} cluster{'s' * (len(sizes) > 1)}"
        yield (
            f"Relatives count once: the {size:,} proteins form {clusters} "
            f"({cohort.clustering}), the largest of {sizes.max():,}. --clusters none turns that off."
        )
    elif size > 1:
        yield f"The {size:,} proteins were checked for relatives, and no two share a cluster."


def _probes(probes: Probes) -> Iterator[str]:
    for name, reason in probes.refused.items():
        yield f"“{name}” was not probed: {reason}."
    for name, target in probes.targets.items():
        if name in probes.within_family:
            yield (
                f"The proteins that have “{name}” are all relatives, so single sequences were held out. "
                "Its scores hold for further members of this family only."
            )
        if target.left_out:
            rare = f"{len(target.left_out):,} ({some(target.left_out)})"
            yield f"The probe of “{name}” leaves out its rarest classes: {rare}."


def _structures(proteins: Sequence[Protein], cohort: Cohort) -> Iterator[str]:
    if not cohort.structured.any():
        yield ("The input has no 3D structures, so there are no structural probes and no filtration moments.")
    elif missing := _ids(cohort, ~cohort.structured):
        yield (
            f"{len(missing):,} of {len(proteins):,} proteins lack a usable 3D structure ({some(missing)}). "
            "They count in the layers' shape statistics, but in nothing that needs a structure."
        )
    if breaks := [count for protein in proteins if (count := protein.breaks)]:
        yield (
            f"Chain breaks: {sum(breaks):,}, in {len(breaks):,} of {cohort.structured.sum():,} structures. "
            "A curve crosses a break in one step, and separation counts observed residues."
        )


def _curves(study: Study) -> Iterator[str]:
    if study.settings.protocol == "published":
        if names := [study.short_name(name) for name, model in study.models.items() if model["start_token"]]:
            yield (
                f"The published protocol keeps the start token of {listed(names)} as the first point of each "
                "curve and drops the last residue, as the paper's code does, in the shape statistics only. "
                "That one point can decide the dimension."
            )
        if names := [study.short_name(n) for n, model in study.models.items() if not model["start_token"]]:
            yield (
                f"There is no start token in {listed(names)}, so these curves hold residues only, and their "
                "dimensions do not compare with the paper's."
            )
    for name, model in study.models.items():
        subject = study.short_name(name)
        if windowed := model["windowed"]:
            yield (
                f"Longer than the {model['window']:,} residues that {subject} sees at once, and so embedded "
                f"in overlapping windows: {len(windowed):,} ({some(windowed)})."
            )
        if still := [entry for entry in study.left_out if entry["model"] == name and not entry["control"]]:
            ids = dict.fromkeys(one for entry in still for one in entry["ids"])
            layers = describe_layers([entry["layer"] for entry in still])
            yield (
                f"A curve that never moves has no shape. Left out for that reason, in {layers} of {subject}: "
                f"{len(ids):,} ({some(ids)})."
            )


def _classes(study: Study, cohort: Cohort) -> Iterator[str]:
    sizes = study.class_sizes
    if sizes and (unlabelled := len(cohort.ids) - sum(sizes.values())):
        yield f"Proteins without a class, which count only in the group “{ALL}”: {unlabelled:,}."
    if len(sizes) > 1 and (hidden := [name for name in sizes if name not in study.classes_shown]):
        yield (
            f"Figures compare up to {MOST_CLASSES_SHOWN} classes of {SMALLEST_CLASS_SHOWN} or more proteins. "
            f"Classes that are only in the tables: {len(hidden):,} ({some(hidden)})."
        )


def _shapes(study: Study) -> Iterator[str]:
    shape = study.tables["shape"]
    if unsettled := int((~shape["converged"]).sum()):
        yield (
            f"The Fréchet {study.settings.center} did not converge for {unsettled:,} of {len(shape):,} sets "
            "of curves; the column converged of the shape tables says which."
        )
    if "dimension_error" in shape and (error := shape["dimension_error"].max()) > 0:
        yield f"The dimensions of large groups are estimates, good to about {error:.1%}; see dimension_error."


def _intervals(study: Study, cohort: Cohort) -> Iterator[str]:
    if not study.settings.resamples:
        return
    clusters = {name: len(set(cohort.clusters[members])) for name, members in cohort.groups.items()}
    clustered = clusters[ALL] < len(cohort.ids)
    unit = "clusters" if clustered else "proteins"
    if clusters[ALL] < FEWEST_CLUSTERS:
        yield (
            f"An interval needs {FEWEST_CLUSTERS} {unit} and the set has {clusters[ALL]}, so there are "
            "none, and no difference is called clear."
        )
        return
    shown = [] if study.settings.probes_only else study.classes_shown
    if few := [name for name in shown if clusters[name] < FEWEST_CLUSTERS]:
        yield f"Classes of fewer than {FEWEST_CLUSTERS} {unit} have no intervals: {listed(map(repr, few))}."
    yield f"Brackets and bands are 95% intervals, from {study.settings.resamples:,} resamples of the {unit}."

"""Putting a plan's measurements together as a Study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..blas import blas_threads
from ..errors import InputError
from ..io.protein import Protein
from ..stopwatch import Stopwatch
from .cohort import ALL
from .findings import findings
from .notes import left_out, notes
from .plan import Plan
from .result import Study
from .steps import Measurement
from .tables import build_tables


def assemble(
    proteins: Sequence[Protein], plan: Plan, measured: Mapping[str, Measurement], watch: Stopwatch
) -> Study:
    sizes = {name: len(members) for name, members in plan.cohort.groups.items() if name != ALL}
    study = Study({}, plan.models, len(proteins), sizes, plan.settings, seconds=watch.seconds)
    if missing := plan.steps.keys() - measured.keys():
        return replace(study, steps_left=len(missing))
    for track in plan.tracks:
        layers = [key for layer, key in track.shape.items() if isinstance(layer, int)]
        if not track.control and not any(measured[key]["used"].any() for key in layers):
            raise InputError(f"{track.model}: no curve moves in any of these layers, so none has a shape")
    with watch.stage("tables"), blas_threads(1):
        study = replace(study, tables=build_tables(plan, measured), left_out=left_out(plan, measured))
        return replace(study, findings=findings(study), notes=notes(study, proteins, plan.cohort))

"""Refusing a study that cannot finish, before anything is embedded."""

import os
from collections.abc import Sequence

import numpy as np

from ..embedding.imported import Imported
from ..embedding.sources import find_model
from ..embedding.store import cache_folder
from ..errors import InputError, raise_problems
from ..geometry.sampling import Sampling
from ..geometry.shape.statistics import require_statistics_memory
from ..io.protein import Protein
from ..runtime.progress import silent
from .cohort import Cohort
from .filtration_step import FiltrationStep
from .probe_steps import Probes
from .schedule import Schedule
from .settings import Settings
from .shape_step import COMPONENTS, ShapeStep


def check_proteins(proteins: Sequence[Protein]) -> None:
    """A Protein that was made by hand may have any array as its coordinates."""
    problems = []
    for protein in (protein for protein in proteins if protein.coords is not None):
        length, coords = len(protein.sequence), np.asarray(protein.coords)
        if coords.shape != (length, 3):
            problems.append(f"{protein.id}: has {length} residues, but coordinates of shape {coords.shape}")
        elif not np.isfinite(coords).all():
            problems.append(f"{protein.id}: its coordinates hold NaN or infinity")
    raise_problems(problems)


def check_models(
    models: Sequence[object],
    proteins: Sequence[Protein],
    layers: Sequence[int] | None,
    settings: Settings,
    cache: str | os.PathLike[str] | None,
) -> None:
    """A mistake in the last model should not wait for the first to be embedded."""
    if not models:
        raise InputError("give at least one model")
    lengths = [len(protein.sequence) for protein in proteins]
    samples = Sampling(settings.degree, settings.samples).samples_for(max(lengths))
    for model in models:
        source = find_model(model, cache_folder(cache))
        if not settings.probes_only:
            require_statistics_memory(lengths, source.info.width, samples, COMPONENTS)
        source.info.check_layers(layers)
        if isinstance(source, Imported) and (settings.shuffled or settings.untrained):
            raise InputError(
                f"{source.info.name} holds finished embeddings: shuffled and untrained need a model"
            )


def check_settings(settings: Settings, device: str, threads: int | None) -> None:
    """The kernels know best which options they take, so let them try these on one tiny protein."""
    proteins = [Protein("trial", "AAA", np.eye(3))]
    trial = Schedule(proteins, Cohort.of(proteins, None), settings, Probes())
    for kind in (ShapeStep, FiltrationStep):
        trial.steps[trial.add(kind, trial.structures)].measure(
            device=device, threads=threads, progress=silent
        )

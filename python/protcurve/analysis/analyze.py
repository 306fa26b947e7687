"""The whole study in one call: embed, measure every layer, and write the report."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..embedding.embed import embed
from ..embedding.layer import Embeddings
from ..embedding.names import DEFAULT_MODEL
from ..embedding.sequences import Proteins, as_proteins
from ..errors import InputError
from ..io.clusters import Clusters
from ..io.protein import Protein
from ..io.reading import read
from ..report.folder import OutputFolder, describe_inputs
from ..runtime.blas import blas_threads
from ..runtime.executors import Scheduler, connect
from ..runtime.keywords import call_with
from ..runtime.machine import thread_count
from ..runtime.pieces import Arrays, run_steps
from ..runtime.progress import Progress, silent
from ..runtime.records import PathLike
from ..runtime.shards import Shard
from ..runtime.stopwatch import Stopwatch
from ..statistics.clustering import settle_clusters
from . import controls
from .checks import check_models, check_proteins, check_settings
from .cohort import ALL, Cohort
from .findings import findings
from .model_names import named_models
from .notes import left_out, notes
from .page import TABLE_FILES, study_page, table_files
from .probe_steps import Probes, ProbeStep
from .result import Study
from .schedule import Schedule
from .settings import Settings
from .tables import build_tables
from .verdict import NOTHING_TO_PROBE


def analyze(
    proteins: Proteins | PathLike | Iterable[os.PathLike[str]],
    model: object = DEFAULT_MODEL,
    *,
    output: PathLike | None = None,
    labels: PathLike | None = None,
    residue_labels: PathLike | None = None,
    clusters: Clusters | None = "auto",
    layers: int | Iterable[int] | None = None,
    protocol: str = Settings.protocol,
    center: str = Settings.center,
    degree: int = Settings.degree,
    samples: int | None = None,
    k_max: int = Settings.k_max,
    min_separation: int = Settings.min_separation,
    fractions: Iterable[float] = (),
    shuffled: bool = False,
    untrained: bool = False,
    ablations: bool = False,
    probes_only: bool = False,
    resamples: int = Settings.resamples,
    seed: int = Settings.seed,
    cache: PathLike | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    device: str = "auto",
    threads: int | None = None,
    shard: str | None = None,
    scheduler: Scheduler = None,
    progress: Progress = silent,
    watch: Stopwatch | None = None,
) -> Study:
    """Rank layers and models by held-out probes, and describe each layer's geometry, with controls.

    Args:
        proteins: What `embed` takes, or a file or folder for `read`. Their labels are probed.
        model: What `embed` takes. To compare several, a list, or a mapping from names to them. A path may be
            given a name, as "NAME=PATH".
        output: A folder for the tables, the figures and report.html. The same call again resumes there.
        labels: A label table, where `proteins` is a file or folder. Every column is probed.
        residue_labels: A table with the columns `id` and `position`, whose other columns are probed.
        clusters: A method of `cluster_sequences`, a cluster table, or one name per protein. Probes hold out,
            and intervals resample, whole clusters. None takes every protein as independent.
        layers: The layers to measure. Default: all.
        protocol, center, degree, samples: As in `shape_statistics`. "published" keeps the start token.
        k_max: The filtration's levels are k = 1 to this.
        min_separation: The filtration is measured at separation 1 and again at this.
        fractions: Further levels, as fractions of each protein's length.
        shuffled, untrained: Add these controls. Each costs another embedding and another sweep.
        ablations: Repeat the whole set's shape statistics with other spline degrees and numbers of samples.
        probes_only: Measure only what the verdict rests on, which takes a small part of the time.
        resamples: The size of the bootstrap. 0 gives no intervals.
        seed: Seeds the folds, the bootstrap, the noise, the shuffles and the untrained weights.
        cache, dtype, trust_remote_code: As in `embed`.
        shard: "I/N", to do part of the layers. The shard that finishes last writes the results.
        scheduler: A Dask address or client, whose workers embed and measure.
        watch: Holds the times of earlier stages, for run.json.

    Examples:
        >>> study = pc.analyze(pc.example("domains")[:30], "esm2_t6_8M_UR50D", layers=[0, 5])
        >>> study.best_layer(), study.probe_names
        (5, ['contacts', 'backbone', 'burial', 'class'])
    """
    given = dict(locals())
    settings = call_with(Settings, given, fractions=tuple(sorted(set(fractions))))
    watch, part = watch or Stopwatch(), Shard.parse(shard)
    if output is None and part.count > 1:
        raise InputError("shards need an output folder, in which their results meet")
    folder = None if output is None else OutputFolder(output, "analyze", TABLE_FILES)
    check_settings(settings, device if scheduler is None else "cpu", threads)
    with watch.stage("read"):
        items = _read(proteins, labels, progress)
    check_proteins(items)
    models = named_models(model)
    wanted = None if layers is None else list(layers) if isinstance(layers, Iterable) else [layers]
    with watch.stage("embed"):
        check_models([one for _, one in models], items, wanted, settings, cache)
    pieces, clustering = folder.pieces if folder else None, None
    if clusters is None or (isinstance(clusters, str) and clusters == "none"):
        clusters = None
    else:
        with watch.stage("cluster"):
            clusters, clustering = settle_clusters(items, clusters, pieces, threads, progress)
    cohort = Cohort.of(items, clusters, clustering)
    with watch.stage(ProbeStep.stage):
        schedule = Schedule(items, cohort, settings, Probes.of(items, cohort, residue_labels))
    if settings.probes_only and not schedule.probes.targets:
        reasons = (f" “{name}” cannot be probed: {why}." for name, why in schedule.probes.refused.items())
        raise InputError(NOTHING_TO_PROBE + "".join(reasons))
    with connect(scheduler) as client:
        given |= {"scheduler": client, "layers": wanted, "shard": None, "untrained": None}
        with watch.stage("embed"):
            for name, one in models:
                schedule.add_model(
                    _variants(items, partial(call_with, embed, given, model=one), settings), name
                )
        measured = call_with(run_steps, given, steps=schedule.steps, pieces=pieces, watch=watch, shard=part)
    study = _assemble(items, schedule, measured, watch, thread_count(threads))
    if folder and not study.steps_left:
        folder.write(
            study_page(study),
            table_files(study),
            models=[{"name": name, **details} for name, details in study.models.items()],
            options=asdict(settings) | {"dtype": dtype},
            inputs=_describe(items, schedule),
            seconds=study.seconds,
            progress=progress,
            machine={"device": device, "threads": threads},
            findings=list(map(str, study.findings)),
            notes=study.notes,
            left_out=study.left_out,
        )
    return study


def _read(given: Any, labels: PathLike | None, progress: Progress) -> list[Protein]:
    is_list = isinstance(given, list | tuple) and len(given) > 0
    if isinstance(given, str | os.PathLike) or (is_list and all(isinstance(item, Path) for item in given)):
        return read(given, labels, progress=progress)
    if labels is not None:
        raise InputError("labels is for a file or folder; for proteins in memory, give it to pc.read")
    return as_proteins(given)


def _variants(
    proteins: list[Protein], embedder: partial[Embeddings], settings: Settings
) -> dict[str, Embeddings]:
    """One model's embeddings, and those of the controls that were asked for."""
    variants = {controls.NO_CONTROL: embedder(proteins=proteins)}
    if settings.shuffled:
        variants[controls.SHUFFLED] = embedder(proteins=controls.shuffled(proteins, settings.seed))
    if settings.untrained:
        variants[controls.UNTRAINED] = embedder(proteins=proteins, untrained=settings.seed)
    return variants


def _assemble(
    proteins: list[Protein],
    schedule: Schedule,
    measured: Mapping[str, Arrays],
    watch: Stopwatch,
    threads: int,
) -> Study:
    sizes = {name: len(members) for name, members in schedule.cohort.groups.items() if name != ALL}
    study = Study({}, schedule.models, len(proteins), sizes, schedule.settings, seconds=watch.seconds)
    if missing := schedule.steps.keys() - measured.keys():
        return replace(study, steps_left=len(missing))
    for track in schedule.tracks:
        layers = [key for layer, key in track.shape.items() if isinstance(layer, int)]
        if layers and not track.control and not any(measured[key]["used"].any() for key in layers):
            raise InputError(f"{track.model}: no curve moves in any of these layers, so none has a shape")
    with watch.stage("tables"), blas_threads(1):
        study = replace(
            study, tables=build_tables(schedule, measured, threads), left_out=left_out(schedule, measured)
        )
        return replace(
            study, findings=findings(study), notes=notes(study, proteins, schedule.cohort, schedule.probes)
        )


def _describe(proteins: list[Protein], schedule: Schedule) -> dict[str, Any]:
    cohort = schedule.cohort
    return describe_inputs(proteins, cohort.key, schedule.probes.key) | {
        "structures": cohort.structured.sum(),
        "chain_breaks": sum(protein.breaks for protein in proteins),
        "clusters": len(set(cohort.clusters)),
        "clustering": cohort.clustering,
        "probes": list(schedule.probes.targets),
        "groups": {name: len(members) for name, members in cohort.groups.items()},
    }

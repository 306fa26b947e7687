"""The recovery method in one call: cluster, embed, measure every layer and context, and write the report."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..embedding.embed import embed, model_info
from ..embedding.layer import layer_origin
from ..embedding.names import DEFAULT_MODEL
from ..embedding.sequences import Proteins, as_proteins
from ..errors import InputError, whole_number
from ..io.clusters import Clusters
from ..io.protein import Protein
from ..io.residue_labels import read_residue_labels
from ..report.folder import OutputFolder, describe_inputs
from ..retrieval.chance import find_calibration
from ..retrieval.choice import search_layer
from ..runtime.keywords import call_with
from ..runtime.machine import thread_count
from ..runtime.progress import Progress, silent
from ..runtime.records import PathLike
from ..runtime.stopwatch import Stopwatch
from ..spectral.sample import make_sample
from ..spectral.scatter import spectral_engine
from ..statistics.clustering import METHODS, MOST_FOR_BUILTIN, settle_clusters
from .contexts import CONTEXTS, EVERY_RESIDUE, context_names
from .features import FEWEST_CLUSTERS_TO_RECOVER
from .independence import BY_ALIGNMENT, WITH_HITS, allowances, with_remote_homologues
from .labels import ROTAMER, residue_labels, residue_types
from .page import recovery_page
from .recoverability import FEWEST_CLUSTERS_TO_FIT, checked_labels
from .sweep import Design, Recovery, context_masks, measurable, sweep
from .tables import TABLE_FILES, recovery_tables

OwnLabels = PathLike | Mapping[str, Iterable[ArrayLike]]


def recover(
    proteins: Proteins,
    model: object = DEFAULT_MODEL,
    *,
    output: PathLike | None = None,
    layers: int | Iterable[int] | None = None,
    contexts: str | Iterable[str] | None = None,
    features: OwnLabels | None = None,
    clusters: Clusters = "auto",
    identity: float | None = None,
    coverage: float | None = None,
    masked: bool | None = None,
    dimension: int | None = None,
    seed: int = 0,
    cache: PathLike | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
    watch: Stopwatch | None = None,
) -> Recovery:
    """Find which biochemical features an encoder and a set of proteins can support, by layer and context.

    Args:
        proteins, model, cache, dtype, trust_remote_code: As in `embed`.
        output: A folder for the tables, the figures and report.html. The same call again resumes there.
        layers: Default: all.
        contexts: Names such as "all" or "buried-helix". Default: all twelve, where there are structures.
        features: Labels to measure beside the built-in ones: a table of them, or for each name a (residues,)
            array per protein, NaN where there is none.
        clusters: A method of `cluster_sequences`, a cluster table, or one name per protein. "auto" also
            joins what `search` finds significant, if the model has a calibration.
        identity, coverage: As in `cluster_sequences`.
        masked: Whether each residue is hidden from its own row. Default: yes, if the model can do that.
        dimension: How many top components the readouts use. Default: those that each spectrum retains.
        seed: Seeds the nulls, halvings, folds and bootstraps.
        watch: Holds the times of earlier stages, for run.json.

    Examples:
        >>> recovery = pc.recover(pc.example("domains")[:20], "esm2_t6_8M_UR50D", layers=6, contexts="all")
        >>> feature = recovery.headline.features[0]
        >>> feature.name, feature.status
        ('hydrophobicity', 'recovered')
    """
    given = dict(locals())
    watch, threads, seed = watch or Stopwatch(), thread_count(threads), whole_number("seed", seed, 0)
    folder = None if output is None else OutputFolder(output, "recover", TABLE_FILES)
    items = as_proteins(proteins)
    notes: list[str] = []
    names = _contexts(items, contexts, notes)
    labels = _labels(items, features, notes)
    with watch.stage("embed"):
        info = model_info(model, cache=cache)
    with spectral_engine(info.width, device, threads):
        pass  # It refuses a width that memory cannot hold, and a missing GPU, before anything is embedded.
    layers, pieces = info.check_layers(layers), folder.pieces if folder else None
    if dimension is not None:
        dimension = whole_number("dimension", dimension, 1, info.width)
    masked = info.can_mask if masked is None else masked

    with watch.stage("cluster"):
        numbers, clustering = settle_clusters(items, clusters, pieces, threads, progress, identity, coverage)
    _require_clusters(numbers, clustering)
    source = BY_ALIGNMENT if isinstance(clusters, str) and clusters in METHODS else None
    searched = layer_origin(info, search_layer(info.layers), dtype)
    is_default = source and (clusters, identity, coverage) == ("auto", None, None)
    if is_default and len(items) <= MOST_FOR_BUILTIN and find_calibration(searched):
        with watch.stage("cluster"):
            rows = call_with(embed, given, proteins=items, layers=[searched["layer"]], masked=False)
            numbers = with_remote_homologues(numbers, rows[searched["layer"]], threads)
        clustering, source = f"{clustering}, or by a significant hit", WITH_HITS
        _require_clusters(numbers, clustering)
    notes += allowances(numbers, source)
    with watch.stage("contexts"):
        masks = measurable(context_masks(items, names), numbers, contexts is not None, notes)
    if not masks:
        raise InputError(f"there are too few clusters for an answer. {notes[-1]}")
    with watch.stage("embed"):
        embeddings = call_with(embed, given, proteins=items, layers=layers, masked=masked)
    if embeddings.windowed:
        notes.append(f"{embeddings.windowed_note}.")
    recovery = Recovery(embeddings.model, embeddings.masked, items, numbers, clustering, notes=notes)
    types = [residue_types(protein.sequence) for protein in items]
    designs = {name: Design(numbers, chosen, types, labels) for name, chosen in masks.items()}
    where: dict[str, Any] = {"device": device, "threads": threads, "progress": progress}
    sweep(recovery, embeddings, designs, dimension, seed, pieces, watch, **where)
    measured = {feature.name for case in recovery.cases for feature in case.features}
    if rare := [name for name in labels if name not in measured]:
        notes.append(f"Labels left out, since too few clusters carry them: {', '.join(rare)}.")

    if folder:
        tables = recovery_tables(recovery)
        page = recovery_page(recovery, tables)
        folder.write(
            page,
            tables,
            models=[{"name": embeddings.model, "revision": embeddings.revision, "width": embeddings.width}],
            options={
                "layers": recovery.layers,
                "contexts": recovery.contexts,
                "features": list(labels),
                "clustering": clustering,
                "masked": recovery.masked,
                "dimension": dimension,
                "seed": seed,
                "dtype": dtype,
            },
            inputs=describe_inputs(items, *(design.key for design in designs.values()))
            | {"clusters": recovery.cluster_count},
            seconds=watch.seconds,
            progress=progress,
            machine={"device": device, "threads": threads},
            findings=page.findings,
            notes=notes,
        )
    return recovery


def _require_clusters(clusters: np.ndarray, clustering: str) -> None:
    if (count := clusters.max() + 1) < FEWEST_CLUSTERS_TO_FIT:
        raise InputError(
            f"there are too few clusters for an answer: the {len(clusters):,} protein(s) form {count} "
            f"({clustering}), and it takes {FEWEST_CLUSTERS_TO_RECOVER}. Add unrelated proteins"
        )


def _contexts(proteins: Sequence[Protein], asked: str | Iterable[str] | None, notes: list[str]) -> list[str]:
    bare = sum(protein.coords is None for protein in proteins)
    if asked is None and bare == len(proteins):
        notes.append("There are no structures, so there are no structural contexts.")
        return [EVERY_RESIDUE]
    names = context_names(CONTEXTS if asked is None else [asked] if isinstance(asked, str) else asked)
    if not names:
        raise InputError("contexts is empty: name at least one, or leave it out for all")
    if bare and (structural := [name for name in names if name != EVERY_RESIDUE]):
        if bare == len(proteins):
            raise InputError(
                f"the context {structural[0]!r} needs structures, and the input has only sequences"
            )
        notes.append(f"{bare:,} proteins have no structure, and so are in no structural context.")
    return names


def _labels(
    proteins: Sequence[Protein], own: OwnLabels | None, notes: list[str]
) -> dict[str, list[np.ndarray]]:
    labels = residue_labels(proteins)
    if ROTAMER not in labels:
        notes.append(f"No protein has side chains, so {ROTAMER} is left out.")
    if own is None:
        return labels
    if isinstance(own, str | os.PathLike):
        given = read_residue_labels(own, proteins)
    else:
        given = checked_labels(
            own, make_sample([np.zeros((len(protein.sequence), 1)) for protein in proteins])
        )
    return labels | {
        f"{name} (own)" if name in labels else str(name): values for name, values in given.items()
    }

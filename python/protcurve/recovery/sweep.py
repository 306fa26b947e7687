"""The recovery sweep: a spectrum, the features and a cross-entropy for each layer and context."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from ..embedding.layer import Embeddings, Layer
from ..errors import InputError
from ..io.protein import Protein
from ..runtime.backend import run_on
from ..runtime.digests import fingerprint
from ..runtime.pieces import Arrays, Pieces, run_steps, step_key
from ..runtime.progress import Progress
from ..runtime.records import as_json
from ..runtime.stopwatch import Stopwatch
from ..runtime.work import Work
from ..spectral.sample import make_sample
from ..spectral.scatter import spectral_engine
from ..spectral.spectrum import ConstantRowsError, Spectrum, measure_spectrum
from .contexts import EVERY_RESIDUE, structural_contexts
from .entropy import CrossEntropy
from .features import FEWEST_CLUSTERS_TO_RECOVER, Feature
from .forecasts import pilot_dimensions
from .recoverability import FEWEST_CLUSTERS_TO_FIT, Readouts

Masks = list[np.ndarray]


@dataclass(frozen=True)
class Case:
    """The results for one layer in one context.

    Attributes:
        spectrum: Without its vectors, which would outweigh everything else.
        features: One per label, read from the retained components or as many as were asked for.
        pilot: The features at each of the dimensions among which a plan chooses.
    """

    layer: int
    context: str
    spectrum: Spectrum
    features: list[Feature]
    pilot: list[Feature]
    cross_entropy: CrossEntropy | None


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """What `recover` found.

    Attributes:
        cases: One for each layer and context that could be measured.
        clusters: Each protein's cluster, (proteins,).
        clustering: How the clusters were made, in words.
        notes: What was left out, and why.
    """

    model: str
    masked: bool
    proteins: Sequence[Protein]
    clusters: np.ndarray
    clustering: str
    cases: list[Case] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def cluster_count(self) -> int:
        return int(self.clusters.max()) + 1

    @property
    def layers(self) -> list[int]:
        return list(dict.fromkeys(case.layer for case in self.cases))

    @property
    def contexts(self) -> list[str]:
        return list(dict.fromkeys(case.context for case in self.cases))

    @property
    def headline(self) -> Case:
        """The deepest layer in the first context: not picked by result, which would bias intervals."""
        return self.select(context=self.contexts[0])[-1]

    def select(self, layer: int | None = None, context: str | None = None) -> list[Case]:
        """The cases of one layer, of one context, or of both."""
        return [
            case for case in self.cases if layer in (None, case.layer) and context in (None, case.context)
        ]

    def __repr__(self) -> str:
        return (
            f"Recovery({self.model!r}, {len(self.proteins):,} proteins in {self.cluster_count:,} "
            f"clusters, layers {self.layers}, {len(self.contexts)} contexts)"
        )


def context_masks(proteins: Sequence[Protein], names: Sequence[str]) -> dict[str, Masks]:
    """The residues of each protein that are in each context. A sequence alone is only in "all"."""
    masks: dict[str, Masks] = {name: [] for name in names}
    structural = any(name != EVERY_RESIDUE for name in names)
    for protein in proteins:
        found = structural_contexts(protein.coords) if structural and protein.coords is not None else {}
        for name in names:
            masks[name].append(found.get(name, np.full(len(protein.sequence), name == EVERY_RESIDUE)))
    return masks


def clusters_in(masks: Masks, clusters: np.ndarray) -> int:
    return len(set(clusters[[mask.any() for mask in masks]]))


def measurable(
    contexts: Mapping[str, Masks], clusters: np.ndarray, asked: bool, notes: list[str]
) -> dict[str, Masks]:
    """The contexts with enough clusters. "all" and those asked for are kept even if too small to answer."""
    counts = {name: clusters_in(masks, clusters) for name, masks in contexts.items()}
    needed = {
        name: FEWEST_CLUSTERS_TO_FIT if asked or name == EVERY_RESIDUE else FEWEST_CLUSTERS_TO_RECOVER
        for name in counts
    }
    if small := [f"{name} ({count})" for name, count in counts.items() if count < needed[name]]:
        notes.append(f"Contexts left out for having too few clusters: {', '.join(small)}.")
    return {name: masks for name, masks in contexts.items() if counts[name] >= needed[name]}


@dataclass(frozen=True, eq=False)
class Design:
    """What is the same for every layer of one context. Lists have an array per protein."""

    clusters: np.ndarray
    masks: Masks
    types: list[np.ndarray]
    labels: Mapping[str, list[np.ndarray]]

    @cached_property
    def key(self) -> str:
        per_residue = map(np.concatenate, (self.masks, self.types, *self.labels.values()))
        return fingerprint([self.clusters, list(self.labels), *per_residue])


@dataclass(frozen=True, eq=False)
class CaseStep:
    """Measures the fields of a Case, as JSON under "case". That is null where the rows are all the same."""

    stage: ClassVar[str] = "spectra"
    cost: ClassVar[int] = 1

    curves: Layer
    design: Design
    dimension: int | None
    seed: int

    def measure(self, device: str, threads: int | None, progress: Progress) -> Arrays:
        try:
            fields = as_json(run_on(device, Work("covariance", self.curves), partial(self._fields, threads)))
        except ConstantRowsError:
            fields = None
        return {"case": np.frombuffer(json.dumps(fields).encode(), np.uint8)}

    def _fields(self, threads: int | None, device: str) -> dict[str, Any]:
        sample = make_sample(self.curves[:], self.design.clusters).where(self.design.masks)
        with spectral_engine(sample.width, device, threads) as engine:
            spectrum = measure_spectrum(engine, sample, self.seed)
            dimension = self.dimension or max(1, spectrum.retained)
            planned = {*pilot_dimensions(sample.width), *filter(None, [self.dimension])}
            readouts = Readouts(engine, sample, self.seed, threads)
            # First, since it covers the same rows as the first labels, and so can share their folds.
            cross_entropy = readouts.cross_entropy(self.design.types, dimension)
            features = readouts.features(self.design.labels, sorted({dimension, *planned}))
        return {
            "spectrum": vars(spectrum) | {"vectors": np.empty((sample.width, 0))},
            "features": [asdict(feature) for feature in features if feature.dimension == dimension],
            "pilot": [asdict(feature) for feature in features if feature.dimension in planned],
            "cross_entropy": cross_entropy and asdict(cross_entropy),
        }


def _case(layer: int, context: str, fields: dict[str, Any]) -> Case:
    def rebuilt(kind: type, values: dict[str, Any], listed: Any) -> Any:
        return kind(**{name: listed(v) if isinstance(v, list) else v for name, v in values.items()})

    features, pilot = (
        [rebuilt(Feature, one, tuple) for one in fields[name]] for name in ("features", "pilot")
    )
    entropy = fields["cross_entropy"] and CrossEntropy(**fields["cross_entropy"])
    return Case(layer, context, rebuilt(Spectrum, fields["spectrum"], np.array), features, pilot, entropy)


def sweep(
    recovery: Recovery,
    embeddings: Embeddings,
    designs: Mapping[str, Design],
    dimension: int | None,
    seed: int,
    pieces: Pieces | None,
    watch: Stopwatch,
    **where: Any,
) -> None:
    """Add a case to `recovery` for each layer and context. `where` holds the keywords of `run_steps`."""
    steps = {
        (layer, context): CaseStep(curves, design, dimension, seed)
        for layer, curves in embeddings.items()
        for context, design in designs.items()
    }
    keys = {place: step_key(step) for place, step in steps.items()}
    measured = run_steps({keys[place]: step for place, step in steps.items()}, pieces, watch, **where)
    for layer in embeddings:
        found = {context: json.loads(measured[keys[layer, context]]["case"].tobytes()) for context in designs}
        recovery.cases.extend(_case(layer, context, fields) for context, fields in found.items() if fields)
        if constant := [context for context, fields in found.items() if not fields]:
            within = "" if len(constant) == len(designs) else f" in {', '.join(constant)}"
            reason = "a masked residue has no embedding of its own yet, so " * (
                embeddings.masked and not layer
            )
            recovery.notes.append(f"Layer {layer} is skipped{within}: {reason}its rows are all the same.")
    if not recovery.cases:
        raise InputError(f"there is nothing to measure. {recovery.notes[-1]}")

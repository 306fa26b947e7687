"""Which steps a study needs: every layer of every model, the structures, and the controls."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..embedding.layer import Embeddings, Layer
from ..geometry.sampling import Sampling
from ..io.protein import Protein
from ..runtime.digests import fingerprint
from ..runtime.keywords import call_with
from ..runtime.pieces import Step, step_key
from .cohort import Cohort
from .controls import BARE_CHAIN, NO_CONTROL, NOISE, bare_chains, noise
from .filtration_step import FiltrationStep
from .probe_steps import GeometryStep, Probes, ProbeStep
from .settings import Settings
from .shape_step import ShapeStep
from .steps import Curves

STRUCTURE = "structure"
"""Stands for the layer in the rows of the 3D structures."""

ABLATION_DEGREES = (1, 2, 3)
ABLATION_SAMPLES = (500, 1000, 2000)

LayerName = int | str | None
"""A layer's number, STRUCTURE, or None for a control that has no layers."""


@dataclass(frozen=True)
class Track:
    """The steps of one model, or of one of its controls, by layer. Values are keys of `Schedule.steps`."""

    model: str
    control: str
    depth: int
    shape: dict[LayerName, str] = field(default_factory=dict)
    filtration: dict[LayerName, str] = field(default_factory=dict)
    probes: dict[LayerName, str] = field(default_factory=dict)
    geometry: dict[LayerName, str] = field(default_factory=dict)


class Schedule:
    """The steps by key, so that one that several models share is done once, and the tracks that name them."""

    def __init__(
        self, proteins: Sequence[Protein], cohort: Cohort, settings: Settings, probes: Probes
    ) -> None:
        self.cohort, self.settings, self.probes = cohort, settings, probes
        self.steps: dict[str, Step] = {}
        self.tracks: list[Track] = []
        self.models: dict[str, dict[str, Any]] = {}
        usable = zip(proteins, cohort.structured, strict=True)
        traces = [np.asarray(protein.coords, float) if has else None for protein, has in usable]
        self.structures = Curves(fingerprint(traces), traces.copy)

    def add(self, kind: type[Step], curves: Curves, **changes: Any) -> str:
        """Add a step, which takes the settings that it has fields for, and return its key."""
        shared = {
            "cohort": self.cohort,
            "structures": self.structures,
            "separations": self.settings.separations,
        }
        step = call_with(kind, vars(self.settings) | shared, curves=curves, **changes)
        self.steps.setdefault(key := step_key(step), step)
        return key

    def add_model(self, variants: Mapping[str, Embeddings], name: str | None) -> None:
        """Add one model, given its own embeddings under NO_CONTROL, and those of its controls."""
        own = variants[NO_CONTROL]
        stem = name or own.model
        names = (stem if copy == 1 else f"{stem} ({copy})" for copy in itertools.count(1))
        name = next(name for name in names if name not in self.models)
        self.models[name] = {
            **{fact: getattr(own, fact) for fact in ("revision", "depth", "width", "window", "windowed")},
            "source": own.model,
            "layers": list(own),
            "start_token": own.has_start_token,
        }
        tracks = {control: Track(name, control, own.depth) for control in variants}
        layers = {
            control: {layer: layer_curves(embeddings[layer]) for layer in embeddings}
            for control, embeddings in variants.items()
        }
        for control in variants if self.probes.targets else ():
            for layer, residues in layers[control].items():
                tracks[control].probes[layer] = self.add(ProbeStep, residues, probes=self.probes)
        if not self.settings.probes_only:
            self._add_geometry(variants, layers, tracks)
        self.tracks += tracks.values()

    def _add_geometry(
        self,
        variants: Mapping[str, Embeddings],
        layers: Mapping[str, Mapping[int, Curves]],
        tracks: dict[str, Track],
    ) -> None:
        """Add the steps that describe a model's layers, and the tracks of their own controls."""
        own, name, lengths = variants[NO_CONTROL], tracks[NO_CONTROL].model, self.cohort.lengths
        tracks |= {control: Track(name, control, own.depth) for control in (NOISE, BARE_CHAIN)}
        if self.cohort.structured.any():
            tracks[NO_CONTROL].shape[STRUCTURE] = self.add(ShapeStep, self.structures)
            chains = Curves(BARE_CHAIN, partial(bare_chains, lengths))
            tracks[BARE_CHAIN].filtration[None] = self.add(FiltrationStep, chains)
        for control, embeddings in variants.items():
            for layer, residues in layers[control].items():
                curves = residues
                if self.settings.protocol == "published" and embeddings.has_start_token:
                    curves = layer_curves(embeddings.with_start_token(layer))
                    curves = Curves(curves.key, partial(_as_published, curves))
                tracks[control].geometry[layer] = self.add(GeometryStep, residues)
                tracks[control].shape[layer] = self.add(ShapeStep, curves)
                if self.cohort.structured.any():
                    tracks[control].filtration[layer] = self.add(FiltrationStep, residues)
                for ablation, spline in self._ablations().items() if control == NO_CONTROL else ():
                    track = tracks.setdefault(ablation, Track(name, ablation, own.depth))
                    track.shape[layer] = self.add(ShapeStep, curves, by_class=False, **spline)
        gaussian = Curves(
            (NOISE, own.width), partial(noise, lengths, own.width, self.settings.seed), threaded=True
        )
        tracks[NOISE].shape[None] = self.add(ShapeStep, gaussian)

    def _ablations(self) -> dict[str, dict[str, int]]:
        chosen = self.settings
        if not chosen.ablations:
            return {}
        usual = Sampling(chosen.degree, chosen.samples).samples_for(int(self.cohort.lengths.max()))
        degrees = {f"degree {d}": {"degree": d} for d in ABLATION_DEGREES if d != chosen.degree}
        return degrees | {f"{s} samples": {"samples": s} for s in ABLATION_SAMPLES if s != usual}


def layer_curves(layer: Layer) -> Curves:
    """Each load makes a new view, so the schedule itself keeps no file mapped."""
    return Curves(layer.key, partial(layer.take, range(len(layer))))


def _as_published(with_start_token: Curves) -> list[Any]:
    """The released code takes as many rows as there are residues, from the start token on."""
    return [curve[:-1] for curve in with_start_token.load()]

"""The page on probes. It needs none of the shape sweeps, so it can be made alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import protcurve as pc
from protcurve.analysis.controls import bare_chains
from protcurve.analysis.patterns import estimate
from protcurve.io.clusters import cluster_numbers
from protcurve.report.style import GREY, Plot, series_style
from protcurve.runtime.machine import thread_count
from protcurve.statistics.probes import resampled_scores
from protcurve.statistics.targets import CONTACTS, STRUCTURAL, Target

from ..probing import RESAMPLES, intervals, tallies_of, targets_of
from .evidence import LATE_DEPTH, Evidence
from .runs import MODELS, PER_CLASS_FOR_150M, sample_by_class, superfamilies

K_MAX = 19
LAYERS_PER_LINE = 16


def _ranked_neighbours(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0, dtype=np.float64)
    apart = (centred**2).sum(axis=1) - 2 * centred @ centred.T
    np.fill_diagonal(apart, np.inf)
    return np.argsort(apart, axis=1, kind="stable")[:, :K_MAX]


def beyond_separation(structures: Sequence[np.ndarray], curves: Sequence[np.ndarray]) -> float:
    """The shared edges of two neighbour graphs, less those expected at the same separations |i - j|.

    It is over the most that could be shared, so 1 is the same graph, and is averaged over k = 1 to K_MAX.
    """
    shared, expected, edges = np.zeros((3, K_MAX))
    for structure, curve in zip(structures, curves, strict=True):
        if (length := len(curve)) <= K_MAX:
            continue
        graphs = np.array([_ranked_neighbours(structure), _ranked_neighbours(curve)])
        _, first, second = np.nonzero(graphs[0][:, :, None] == graphs[1][:, None, :])
        shared += np.bincount(np.maximum(first, second), minlength=K_MAX).cumsum()
        cells = np.abs(graphs - np.arange(length)[:, None]) + length * np.arange(K_MAX)
        counts = [
            np.bincount(c.ravel(), minlength=K_MAX * length).reshape(K_MAX, -1).cumsum(0) for c in cells
        ]
        expected += (counts[0] * counts[1]) @ (0.5 / (length - np.arange(length)))
        edges += length * np.arange(1, K_MAX + 1)
    return float(np.mean((shared - expected) / (edges - expected)))


@dataclass(frozen=True)
class Readouts:
    """`layers` has, by model and layer, each probe's tally and the layer's `beyond_separation`."""

    targets: dict[str, Target]
    layers: dict[str, list[dict[str, np.ndarray]]]
    bare_chain: float
    sample_size: int

    def profile(self, model: str, probe: str = CONTACTS) -> pd.DataFrame:
        rows = intervals([layer[probe] for layer in self.layers[model]], self.targets[probe])
        return pd.DataFrame(rows, columns=["score", "score_low", "score_high"])

    def best(self) -> Evidence:
        rows = []
        for model, layers in self.layers.items():
            tallies, depth = np.array([layer[CONTACTS] for layer in layers]), len(layers) - 1
            scores = resampled_scores(tallies, self.targets[CONTACTS], RESAMPLES, 0)[1]
            best = scores[0].argmax()
            row = {"Model": model, "Best layer": f"{best} of {depth}"}
            row["Wins"] = f"{(scores[1:].argmax(axis=1) == best).mean():.0%}"
            for probe in STRUCTURAL:
                own = self.profile(model, probe)
                layer = own["score"].idxmax()
                row[probe.title()] = estimate(own.loc[layer], "score") + f" at {layer}" * (probe != CONTACTS)
            rows.append(row | {"Late, not last": LATE_DEPTH * depth <= best < depth})
            rows[-1]["Second to last"] = best == depth - 1
        return Evidence(pd.DataFrame(rows))

    def by_layer(self) -> Iterator[Evidence]:
        scores = pd.DataFrame({model: self.profile(model)["score"] for model in self.layers}).T
        for start in range(0, scores.shape[1], LAYERS_PER_LINE):
            part = scores.iloc[:, start : start + LAYERS_PER_LINE].dropna(how="all")
            cells = part.map(lambda score: "" if np.isnan(score) else f"{score:.2f}")
            yield Evidence(cells.rename_axis("Layer").reset_index())

    def excess(self) -> Evidence:
        rows = []
        for model, layers in self.layers.items():
            values = np.array([layer["beyond separation"] for layer in layers])
            lowest, highest = (f"{values[at]:.3f} at {at}" for at in (values.argmin(), values.argmax()))
            rows.append({"Model": model, "Lowest, at layer": lowest, "Highest, at layer": highest})
        return Evidence(pd.DataFrame(rows))

    @property
    def furthest_from_chain(self) -> float:
        values = [layer["beyond separation"] for layers in self.layers.values() for layer in layers]
        return float(np.abs(np.array(values) - self.bare_chain).max())

    def plot(self) -> Plot:
        return Plot("contacts", "", "", partial(_draw, readouts=self))


def _draw(axes: Axes, readouts: Readouts) -> None:
    for index, model in enumerate(readouts.layers):
        rows, style = readouts.profile(model), series_style(index)
        depths = rows.index / rows.index.max()
        axes.plot(depths, rows["score"], label=model, **style)
        axes.fill_between(
            depths, rows["score_low"], rows["score_high"], color=style["color"], alpha=0.16, lw=0
        )
    axes.axhline(readouts.targets[CONTACTS].chance, color=GREY, linestyle=":", label="chance")
    axes.set(xlabel="Relative depth (layer / last layer)", ylabel="Contact precision")


def run_readouts(corpus: Path, work: Path, threads: int | None) -> Readouts:
    proteins = pc.read(corpus, labels=corpus / "labels.tsv")
    ids = [protein.id for protein in proteins]
    targets = targets_of(proteins, cluster_numbers(superfamilies(corpus / "labels.tsv"), ids))
    sample = sample_by_class(proteins, PER_CLASS_FOR_150M)
    structures, places = [protein.coords for protein in sample], [ids.index(protein.id) for protein in sample]
    (work / "readouts").mkdir(parents=True, exist_ok=True)
    layers = {}
    for model, name in MODELS.items():
        files = [work / "readouts" / f"{model}-{layer}.npz" for layer in range(pc.model_info(name).depth + 1)]
        if missing := [layer for layer, file in enumerate(files) if not file.exists()]:
            for layer, curves in pc.embed(proteins, name, layers=missing, threads=threads).items():
                excess = {"beyond separation": beyond_separation(structures, curves.take(places))}
                np.savez(files[layer], **tallies_of(curves, targets, thread_count(threads)), **excess)
        layers[model] = [dict(np.load(file)) for file in files]
    chain = beyond_separation(structures, bare_chains(map(len, structures)))
    return Readouts(targets, layers, chain, len(sample))

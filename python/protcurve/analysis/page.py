"""Laying out a study's report, and naming its table files."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from ..report.page import Page, Section, Table
from ..report.style import Plot, is_empty
from .cohort import ALL
from .figures import filtration, probes, shape
from .findings import moment_findings, shape_findings
from .patterns import estimate
from .result import Study
from .tables import TABLES
from .verdict import verdict

TABLE_FILES = [f"{table}{kind}.tsv" for table in TABLES for kind in ("", "_controls")]
MOST_PROTEINS_LISTED = 200
LEADING_FIGURES = 5

SHAPE_INTRODUCTION = (
    "Each protein's residue embeddings, in order, form a curve. Curves are compared by shape alone, "
    "whatever their position, scale and rotation. "
    "These statistics describe a layer; they do not rank it."
)
FILTRATION_INTRODUCTION = (
    "Each residue is joined to its k nearest others, once in the 3D structure and once in a layer. "
    "The moment counts the edges that differ, over the number expected by chance: 0 is the same graph "
    "and 1 is random. Most neighbours in space are neighbours in the sequence, so the moment mainly measures "
    "how smoothly a layer changes along the chain. A damaged model can have the lowest: do not rank by it."
)
PROBE_INTRODUCTION = (
    "A probe is a simple linear readout of one layer. It is fitted on some of the proteins and scored on the "
    "others, with relatives kept on the same side. Layers are compared on the same proteins, so a lead can "
    "be clear where two bands overlap."
)
LAYER_0 = " Layer 0 sees only which amino acid a residue is, so the rise above it is what the model adds."


def table_files(study: Study) -> dict[str, pd.DataFrame]:
    """The tables that have rows, by file name."""
    frames = (rows for table in TABLES for rows in (study.own(table), study.controls(table)))
    return {name: rows for name, rows in zip(TABLE_FILES, frames, strict=True) if len(rows)}


def study_page(study: Study) -> Page:
    classes = f" in {len(study.class_sizes):,} classes" if len(study.class_sizes) > 1 else ""
    models = ", ".join(map(study.short_name, study.models))
    subtitle = f"{study.size:,} protein{'s' * (study.size > 1)}{classes} · {models}"
    sections, shown = [], 0
    for section in _sections(study):
        plots = [plot for plot in section.plots if not is_empty(plot)]
        shown += len(plots)
        if plots or section.tables:
            sections.append(replace(section, plots=plots, folded=section.folded or shown > LEADING_FIGURES))
    title = "Which model, and which layer, knows" if len(study.models) > 1 else "Which layer knows"
    title = f"{title} the most" if study.probe_names else "How each layer shapes these proteins"
    return Page(title, subtitle, verdict(study), study.notes, sections)


def _sections(study: Study) -> Iterator[Section]:
    """A figure holds every model or, if it cannot, the one in focus. So their number does not grow."""
    model, _ = study.focus
    owner = f" ({study.short_name(model)})" if len(study.models) > 1 else ""

    def in_focus(*makers: Callable[[Study, str], list[Plot]]) -> list[Plot]:
        return [replace(plot, title=plot.title + owner) for make in makers for plot in make(study, model)]

    def each_table(make: Callable[[Study, str], Table]) -> list[Table]:
        return [make(study, one) for one in study.models]

    structures = "fidelity" in study.tables
    if plots := probes.probe_plots(study):
        tables = each_table(_probe_table)
        introduction = PROBE_INTRODUCTION + LAYER_0 * (study.models[model]["layers"][:2] == [0, 1])
        yield Section("What each layer knows", [introduction], plots[:LEADING_FIGURES], tables)
        yield Section("Further labels", plots=plots[LEADING_FIGURES:])
    if study.settings.probes_only:
        return
    yield Section("Intrinsic dimension, and likeness of layers", plots=probes.geometry_plots(study))
    yield Section(
        "Shape statistics",
        [f"{SHAPE_INTRODUCTION} They follow the {study.settings.protocol} protocol."],
        shape.overview_plots(study) + in_focus(*[shape.ablation_plots] * bool(study.ablations)),
        each_table(_shape_table),
        shape_findings(study),
    )
    if structures:
        plots = filtration.overview_plots(study) + in_focus(filtration.level_plots)
        tables, found = each_table(_fidelity_table), moment_findings(study)
        yield Section("Filtration moments", [FILTRATION_INTRODUCTION], plots, tables, found, folded=True)
    if study.classes_shown:
        plots = in_focus(shape.class_plots, *[filtration.class_plots] * structures)
        yield Section("Shapes and moments by class", plots=plots, folded=True)
    plots = in_focus(shape.component_plots)
    yield Section("Single proteins", plots=plots, tables=[_protein_table(study, model)], folded=True)


def _estimates(rows: pd.DataFrame, column: str) -> list[str]:
    return ["" if pd.isna(row[column]) else estimate(row, column) for _, row in rows.iterrows()]


def _whole_set(study: Study, table: str, model: str) -> tuple[pd.DataFrame, list[str]]:
    """A model's rows for the whole set, controls included, and a name for each."""
    rows = study.tables[table]
    rows = rows[(rows["model"] == model) & (rows["group"] == ALL) & ~rows["control"].isin(study.ablations)]
    layers = [f"layer {layer}" if isinstance(layer, int) else layer for layer in rows["layer"]]
    return rows, [", ".join(filter(None, pair)) for pair in zip(rows["control"], layers, strict=True)]


def _probe_table(study: Study, model: str) -> Table:
    by_probe = {name: study.profile("probes", model, probe=name) for name in study.probe_names}
    columns = {
        f"{name}: {rows['measure'].iloc[0]}": _estimates(rows, "score") for name, rows in by_probe.items()
    }
    frame = pd.DataFrame({"layer": study.models[model]["layers"], **columns})
    return Table(f"Scores of {study.short_name(model)}", frame)


def _shape_table(study: Study, model: str) -> Table:
    rows, names = _whole_set(study, "shape", model)
    columns = ("radius", "effective_dimension", "corrected_dimension", "length_correlation")
    values = {column.replace("_", " "): _estimates(rows, column) for column in columns}
    frame = pd.DataFrame({"curves": names, "n": rows["n"].to_numpy(), **values})
    return Table(f"Shape statistics of {study.short_name(model)}", frame)


def _fidelity_table(study: Study, model: str) -> Table:
    rows, names = _whole_set(study, "fidelity", model)
    shares = ["" if pd.isna(share) else f"{share:.0%}" for share in rows["best_share"]]
    frame = pd.DataFrame(
        {
            "curves": names,
            "separation": rows["min_separation"].to_numpy(),
            "mean moment": _estimates(rows, "mean_moment"),
            "lowest in": shares,
        }
    )
    return Table(f"Mean moments of {study.short_name(model)}", frame.sort_values("separation", kind="stable"))


def _protein_table(study: Study, model: str) -> Table:
    _, layer = study.focus
    rows = study.select("proteins", model, layer=layer).sort_values(
        "distance", ascending=False, kind="stable"
    )
    frame = rows[["id", "group", "length", "distance", "best_moment"]].dropna(axis="columns", how="all")
    title = f"The proteins furthest from the centre at layer {layer} of {study.short_name(model)}"
    return Table(title, frame.head(MOST_PROTEINS_LISTED).rename(columns=lambda name: name.replace("_", " ")))

"""What a study shows, in sentences computed from its tables. Each claim stands beside its control."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from .cohort import ALL
from .controls import BARE_CHAIN, NO_CONTROL, NOISE
from .patterns import (
    Row,
    ablation_changes,
    clearly_above,
    course,
    estimate,
    extreme,
    later_hump,
    listed,
    number,
    valleys,
)
from .result import Finding, Study
from .schedule import STRUCTURE
from .verdict import CONTROL_NAMES, verdict

Sentences = Iterator[tuple[str, str]]
"""Topics with their sentences."""

STRONG_CORRELATION = 0.7


def findings(study: Study, brief: bool = False) -> list[Finding]:
    """The verdict, then what the shapes and the moments show. `brief` adds little to a verdict."""
    if study.settings.probes_only:
        return verdict(study)
    if brief:
        return verdict(study) + ([] if study.leading_probe else _about(study, _dimension, _radius))
    return verdict(study) + shape_findings(study) + moment_findings(study)


def shape_findings(study: Study) -> list[Finding]:
    classes = partial(_classes, table="shape", column="corrected_dimension", control=NOISE)
    return _about(study, _dimension, _radius, _component_length, classes, _learned, _ablations)


def moment_findings(study: Study) -> list[Finding]:
    if "fidelity" not in study.tables:
        return []
    classes = partial(_classes, table="fidelity", column="mean_moment", control=BARE_CHAIN, min_separation=1)
    return _about(study, _lowest_moments, _valleys, _fidelity_length, classes)


def _about(study: Study, *subjects: Callable[[Study, str], Sentences]) -> list[Finding]:
    """Of several models, only the one in focus is described. The figures and tables have them all."""
    model, _ = study.focus
    owner = f" ({study.short_name(model)})" if len(study.models) > 1 else ""
    return [Finding(topic + owner, text) for subject in subjects for topic, text in subject(study, model)]


def _among(separation: int) -> str:
    return "over all neighbours" if separation == 1 else f"among residues {separation} or more apart"


def _lowest_moments(study: Study, model: str) -> Sentences:
    for separation in study.settings.separations:
        if (best := study.lowest_moment(model, separation)) is None:
            continue
        shares = study.profile("fidelity", model, min_separation=separation)["best_share"]
        chain = study.select("fidelity", model, BARE_CHAIN, group=ALL, min_separation=separation).iloc[0]
        comparison = ""
        if clearly_above(best, chain, "mean_moment"):
            comparison = ", lower than any layer measured"
        elif clearly_above(chain, best, "mean_moment"):
            comparison = ", so the model adds to it"
        share = shares[shares.index == best.name].item()
        text = (
            f"Layer {best.name} has {'the lowest' if len(shares) > 1 else 'a'} mean moment "
            + _among(separation)
            + ("" if pd.isna(share) else f", in {share:.0%} of the resamples")
            + f": {estimate(best, 'mean_moment')}. "
            f"The bare chain, with no model, scores {number(chain['mean_moment'])}{comparison}."
        )
        for control, name in CONTROL_NAMES.items():
            if (lowest := study.lowest_moment(model, separation, control)) is not None:
                text += f" With {name} the lowest is {_at_layers([lowest], 'mean_moment')}."
        yield "Neighbours" if separation == 1 else "Far neighbours", text


def _layers(study: Study, model: str, column: str, control: str = NO_CONTROL) -> pd.DataFrame:
    """The whole set's shape statistics, where there is a set: one protein has no spread."""
    layers = study.profile("shape", model, control).dropna(subset=column)
    return layers[layers["n"] > 1]


def _at_layers(rows: Iterable[Row], column: str) -> str:
    distinct = {row.name: row for row in rows}
    return listed(f"{estimate(row, column)} at layer {layer}" for layer, row in distinct.items())


def _references(study: Study, model: str, column: str) -> str:
    noise = study.select("shape", model, NOISE, group=ALL)[column].dropna()
    structures = study.select("shape", model, group=ALL, layer=STRUCTURE)[column].dropna()
    parts = [f"the 3D structures have {number(value)}" for value in structures]
    parts += [f"noise of the same lengths and width has {number(value)}" for value in noise]
    return f" For comparison, {listed(parts)}." if parts else ""


def _dimension(study: Study, model: str) -> Sentences:
    column = "effective_dimension"
    if (layers := _layers(study, model, column)).empty:
        return
    first, peak, trough = course(layers, column)
    trend = {
        (True, True): "expands, then contracts: it ",
        (True, False): "expands, with no clear contraction: it ",
        (False, True): "contracts, with no clear expansion first: it ",
        (False, False): "",
    }[clearly_above(peak, first, column), clearly_above(peak, trough, column)]
    values = _at_layers([first, peak, trough, layers.iloc[-1]], column)
    if (hump := later_hump(layers, column)) is not None:
        values += f". It has a lower hump, {_at_layers([hump], column)}"
    yield "Dimension", f"The effective dimension {trend}is {values}.{_references(study, model, column)}"


def _radius(study: Study, model: str) -> Sentences:
    if (layers := _layers(study, model, "radius")).empty:
        return
    first, last = layers.iloc[0], layers.iloc[-1]
    trend = ""
    if clearly_above(first, last, "radius"):
        trend = "ends lower than it starts: it "
    elif clearly_above(last, first, "radius"):
        trend = "ends higher than it starts: it "
    values = _at_layers([first, extreme(layers, "radius"), last], "radius")
    yield "Spread", f"The Fréchet radius {trend}is {values}.{_references(study, model, 'radius')}"


def _valleys(study: Study, model: str) -> Sentences:
    if (layer := study.best_layer(model, 1)) is None:
        return
    own = valleys(study.select("filtration", model, group=ALL, layer=layer, min_separation=1))
    chain = valleys(study.select("filtration", model, BARE_CHAIN, group=ALL, min_separation=1))
    if own:
        cause = ", so these need no model" if set(own) <= set(chain) else ""
        control = f"dips at k = {listed(chain)}{cause}" if chain else "has no such dip"
        yield "Valleys", f"At layer {layer} the moment dips at k = {listed(own)}. The bare chain {control}."


def _component_length(study: Study, model: str) -> Sentences:
    values = _layers(study, model, "length_correlation_low")["length_correlation"]
    if len(values):
        text = (
            f"The first tangent component mostly measures length in {(values > STRONG_CORRELATION).sum()} of "
            f"{len(values)} layers, taken as a rank correlation above {STRONG_CORRELATION}. "
            f"It runs from {values.min():.2f} to {values.max():.2f}."
        )
        yield "Shape and length", text


def _fidelity_length(study: Study, model: str) -> Sentences:
    column = "length_correlation"
    if (best := study.lowest_moment(model)) is None or pd.isna(best[f"{column}_low"]):
        return
    first = study.profile("fidelity", model, min_separation=1).dropna(subset=column).iloc[0]
    text = (
        "The rank correlation of a protein's lowest moment with its length is "
        f"{_at_layers([first, best], column)}. Above 0, longer proteins are matched worse."
    )
    yield "Moment and length", text


def _classes(study: Study, model: str, table: str, column: str, control: str, **where: Any) -> Sentences:
    _, layer = study.focus
    rows = study.select(table, model, layer=layer, **where).set_index("group")
    rows = rows[rows.index.isin(study.classes_shown)].dropna(subset=f"{column}_low")
    if len(rows) < 2:
        return
    low, high = extreme(rows, column), extreme(rows, column, highest=True)
    controls = study.select(table, model, control, **where).set_index("group")[column]
    doubt = "" if clearly_above(high, low, column) else " The difference is not clear."
    text = (
        f"Of the {len(rows)} classes compared at layer {layer}, the {column.replace('_', ' ')} is lowest "
        f"for “{low.name}”, {estimate(low, column)}, and highest "
        f"for “{high.name}”, {estimate(high, column)}.{doubt} "
        f"Their {control} controls have {listed(number(controls[str(row.name)]) for row in (low, high))}."
    )
    yield f"Classes, by {'shape' if table == 'shape' else 'moment'}", text


def _learned(study: Study, model: str) -> Sentences:
    column = "effective_dimension"
    for control, name in CONTROL_NAMES.items():
        if len(layers := _layers(study, model, column, control)):
            yield (
                name.capitalize(),
                f"The effective dimension is {_at_layers(course(layers, column), column)}.",
            )


def _ablations(study: Study, model: str) -> Sentences:
    own = _layers(study, model, "effective_dimension")
    if study.ablations and len(own):
        radius, dimension = ablation_changes(
            own, [study.profile("shape", model, name) for name in study.ablations]
        )
        text = (
            f"With {listed(study.ablations)}, a layer's radius changes by at most {radius:.3f} "
            f"and its effective dimension by at most {dimension:.1%}."
        )
        yield "Other splines", text

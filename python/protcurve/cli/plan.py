"""protcurve plan"""

import json
import sys
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import InputError
from ..runtime.keywords import call_with
from . import options
from .console import print_findings, say

if TYPE_CHECKING:
    from ..recovery.plan import Plan

FORMAT_VERSION = 1
CHOICES_SHOWN = 5


def plan(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Output folders of protcurve recover.")],
    target: Annotated[float, Option(help="The overlap to aim for.")] = 0.9,
    contexts: options.Contexts = None,
    features: Annotated[
        list[str] | None,
        Option("--features", "--feature", metavar="LIST", help="Such as charge. Default: all."),
    ] = None,
    layers: Annotated[
        str | None, Option(metavar="LIST", help="Default: the deepest for forecasts, and all for a budget.")
    ] = None,
    dimension: Annotated[
        int | None, Option(help="Components in the forecasts' readouts. Default: as in recover.")
    ] = None,
    budget: Annotated[
        float | None,
        Option(help="Also find the best use of this much: in the units of --cost, or in clusters."),
    ] = None,
    weight: Annotated[
        list[str] | None, Option(metavar="FEATURE=W", help="The task's weight on a feature. Repeat it.")
    ] = None,
    cost: Annotated[
        list[str] | None,
        Option(metavar="DIR=EACH[+FIXED]", help="A run's cost per cluster, and its fixed cost. Repeat it."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Forecast the sequences that each feature still needs. It can also spend a budget."""
    given = dict(locals(), contexts=options.split_commas(contexts), features=options.split_commas(features))
    from ..recovery.plan import plan as make_plan

    weights = {name: each for name, (each, _) in _assignments(weight, "--weight", "charge=2", 1).items()}
    costs = _assignments(cost, "--cost", "pilot=0.5 or pilot=0.5+100", 2)
    result = call_with(make_plan, given, layers=options.parse_layers(layers), weights=weights, costs=costs)
    if as_json:
        tables = {"forecasts": _without_nan(result.forecasts), "allocations": result.allocations}
        json.dump({"format_version": FORMAT_VERSION, "target": target, **tables}, sys.stdout, indent=2)
        print()
    else:
        _print_plan(result, budget, several_runs=len(folders) > 1)
    if budget is not None and not result.allocations:
        say("note: no choice fits the budget: it buys too few clusters, or no feature has a forecast", quiet)


def _assignments(
    texts: list[str] | None, flag: str, example: str, most: int
) -> dict[str, tuple[float, float]]:
    """Read each NAME=A or NAME=A+B, with at most `most` numbers. B is 0 where it is absent."""
    values = {}
    for text in texts or ():
        name, _, numbers = (part.strip() for part in text.rpartition("="))
        try:
            first, *rest = map(float, numbers.lower().replace("e+", "e").split("+", most - 1))
        except ValueError:
            name = ""
        if not name or name in values:
            raise InputError(f"{flag} takes each name once, with a number, such as {example}; not {text!r}")
        values[name] = (first, sum(rest))
    return values


def _without_nan(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{name: None if value != value else value for name, value in row.items()} for row in rows]


def _print_table(rows: list[dict[str, Any]], hidden: set[str]) -> None:
    import pandas as pd

    def text(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {overlap:.2f}" for name, overlap in value.items())
        return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    shown = [name for name in rows[0] if name not in hidden and any(row[name] != "" for row in rows)]
    cells = [{name: text(row[name]) for name in shown} for row in _without_nan(rows)]
    print(pd.DataFrame(cells).to_string(index=False))


def _print_plan(result: "Plan", budget: float | None, several_runs: bool) -> None:
    hidden = set() if several_runs else {"run", "model"}
    for (run, layer, context), rows in groupby(result.forecasts, itemgetter("run", "layer", "context")):
        print(f"{run}, " * several_runs + f"layer {layer}, {context} residues:")
        print_findings((f"{row['feature']}: {row['advice']}" for row in rows), ())
    print(f"\nClusters (independent sequences) needed for an overlap of {result.target:g}:")
    _print_table(result.forecasts, hidden | {"advice"})
    for context in dict.fromkeys(row["context"] for row in result.allocations):
        print(f"\nThe best uses of a budget of {budget:g}; the score is the weighted sum of forecast R2:")
        _print_table([row for row in result.allocations if row["context"] == context][:CHOICES_SHOWN], hidden)

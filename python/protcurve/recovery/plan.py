"""What to do next, from what `recover` found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..report.folder import RECORD
from ..runtime.records import PathLike, read_record
from .advice import advice
from .contexts import context_names
from .features import Feature
from .forecasts import DEFAULT_TARGET, Pilot, allocate, clusters_needed, why_no_forecast
from .sweep import Recovery
from .tables import read_features

Row = dict[str, Any]
Cost = float | tuple[float, float]
"""The cost per cluster, or that and a fixed cost."""


@dataclass(frozen=True, repr=False)
class Plan:
    """Two tables, each a list of rows that `pandas.DataFrame` takes.

    Attributes:
        target: The overlap that the forecasts aim for.
        forecasts: For each run, context and feature, a sentence of `advice`, `clusters_needed` and
            `more_needed`; or None for both, and a `note` that says why.
        allocations: Each encoder and dimension that the budget can pay for, best first. Empty without one.
    """

    target: float
    forecasts: list[Row]
    allocations: list[Row]

    def __repr__(self) -> str:
        return f"Plan({len(self.forecasts)} forecasts for {self.target}, {len(self.allocations)} allocations)"


@dataclass(frozen=True)
class _Place:
    """One layer and context of one run, with the features as reported and at every piloted dimension."""

    run: str
    model: str
    layer: int
    context: str
    masked: bool
    reported: list[Feature]
    pilot: list[Feature]

    @property
    def row(self) -> Row:
        return {name: getattr(self, name) for name in ("run", "model", "layer", "context")}

    def is_named(self, name: PathLike) -> bool:
        return name == self.model or Path(name).resolve() == Path(self.run).resolve()


def plan(
    folders: PathLike | Recovery | Iterable[PathLike | Recovery],
    target: float = DEFAULT_TARGET,
    *,
    layers: int | Iterable[int] | None = None,
    contexts: str | Iterable[str] | None = None,
    features: str | Iterable[str] | None = None,
    dimension: int | None = None,
    budget: float | None = None,
    weights: Mapping[str, float] | None = None,
    costs: Mapping[str, Cost] | None = None,
) -> Plan:
    """Forecast how many clusters each feature needs for the overlap `target`, and how best to spend a budget.

    Args:
        folders: Output folders of `recover`, or its results: one for each encoder that was piloted.
        layers: Default: the deepest for the forecasts, and all for the budget.
        contexts: Default: all for the forecasts, and the first for the budget.
        features: Default: all.
        dimension: The number of components in the forecasts' readouts. Default: what `recover` used.
        budget: In the units of `costs`; without those, a number of clusters.
        weights: The task's weight on each feature; those not named count 0. Default: 1 each.
        costs: By a run's folder or model name: its cost per cluster, or that and a fixed cost.

    Examples:
        >>> proteins = pc.example("domains")[:20]
        >>> recovery = pc.recover(proteins, "esm2_t6_8M_UR50D", layers=6, contexts="all")
        >>> pc.plan(recovery, features="charge").forecasts[0]["note"]
        'too few clusters: 20, where a forecast needs 40'
    """
    runs = dict.fromkeys(run if isinstance(run, Recovery) else Path(run) for run in _listed(folders))
    places = [place for number, run in enumerate(runs, 1) for place in _places(run, number)]
    if not places:
        raise InputError("give at least one output folder of protcurve recover")
    if budget is None and (weights or costs):
        raise InputError("weights and costs are for spending a budget, so give a budget too")
    known = [feature.name for place in places for feature in place.pilot]
    names = [_present("feature", name, known) for name in _listed(features)] or known
    layers = [_present("layer", layer, [place.layer for place in places]) for layer in _listed(layers)]
    contexts = [
        _present("context", one, [p.context for p in places]) for one in context_names(_listed(contexts))
    ]
    chosen = [
        p for p in places if p.layer in (layers or [p.layer]) and p.context in (contexts or [p.context])
    ]

    forecasts = []
    for place in chosen:
        if layers or place.layer == max(other.layer for other in places if other.run == place.run):
            every = [one for one in (*place.reported, *place.pilot) if one.name in names]
            if dimension is not None and every:
                _present("dimension", dimension, sorted(one.dimension for one in every))
            shown = {one.name: one for one in every[::-1] if dimension in (None, one.dimension)}
            forecasts += [
                place.row | _forecast(shown[name], target, every)
                for name in dict.fromkeys(names)
                if name in shown
            ]
    if not forecasts:
        raise InputError("no run has that feature in that layer and context")

    allocations = []
    if budget is not None:
        _check_budget(places, costs := costs or {})
        task = {_present("feature", name, known): weight for name, weight in (weights or {}).items()}
        for context in contexts or [places[0].context]:
            encoders = {
                f"{place.run}, layer {place.layer}": place for place in chosen if place.context == context
            }
            pilots = [
                Pilot(encoder, [one for one in place.pilot if one.name in names], *_cost_of(place, costs))
                for encoder, place in encoders.items()
            ]
            for choice in map(vars, allocate(pilots, budget, task or None)):
                allocations.append(
                    encoders[choice["encoder"]].row | {k: choice[k] for k in choice if k != "encoder"}
                )
    return Plan(target, forecasts, allocations)


def _places(run: Path | Recovery, number: int) -> list[_Place]:
    if isinstance(run, Recovery):
        name = f"run {number}"
        return [
            _Place(name, run.model, c.layer, c.context, run.masked, c.features, c.pilot) for c in run.cases
        ]
    if not (run / RECORD).is_file():
        raise InputError(f"{run} has no {RECORD}; give the output folder of protcurve recover")
    record = read_record(run / RECORD, "protcurve recover")
    if not record["finished"]:
        raise InputError(f"the run in {run} did not finish; repeat its protcurve recover")
    if not (pilot := read_features(run / "pilot.tsv", record)):
        raise InputError(f"the run in {run} measured no feature")
    model, masked = record["models"][0]["name"], record["options"]["masked"]
    reported = read_features(run / "features.tsv", record)
    return [_Place(str(run), model, *place, masked, reported[place], pilot[place]) for place in pilot]


def _listed(given: Any) -> list[Any]:
    return (
        list(given)
        if isinstance(given, Iterable) and not isinstance(given, str)
        else [given] * (given is not None)
    )


def _present(kind: str, asked: Any, present: list[Any]) -> Any:
    """The one of `present` that was asked for, in any letter case."""
    for value in (asked, *present):
        if value in present and str(value).casefold() == str(asked).casefold():
            return value
    raise InputError(
        f"no run has the {kind} {asked!r}; they have {', '.join(map(str, dict.fromkeys(present)))}"
    )


def _forecast(feature: Feature, target: float, others: list[Feature]) -> Row:
    needed = clusters_needed(feature, target)
    return {
        "feature": feature.name,
        **{name: getattr(feature, name) for name in ("dimension", "rho", "overlap", "clusters")},
        "clusters_needed": needed,
        "more_needed": None if needed is None else max(0, needed - feature.clusters),
        "note": why_no_forecast(feature) or "",
        "advice": advice(feature, target, others),
    }


def _check_budget(places: list[_Place], costs: Mapping[str, Cost]) -> None:
    for name in costs:
        if not any(place.is_named(name) for place in places):
            raise InputError(f"a cost is given for {name!r}, which is neither a run's folder nor its model")
    if len({place.masked for place in places}) > 1:
        raise InputError("masked and unmasked runs cannot share a budget: an unmasked row shows its residue")


def _cost_of(place: _Place, costs: Mapping[str, Cost]) -> list[float]:
    named = [cost for name, cost in costs.items() if place.is_named(name)]
    if costs and len(named) != 1:
        raise InputError(
            f"{place.run} ({place.model}) has {len(named)} costs; give one for every run, or for none"
        )
    return _listed(named[0] if named else 1.0)

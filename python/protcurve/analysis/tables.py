"""Turning a schedule's measurements into tables. Each has a column `control`, empty for the model itself."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Floats, Indices
from ..runtime.pieces import Arrays
from ..statistics.bootstrap import Bootstrap, quotient, with_limits
from ..statistics.probes import resampled_scores
from ..statistics.targets import R_SQUARED
from .cohort import ALL
from .controls import NO_CONTROL
from .schedule import LayerName, Schedule, Track
from .shape_step import COMPONENTS

TABLES = ("probes", "intrinsic_dimension", "cka", "shape", "filtration", "fidelity", "fractions", "proteins")

Part = tuple[str, pd.DataFrame]
"""Some rows, and the name of the table that they belong to."""


def build_tables(schedule: Schedule, measured: Mapping[str, Arrays], threads: int) -> dict[str, pd.DataFrame]:
    """Those of TABLES that have rows."""
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES}
    for track in schedule.tracks:
        for rows_of in (
            _dimension_rows,
            _shape_rows,
            partial(_filtration_rows, threads=threads),
            _protein_rows,
        ):
            for name, rows in rows_of(schedule, track, measured):
                parts[name].append(rows)
    parts["probes"] += _probe_rows(schedule, measured)
    parts["cka"] += _cka_rows(schedule, measured)
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items() if frames}


def _grid(track: Track, layers: list[LayerName], **axes: Any) -> dict[str, Any]:
    """The columns that name each row, for every layer and every combination of `axes`, the last fastest."""
    values = {"layer": np.array(layers, dtype=object)} | {name: np.asarray(v) for name, v in axes.items()}
    places = np.indices([len(v) for v in values.values()]).reshape(len(values), -1)
    columns = {name: v[place] for (name, v), place in zip(values.items(), places, strict=True)}
    depths = np.array([layer / max(track.depth, 1) if isinstance(layer, int) else np.nan for layer in layers])
    return {
        "model": track.model,
        "control": track.control,
        "layer": pd.Series(columns.pop("layer"), dtype=object),
        "relative_depth": depths[places[0]],
        **columns,
    }


def _estimate(name: str, bootstrap: Bootstrap, resampled: Floats) -> dict[str, Floats]:
    return with_limits(name, bootstrap.interval(resampled).reshape(3, -1))


def _probe_rows(schedule: Schedule, measured: Mapping[str, Arrays]) -> Iterator[pd.DataFrame]:
    """Each probe's rows. All layers of all models are resampled together, so their differences are paired."""
    tracks, settings = [track for track in schedule.tracks if track.probes], schedule.settings
    keys = [key for track in tracks for key in track.probes.values()]
    ends = np.cumsum([len(track.probes) for track in tracks])[:-1]
    for place, (name, target) in enumerate(schedule.probes.targets.items()):
        rows = pd.concat(pd.DataFrame(_grid(track, list(track.probes))) for track in tracks)
        tallies = np.array([measured[key][str(place)] for key in keys])
        bootstrap, scores = resampled_scores(tallies, target, settings.resamples, settings.seed)
        own = (rows["control"] == NO_CONTROL).to_numpy()
        best = np.flatnonzero(own)[scores[0, own].argmax()]
        limits = bootstrap.interval(scores).clip(-np.inf if target.measure == R_SQUARED else 0, 1)
        shares = [_best_shares(-part[..., None]).ravel() for part in np.split(scores, ends, axis=1)]
        yield rows.assign(
            probe=name,
            measure=target.measure,
            n=len(target.members),
            clusters=tallies.shape[2],
            **with_limits("score", limits),
            chance=target.chance,
            at_chance=_at_chance(bootstrap, scores, target.chance),
            best_share=np.concatenate(shares),
            **_estimate("behind", bootstrap, scores[:, [best]] - scores),
        )


def _at_chance(bootstrap: Bootstrap, scores: Floats, chance: float) -> np.ndarray:
    """Whether a score is within what the luckiest of so many layers might reach by chance."""
    spread = np.nanstd(scores, axis=0)
    luckiest = np.nan_to_num(quotient(scores - scores[0], spread)).max(axis=1)
    return scores[0] - np.nan_to_num(bootstrap.interval(luckiest)[2]) * spread <= chance + 1e-9


def _dimension_rows(schedule: Schedule, track: Track, measured: Mapping[str, Arrays]) -> Iterator[Part]:
    values = np.array([measured[key]["intrinsic_dimension"] for key in track.geometry.values()])
    if not np.isnan(values).all():
        yield (
            "intrinsic_dimension",
            pd.DataFrame(_grid(track, list(track.geometry)) | {"intrinsic_dimension": values}),
        )


def _cka_rows(schedule: Schedule, measured: Mapping[str, Arrays]) -> Iterator[pd.DataFrame]:
    tracks = [track for track in schedule.tracks if track.control == NO_CONTROL and track.geometry]
    if not tracks:
        return
    layers = pd.concat(pd.DataFrame(_grid(track, list(track.geometry))) for track in tracks)
    sketches = np.array([measured[key]["sketch"] for track in tracks for key in track.geometry.values()])
    if len(layers) > 1:
        pairs = layers.merge(layers[["model", "layer"]].add_prefix("other_"), how="cross")
        yield pairs.assign(cka=(sketches @ sketches.T).astype(float).round(4).ravel())


def _shape_rows(schedule: Schedule, track: Track, measured: Mapping[str, Arrays]) -> Iterator[Part]:
    for layer, key in track.shape.items():
        if row := {name[4:]: values for name, values in measured[key].items() if name.startswith("row_")}:
            yield "shape", pd.DataFrame(_grid(track, [layer], group=row["group"]) | row)


def _filtration_rows(
    schedule: Schedule, track: Track, measured: Mapping[str, Arrays], threads: int
) -> Iterator[Part]:
    if not track.filtration:
        return
    by_layer = [measured[key] for key in track.filtration.values()]
    stacked = {name: np.stack([layer[name] for layer in by_layer], axis=1) for name in by_layer[0]}
    for group, members in schedule.cohort.groups.items():
        members = members[schedule.cohort.structured[members]]
        if len(members):
            yield from _group_rows(
                schedule, track, group, members, {n: v[members] for n, v in stacked.items()}, threads
            )


def _group_rows(
    schedule: Schedule, track: Track, group: str, members: Indices, counts: Arrays, threads: int
) -> Iterator[Part]:
    """One group's moments. `counts` is a filtration step's measurement, with the layers as a second axis."""
    settings = schedule.settings
    bootstrap = Bootstrap.draw(schedule.cohort.clusters[members], settings.resamples, settings.seed, threads)
    hamming, expected = counts["hamming"], counts["expected"]
    moments = bootstrap.ratios(hamming, expected)  # (resamples, layers, separations, levels)

    def rows(estimates: dict[str, Floats], **levels: Any) -> pd.DataFrame:
        names = _grid(
            track, list(track.filtration), group=[group], min_separation=settings.separations, **levels
        )
        sizes = counts["used"].sum(axis=0)
        return pd.DataFrame({**names, "n": sizes.repeat(len(names["layer"]) // len(sizes)), **estimates})

    by_k, by_fraction = np.split(moments, [settings.k_max], axis=-1)
    yield "filtration", rows(_estimate("moment", bootstrap, by_k), k=np.arange(1, settings.k_max + 1))
    if settings.fractions:
        yield "fractions", rows(_estimate("moment", bootstrap, by_fraction), fraction=settings.fractions)

    means = quotient(np.nansum(by_k, axis=-1), np.count_nonzero(~np.isnan(by_k), axis=-1))
    lengths = schedule.cohort.lengths[members].astype(float)
    best = _best_moments(counts, settings.k_max).reshape(len(members), -1)
    correlations = np.column_stack([bootstrap.rank_correlations(column, lengths) for column in best.T])
    fidelity = _estimate("mean_moment", bootstrap, means) | {"best_share": _best_shares(means).ravel()}
    yield "fidelity", rows(fidelity | _estimate("length_correlation", bootstrap, correlations))


def _best_moments(counts: Arrays, k_max: int) -> Floats:
    """Each protein's own lowest moment over k."""
    return np.fmin.reduce(quotient(counts["hamming"], counts["expected"])[..., :k_max], axis=-1)


def _best_shares(means: Floats) -> Floats:
    """How often each layer is the lowest: (1 + resamples, layers, separations) -> (layers, separations)."""
    if len(means) == 1 or means.shape[1] == 1:
        return np.full(means.shape[1:], np.nan)
    lowest = means[1:] == np.fmin.reduce(means[1:], axis=1, keepdims=True)
    return quotient(lowest.sum(axis=0), lowest.sum(axis=(0, 1)))


def _protein_rows(schedule: Schedule, track: Track, measured: Mapping[str, Arrays]) -> Iterator[Part]:
    if track.control != NO_CONTROL:
        return
    classes = np.full(len(schedule.cohort.ids), None)
    for group, members in schedule.cohort.groups.items():
        classes[members] = None if group == ALL else group
    for layer, key in track.shape.items():
        shape, graphs = measured[key], measured.get(track.filtration.get(layer, ""))
        rows = {
            **_grid(track, [layer], id=np.array(schedule.cohort.ids, dtype=object)),
            "group": classes,
            "length": schedule.cohort.lengths,
            "distance": shape["distance"],
            **{f"component_{index + 1}": shape["scores"][:, index] for index in range(COMPONENTS)},
            "best_moment": _best_moments(graphs, schedule.settings.k_max)[:, 0] if graphs else np.nan,
        }
        yield "proteins", pd.DataFrame(rows)

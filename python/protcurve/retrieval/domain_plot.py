"""The picture of a chain's domains."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..errors import InputError, whole_number
from ..report.style import BLUE, GREY, Plot, whole_ticks
from ..runtime.outputs import Outputs
from .alignment_plot import plot_file, save_plot
from .domains import DomainHits

SIGNIFICANT = 0.05
MOST_ROWS, LONGEST_NAME = 12, 24

Names = Sequence[str | None] | Mapping[int, str | None] | None


def draw_domains(
    hits: DomainHits, axes: Axes, query: int = 0, names: Names = None, title: str = "the query"
) -> None:
    """Draw a bar for the first hit of each region of one query, on Matplotlib axes.

    Args:
        names: One for each target, such as its label. Regions whose first hits share one share a row.
        title: The query's name.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> curves = pc.embed(pc.example(), "esm2_t6_8M_UR50D", layers=5)[5]
        >>> pc.draw_domains(pc.search_domains(curves[:1], curves), axes := Figure().add_subplot())
        >>> axes.get_title()
        '1 region'
    """
    if whole_number("query", query, 0) >= len(hits.lengths):
        raise InputError(f"there is no query {query} among {len(hits.lengths)}; they are counted from 0")
    shown = np.flatnonzero((hits.queries == query) & (hits.ranks == 1))
    named = {hit: _name(int(hits.indices[hit]), names) for hit in shown}
    rows = list(dict.fromkeys(named[hit] for hit in shown[np.argsort(-hits.scores[shown], kind="stable")]))
    kept = set(rows if len(rows) <= MOST_ROWS else rows[: MOST_ROWS - 1])
    order = list(dict.fromkeys(name for name in named.values() if name in kept))
    places = np.array([order.index(name) if name in kept else len(order) for name in named.values()])
    labels = [*map(_short, order), *[f"{len(rows) - len(kept)} others"] * (len(rows) > len(kept))]

    kinds = {"": (np.ones(len(shown), bool), BLUE)}
    if hits.chance is not None:
        is_real = hits.chance[shown] <= SIGNIFICANT
        kinds = {f"chance ≤ {SIGNIFICANT}": (is_real, BLUE), f"chance > {SIGNIFICANT}": (~is_real, "white")}
    for label, (chosen, colour) in kinds.items():
        if chosen.any():
            starts, ends = hits.query_start[shown[chosen]], hits.query_end[shown[chosen]]
            style: dict[str, Any] = {"color": colour, "edgecolor": GREY, "label": label}
            axes.barh(places[chosen], ends - starts + 1, 0.6, starts - 0.5, **style)
    axes.set(xlim=(0, hits.lengths[query] + 1), ylim=(max(len(labels), 3) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_title(f"{len(shown)} region{'s' * (len(shown) != 1)}")
    axes.set_xlabel(f"residue of {_short(title)}", parse_math=False)
    axes.xaxis.set_major_locator(whole_ticks())


def _name(target: int, names: Names) -> str:
    name = None if names is None else names[target]
    return f"target {target}" if name is None else str(name)


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def plot_domains(
    hits: DomainHits,
    path: str | os.PathLike[str],
    query: int = 0,
    names: Names = None,
    title: str = "the query",
) -> None:
    """Save `draw_domains`' picture as a .png or .svg file.

    Examples:
        >>> curves = pc.embed(pc.example(), "esm2_t6_8M_UR50D", layers=5)[5]
        >>> pc.plot_domains(pc.search_domains(curves[:1], curves[1:]), "domains.svg", names=curves.ids[1:])
    """
    plot = Plot("domains", "Domains", "", lambda axes: draw_domains(hits, axes, query, names, title))
    save_plot(plot, domain_plot_file(path))


def domain_plot_file(path: str | os.PathLike[str]) -> Outputs:
    return plot_file(path, "protcurve plot_domains")

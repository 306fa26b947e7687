"""The report of `protcurve shapes`."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..report.page import Page, Section, Table
from ..report.style import BLACK, COLOURS, Plot, series_style, whole_ticks
from .family import Family, mode_name

WIDEST_AMPLITUDE = 2
SAME_FOLD = 0.5
MOST_NAMED, MOST_ROWS, MOST_MODES_SHOWN = 5, 200, 3
STRETCH, LONGEST_NAME = 5, 24


def _named(members: pd.DataFrame) -> str:
    more = len(members) - MOST_NAMED
    return ", ".join(members["id"][:MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _busiest(residues: pd.DataFrame, column: str) -> str:
    """The run of residues in which a column is largest."""
    size, numbers = min(STRETCH, len(residues)), residues["number"]
    first = int(np.convolve(residues[column], np.ones(size), "valid").argmax())
    return f"residues {numbers[first]} to {numbers[first + size - 1]}"


def findings(family: Family) -> list[str]:
    members, residues, center = family.members, family.residues, family.statistics.center
    worst = members.iloc[int(members["tm_score"].argmin())]
    found = [
        f"The {center} has {len(residues):,} residues. Its TM-score to the {len(members):,} members is "
        f"{members['tm_score'].mean():.2f} on average, and lowest for {worst['id']}, "
        f"at {worst['tm_score']:.2f}."
    ]
    if not family.statistics.radius:
        return [*found, "The members all have one shape, so there are no modes."]
    found.append(
        f"The members stray from it by {residues['spread'].median():.1f} Å at a typical residue, and most "
        f"at {_busiest(residues, 'spread')}."
    )
    for index, share in enumerate(family.shares[:MOST_MODES_SHOWN]):
        moves = residues[mode_name(index)]
        found.append(
            f"Mode {index + 1} holds {share:.0%} of the variance in shape. One standard deviation of it "
            f"moves the chain by {np.sqrt(np.mean(moves**2)):.1f} Å, "
            f"most at {_busiest(residues, mode_name(index))}."
        )
    return found


def notes(family: Family) -> list[str]:
    members, statistics, found = family.members, family.statistics, []
    if len(unlike := members[members["tm_score"] < SAME_FOLD].sort_values("tm_score")):
        found.append(
            f"The TM-score to the {statistics.center} is below {SAME_FOLD} for {_named(unlike)}. Unless the "
            "chains are short or flexible, they have other folds, and an average over folds resembles none. "
            "A path such as 1abc.pdb:A: reads one chain of a complex."
        )
    if len(broken := members[members["breaks"] > 0]):
        found.append(f"Each chain break counts as one long step. There are breaks in {_named(broken)}.")
    if statistics.metric == "rotation" and members["residues"].nunique() > 1:
        found.append("The lengths differ, and 'rotation' pairs residues by their fraction of the chain.")
    if not statistics.converged:
        found.append(f"The search for the {statistics.center} stopped before it settled.")
    return found


def _draw_residues(family: Family, axes: Axes) -> None:
    residues = family.residues
    axes.plot(residues["number"], residues["spread"], color=BLACK, label="All variation")
    for index, dashes in zip(range(len(family.shares)), ("-", "--", ":"), strict=False):
        moves = residues[mode_name(index)]
        axes.plot(residues["number"], moves, dashes, color=COLOURS[index], lw=1.2, label=f"Mode {index + 1}")
    axes.set(
        xlabel=f"Residue of the {family.statistics.center}", ylabel="Root mean square (Å)", ylim=(0, None)
    )
    axes.xaxis.set_major_locator(whole_ticks())


def _draw_members(family: Family, axes: Axes) -> None:
    members, has_two = family.members, len(family.shares) > 1
    x, y = members[mode_name(0)], members[mode_name(1) if has_two else "tm_score"]
    labels = members["label"].fillna("")
    labels = labels if 1 < labels.nunique() <= len(COLOURS) else labels.str[:0]
    for index, label in enumerate(sorted(set(labels))):
        axes.plot(
            x[labels == label], y[labels == label], linestyle="none", label=label, **series_style(index)
        )
    for far in sorted({int(x.abs().argmax()), int((y - y.median()).abs().argmax())}):
        side, offset = ("right", -6) if x[far] > (x.min() + x.max()) / 2 else ("left", 6)
        name, point = members["id"][far][-LONGEST_NAME:], (x[far], y[far])
        axes.annotate(name, point, (offset, 0), textcoords="offset points", ha=side, va="center", size=8)
    axes.set_xlabel("Mode 1 (standard deviations)")
    axes.set_ylabel("Mode 2 (standard deviations)" if has_two else "TM-score")


def family_page(family: Family) -> Page:
    statistics, members = family.statistics, family.members
    plots = [
        Plot(
            "residues",
            "Where the members differ",
            "How far their corresponding atoms lie from the average, and how far one standard deviation of "
            "each mode moves them.",
            partial(_draw_residues, family),
        ),
        Plot(
            "members",
            "The members along the modes",
            "One point for each. Separate groups suggest subfamilies or states, and a lone point an outlier.",
            partial(_draw_members, family),
        ),
    ]
    shown = members.sort_values("tm_score", kind="stable")[:MOST_ROWS].dropna(axis=1, how="all")
    title = "Members, least like the centre first" + f" (the first {MOST_ROWS})" * (len(members) > MOST_ROWS)
    nearest = members["id"][statistics.distances.argmin()]
    viewing = [
        f"mean.pdb holds the {statistics.center}, lying as {nearest} does. "
        f"Each mode's file, such as mode_1.pdb, holds models from -{WIDEST_AMPLITUDE} to +{WIDEST_AMPLITUDE} "
        "standard deviations. All are C-alpha traces with the commonest residue at each place, and with the "
        "figure's ångströms as B-factors. They are averages, so their steps shrink where the members differ.",
        "In PyMOL: load mode_1.pdb; spectrum b; mplay",
        "In ChimeraX: open mode_1.pdb coordsets true; color bfactor; coordset #1 1,11",
    ]
    return Page(
        "Mean shape and modes",
        f"{len(members):,} structures under the {statistics.metric} metric, at a mean distance of "
        f"{statistics.radius:.3f} from their {statistics.center}",
        findings(family),
        notes(family),
        [
            Section(
                "Variation",
                plots=plots[: 1 + bool(family.shares)],
                tables=[Table(title, shown, len(shown) <= 30)],
            ),
            Section("Structure files", viewing),
        ],
    )

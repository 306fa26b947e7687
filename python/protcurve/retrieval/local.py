"""Local matches between sketches: Smith-Waterman on the cosines of their steps."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Indices
from ..runtime.backend import open_engine, run_on
from ..runtime.machine import require_memory
from ..runtime.work import Work
from .sketches import COMPONENTS, STEP_NORM, Sketches

SPREAD = STEP_NORM**2 / COMPONENTS**0.5
"""That of the products of unrelated steps, which are whitened."""
COSTS = round(2 * SPREAD), round(6 * SPREAD), round(SPREAD / 2)
"""Of each pair, of opening a gap, and of extending one."""


def local_scores(
    queries: Sketches, targets: Sketches, threads: int | None = None, device: str = "cpu"
) -> NDArray[np.float64]:
    """Each pair's best sum of cosines less costs, over the fourth root of the target's length."""
    sides = queries.steps, queries.spans, targets.steps, targets.spans

    def sums(chosen: str) -> NDArray[np.int32]:
        return open_engine(chosen, threads).local_scores(*sides, COMPONENTS, COSTS)

    return run_on(device, Work("sketches", queries, targets), sums) / (STEP_NORM**2 * targets.lengths**0.25)


def local_pairs(query: Sketches, targets: Sketches, threads: int | None = None) -> list[Indices]:
    """The steps that one query's best match with each target pairs, (pairs, 2)."""
    longest = int(query.lengths[0]), int(targets.lengths.max(initial=0))
    require_memory(
        longest[0] * longest[1], "aligning {:,} residues with {:,}".format(*longest), "Cut them up."
    )
    sides = query.steps, query.spans, targets.steps, targets.spans
    return open_engine("cpu", threads).local_matches(*sides, COMPONENTS, COSTS)

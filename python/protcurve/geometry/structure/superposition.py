"""The superposition of two structures, with its RMSD and TM-scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.backend import open_engine
from ..curves import NamedCurves
from .traces import checked_traces, named_pair, require_angstroms


def mean_tm_score(tm_scores: Any) -> NDArray[np.float64]:
    """The geometric mean of both, on the last axis. The plain mean would give any short peptide about 0.5."""
    return np.sqrt(np.prod(tm_scores, axis=-1))


@dataclass(frozen=True, eq=False, repr=False)
class Superposition:
    """How the first of two structures lies best on the second: as `first @ rotation + translation`.

    Attributes:
        distance: Their `shape` distance.
        pairs: The residues that then lie close, from 0, (pairs, 2). Both columns rise strictly.
        rotation: (3, 3), never a reflection.
        translation: (3,), in ångströms.
        rmsd: Of the pairs, so moved, in ångströms.
        tm_scores: Of the pairs, so moved: by the length of the first, and by that of the second.
    """

    distance: float
    pairs: NDArray[np.int64]
    rotation: NDArray[np.float64]
    translation: NDArray[np.float64]
    rmsd: float
    tm_scores: tuple[float, float]

    @property
    def tm_score(self) -> float:
        """The geometric mean of `tm_scores`, by which a search ranks."""
        return float(mean_tm_score(self.tm_scores))

    def move(self, coords: Any) -> NDArray[np.float64]:
        """Move any atoms of the first structure, (atoms, 3), onto the second."""
        return np.asarray(coords) @ self.rotation + self.translation

    def __repr__(self) -> str:
        first, second = self.tm_scores
        return (
            f"Superposition({len(self.pairs)} pairs, rmsd={self.rmsd:.2f}, "
            f"tm_scores=({first:.3f}, {second:.3f}), distance={self.distance:.4f})"
        )


def superpose(first: Any, second: Any) -> Superposition:
    """Find the residue pairs and the rigid motion with the highest TM-score. Sequences play no part.

    The search is local. It runs on one core of the CPU, and swapping the two gives the inverse result.

    Args:
        first, second: Proteins, or C-alpha traces in ångströms, (residues, 3), of any lengths from 2.

    Examples:
        >>> trace = pc.example()[0].coords
        >>> fit = pc.superpose(trace[:, [1, 2, 0]] + 50, trace)
        >>> round(fit.tm_score, 3), np.allclose(fit.move(trace[:, [1, 2, 0]] + 50), trace, atol=0.01)
        (1.0, True)
    """
    engine, given = open_engine("cpu", 1), named_pair(first, second)
    moved, fixed = traces = NamedCurves(checked_traces(given, engine), given.ids)
    require_angstroms(traces)
    return Superposition(*engine.superpose([moved], fixed)[0])

"""A set of structures, measured against its mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..geometry.shape.statistics import ShapeStatistics
from ..geometry.structure.superposition import Superposition
from ..io.protein import Protein


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """What `write_shapes` found.

    Attributes:
        statistics: Its `mean_curve` and `mode` give the coordinates.
        members: The table members.tsv, with a row for each protein.
        residues: The table residues.tsv, with a row for each residue of the mean.
        shares: The share of the variance in shape that each mode holds.
    """

    statistics: ShapeStatistics
    members: pd.DataFrame
    residues: pd.DataFrame
    shares: list[float]

    def __repr__(self) -> str:
        return f"Family({len(self.members)} members, {len(self.residues)} residues, {len(self.shares)} modes)"


def mode_name(index: int) -> str:
    return f"mode_{index + 1}"


def measure_family(proteins: list[Protein], statistics: ShapeStatistics, fits: list[Superposition]) -> Family:
    """`fits` superpose each protein on the mean."""
    squares = np.square(statistics.coordinates.offsets).sum(axis=2)
    members = pd.DataFrame(
        {
            "id": [protein.id for protein in proteins],
            "label": [protein.label for protein in proteins],
            "residues": [len(protein.sequence) for protein in proteins],
            "breaks": [protein.breaks for protein in proteins],
            "distance": statistics.distances.round(7),
            "tm_score": [round(fit.tm_score, 4) for fit in fits],
            "rmsd": [round(fit.rmsd, 2) for fit in fits],
            "aligned": [len(fit.pairs) for fit in fits],
            "deviation": np.sqrt(squares.mean(axis=1)).round(2),
        }
    )
    residues = pd.DataFrame(
        {
            "position": np.arange(squares.shape[1]) + 1,
            "residue": list(_consensus(proteins, fits, squares.shape[1])),
            "spread": np.sqrt(squares.mean(axis=0)).round(3),
        }
    )
    variance = sum(np.trace(block.gram) for block in statistics.blocks)
    shares = []
    for index, scores in enumerate(statistics.scores.T):
        if scores.any():
            mean, moved = statistics.mode(index, [0, 1])
            members[mode_name(index)] = (scores / scores.std()).round(4)
            residues[mode_name(index)] = np.linalg.norm(moved - mean, axis=1).round(3)
            shares.append(float(scores @ scores / variance))
    residues["number"] = _numbers(proteins, squares.shape[1])
    return Family(statistics, members, residues, shares)


def _numbers(proteins: list[Protein], length: int) -> np.ndarray:
    """Those of the files, if all members are numbered alike and no number repeats. Else from 1."""
    first = proteins[0].numbers
    if (
        first is not None
        and len(first) == len(set(first)) == length
        and all(one.numbers is not None and np.array_equal(one.numbers, first) for one in proteins)
    ):
        return first
    return np.arange(length) + 1


def _consensus(proteins: list[Protein], fits: list[Superposition], length: int) -> str:
    """The commonest residue at each place of the mean, or X where no member comes close."""
    if {protein.sequence for protein in proteins} == {first := proteins[0].sequence} and len(first) == length:
        return first
    counts = np.zeros((length, 128))
    counts[:, ord("X")] = 0.5
    for protein, fit in zip(proteins, fits, strict=True):
        counts[fit.pairs[:, 1], np.frombuffer(protein.sequence.encode(), np.uint8)[fit.pairs[:, 0]]] += 1
    return "".join(map(chr, counts.argmax(axis=1)))

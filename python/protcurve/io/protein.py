"""One protein chain or sequence record."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
LONGEST_BONDED_STEP = 4.3
"""C-alpha atoms further apart than this, in ångströms, are on either side of a chain break."""


@dataclass(frozen=True, eq=False, repr=False)
class Protein:
    """A sequence, with its C-alpha trace where one is known.

    Attributes:
        id: The name that results carry.
        sequence: One upper-case letter per residue, and per row of `coords`.
        coords: C-alpha coordinates in ångströms, (residues, 3). None for a sequence alone.
        label: The group that the protein belongs to, such as its SCOPe class.
        source: Where it was read, for messages.
        full_sequence: The whole chain, where the file lists residues that were not observed.
        observed: The position in `full_sequence` of each letter of `sequence`.
        chi1: The first side-chain torsion in degrees, NaN where there is none. None without side chains.
        labels: The protein's cells of the label table, as text, by column. That of `label` comes first.
        description: What follows the id in a FASTA header.
        numbers: The residue numbers of a structure file, without insertion codes, (residues,).
    """

    id: str
    sequence: str
    coords: NDArray[np.float64] | None = None
    label: str | None = None
    source: str = ""
    full_sequence: str | None = None
    observed: NDArray[np.int64] | None = None
    chi1: NDArray[np.float64] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    description: str = ""
    numbers: NDArray[np.int64] | None = None

    @property
    def breaks(self) -> int:
        """The number of gaps in the trace."""
        if self.coords is None:
            return 0
        return int((np.linalg.norm(np.diff(self.coords, axis=0), axis=1) > LONGEST_BONDED_STEP).sum())

    def __repr__(self) -> str:
        kind = "sequence only" if self.coords is None else "with structure"
        return f"Protein({self.id!r}, {len(self.sequence)} residues, {kind}, label={self.label!r})"

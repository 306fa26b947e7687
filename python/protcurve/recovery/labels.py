"""The biochemical labels of residues. A label is one number per residue, NaN where there is none."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..io.protein import AMINO_ACIDS, Protein

UNKNOWN = len(AMINO_ACIDS)

# Kyte and Doolittle (1982).
HYDROPHOBICITY = {
    "A": 1.8, "C": 2.5, "D": -3.5, "E": -3.5, "F": 2.8, "G": -0.4, "H": -3.2, "I": 4.5, "K": -3.9, "L": 3.8,
    "M": 1.9, "N": -3.5, "P": -1.6, "Q": -3.5, "R": -4.5, "S": -0.8, "T": -0.7, "V": 4.2,
    "W": -0.9, "Y": -1.3,
}  # fmt: skip
# Zamyatnin (1972), in cubic ångströms.
VOLUME = {
    "A": 88.6, "C": 108.5, "D": 111.1, "E": 138.4, "F": 189.9, "G": 60.1, "H": 153.2, "I": 166.7, "K": 168.6,
    "L": 166.7, "M": 162.9, "N": 114.1, "P": 112.7, "Q": 143.8, "R": 173.4, "S": 89.0, "T": 116.1, "V": 140.0,
    "W": 227.8, "Y": 193.6,
}  # fmt: skip
CHARGE = dict.fromkeys(AMINO_ACIDS, 0.0) | {"K": 1.0, "R": 1.0, "D": -1.0, "E": -1.0}
SCALES: dict[str, Mapping[str, float]] = {
    "hydrophobicity": HYDROPHOBICITY,
    "charge": CHARGE,
    "volume": VOLUME,
}
ROTAMER = "chi1"
NO_ROTAMER = "GAP"

_TYPE_OF_BYTE = np.full(256, UNKNOWN, dtype=np.uint8)
_TYPE_OF_BYTE[list(AMINO_ACIDS.encode())] = range(UNKNOWN)


def residue_types(sequence: str) -> NDArray[np.uint8]:
    """Each residue's place in AMINO_ACIDS, or UNKNOWN."""
    return _TYPE_OF_BYTE[np.frombuffer(sequence.upper().encode("ascii", "replace"), dtype=np.uint8)]


def _rotamers(proteins: Sequence[Protein], types: Sequence[np.ndarray]) -> list[np.ndarray] | None:
    """Whether -120 < chi1 < 0, less the mean of its residue type, so that identity alone predicts nothing."""
    angles = np.concatenate(
        [np.full(len(p.sequence), np.nan) if p.chi1 is None else p.chi1 for p in proteins]
    )
    kinds = np.concatenate(types)
    known = np.isfinite(angles) & ~np.isin(kinds, [*residue_types(NO_ROTAMER), UNKNOWN])
    if not known.any():
        return None
    gauche = (angles > -120) & (angles < 0)
    counts = np.bincount(kinds[known], minlength=UNKNOWN + 1)
    means = np.bincount(kinds[known & gauche], minlength=UNKNOWN + 1) / np.maximum(counts, 1)
    values = np.where(known, gauche - means[kinds], np.nan)
    return np.split(values, np.cumsum([len(row) for row in types])[:-1])


def residue_labels(proteins: Sequence[Protein]) -> dict[str, list[np.ndarray]]:
    """The built-in labels, each as one (residues,) array per protein.

    They are "hydrophobicity", "charge", "volume" and, where some protein has side chains, "chi1".
    Letters other than the twenty amino acids have no label.

    Examples:
        >>> pc.residue_labels([pc.Protein("peptide", "KDAX")])["charge"]
        [array([ 1., -1.,  0., nan])]
    """
    types = [residue_types(protein.sequence) for protein in proteins]
    labels = {}
    for name, scale in SCALES.items():
        table = np.array([*(scale[letter] for letter in AMINO_ACIDS), np.nan])
        labels[name] = [table[row] for row in types]
    if proteins and (rotamers := _rotamers(proteins, types)) is not None:
        labels[ROTAMER] = rotamers
    return labels

"""Small structure files, written by hand so that the right reading is known."""

import gemmi
import numpy as np
from Bio.SeqUtils import seq3

STEP = 3.8


def atom(name, residue, number, position, chain="A", *, record="ATOM", code=" ", altloc=" ", segment=""):
    x, y, z = position
    return (
        f"{record:<6}    1  {name:<3}{altloc}{residue:<4}{chain}{number:4d}{code}   "
        f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00      {segment:<4}\n"
    )


def place(index):
    """A zigzag on which consecutive places are bonded, and no others."""
    return np.array([0.8 * STEP * index, 0.6 * STEP * (index % 2), 0.0])


def residue(name, index, number=None, **options):
    number = index + 1 if number is None else number
    offsets = {"N": (-1, 0, 0.5), "CA": (0, 0, 0), "C": (1, 0, 0.5)}
    return "".join(atom(key, name, number, place(index) + by, **options) for key, by in offsets.items())


def names(sequence):
    return [seq3(letter).upper() for letter in sequence.upper()]


def chain(sequence, first=0, **options):
    """One residue per letter. A lower-case letter is a residue that was not observed."""
    letters = enumerate(sequence, first)
    return "".join(residue(*names(letter), index, **options) for index, letter in letters if letter.isupper())


def seqres(listed, chain="A"):
    rows = [listed[start : start + 13] for start in range(0, len(listed), 13)]
    return "".join(
        f"SEQRES {number:3d} {chain} {len(listed):4d}  {' '.join(row)}\n"
        for number, row in enumerate(rows, 1)
    )


def as_mmcif(pdb_text):
    """The residues must be numbered by their place in the full sequence."""
    structure = gemmi.read_pdb_string(pdb_text)
    structure.setup_entities()
    for site in structure[0].all():
        site.residue.label_seq = site.residue.seqid.num
    return structure.make_mmcif_document().as_string()

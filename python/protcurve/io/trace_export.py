"""C-alpha traces as a PDB file."""

from collections.abc import Iterable

import gemmi
import numpy as np


def traces_as_pdb(
    traces: Iterable[np.ndarray], sequence: Iterable[str], numbers: Iterable[int], values: Iterable[float]
) -> bytes:
    """A model for each trace of one sequence. The values become B-factors, which viewers colour by."""
    chain = gemmi.Chain("A")
    for letter, number, value in zip(sequence, numbers, values, strict=True):
        residue, atom = gemmi.Residue(), gemmi.Atom()
        residue.name = gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA) or "UNK"
        residue.seqid, residue.het_flag = gemmi.SeqId(number, " "), "A"
        atom.name, atom.element, atom.b_iso = "CA", gemmi.Element("C"), value
        residue.add_atom(atom)
        chain.add_residue(residue)
    structure = gemmi.Structure()
    for number, trace in enumerate(traces, 1):
        for residue, point in zip(chain, trace.tolist(), strict=True):
            residue[0].pos = gemmi.Position(*point)
        model = gemmi.Model(number)
        model.add_chain(chain)
        structure.add_model(model)
    structure.setup_entities()
    return structure.make_pdb_string(gemmi.PdbWriteOptions(cryst1_record=False)).encode()

"""PDB and mmCIF files, through gemmi."""

import math
from collections.abc import Iterator
from pathlib import Path

import gemmi
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..runtime.machine import require_memory
from .files import Format, Remark, stem
from .molecules import Chain, protein_chains
from .naming import Found
from .parsing import parse_models
from .protein import Protein
from .regions import select
from .residue_names import letter_of
from .residues import Site, bonded
from .sequences import check_length

Piece = tuple[Chain, range]

_FIRST_MODEL_ONLY = 'read only the first model of {:,} file(s); --models all, or models="all", reads each'
_GAMMA_ATOMS = {"C": "SG", "I": "CG1", "S": "OG", "T": "OG1", "U": "SE", "V": "CG1"}


def _letters(names: list[str], parents: dict[str, str]) -> str:
    letters = {name: parents.get(name) or letter_of(name) or "X" for name in set(names)}
    return "".join(map(letters.__getitem__, names))


def _chi1(site: Site, letter: str) -> float:
    find = site.residue.find_atom
    if (beta := find("CB", "*")) is None or (gamma := find(_GAMMA_ATOMS.get(letter, "CG"), "*")) is None:
        return math.nan
    if (nitrogen := find("N", "*")) is None:
        return math.nan
    return math.degrees(gemmi.calculate_dihedral(nitrogen.pos, site.position, beta.pos, gamma.pos))


def positions_in_listed(chain: Chain) -> NDArray[np.int64] | None:
    """Where each site lies in the file's full sequence. None if there is none, or it is another protein's."""
    names = [site.name for site in chain.sites]
    if len(chain.listed) <= len(names):
        return None
    places = dict(enumerate(chain.places, 1))
    stated = np.array([places.get(site.residue.label_seq or 0, -1) for site in chain.sites])
    in_order = stated[0] >= 0 and stated[-1] < len(chain.listed) and (np.diff(stated) > 0).all()
    if in_order and [chain.listed[position] for position in stated] == names:
        return stated

    require_memory(len(names) * len(chain.listed), "aligning it to its full sequence", "Split the chain.")
    # A gap is free where the trace breaks, and a mismatch is better than a gap anywhere else.
    scoring = gemmi.AlignmentScoring("p")
    scoring.mismatch = scoring.bad_gapo // 4
    steps = zip(chain.sites, chain.sites[1:], strict=False)
    openings = [0, *(scoring.bad_gapo if bonded(*step) else 0 for step in steps), 0]
    listed, seen = _letters(chain.listed, {}), _letters(names, {})
    alignment = gemmi.align_string_sequences(list(listed), list(seen), openings, scoring)
    if "D" in alignment.cigar_str() or alignment.match_count < 0.9 * len(seen):
        return None
    return np.flatnonzero([letter != "-" for letter in alignment.add_gaps(seen, 2)])


def listed_stretch(piece: Piece) -> tuple[list[str], NDArray[np.int64]]:
    """The residue names that the model is to see for a piece, and the positions of its sites among them."""
    chain, span = piece
    positions = positions_in_listed(chain)
    if positions is None:
        return [chain.sites[index].name for index in span], np.arange(len(span))
    names = chain.listed.copy()
    for site, position in zip(chain.sites, positions, strict=True):
        names[position] = site.name
    positions = positions[span.start : span.stop]
    if len(span) == len(chain.sites):
        return names, positions
    return names[positions[0] : positions[-1] + 1], positions - positions[0]


def _protein(identifier: str, source: str, pieces: list[Piece]) -> Protein:
    parents = {name: letter for chain, _ in pieces for name, letter in chain.parents.items()}
    sites = [site for chain, span in pieces for site in chain.sites[span.start : span.stop]]
    check_length(identifier, max(len(sites), *(len(chain.listed) for chain, _ in pieces)))
    sequence = _letters([site.name for site in sites], parents)
    coords = np.array([value for site in sites for value in site.position.tolist()]).reshape(-1, 3)
    if not np.isfinite(coords).all():
        number, code = sites[int(np.argmin(np.isfinite(coords).all(axis=1)))].number
        raise InputError(f"residue {number}{code.strip()} of {identifier} has no finite coordinates")
    chi1 = np.array(
        list(map(_chi1, sites, sequence)) if any(chain.has_side_chains for chain, _ in pieces) else []
    )

    full_sequence, observed = "", []
    for piece in pieces if any(chain.listed for chain, _ in pieces) else ():
        names, positions = listed_stretch(piece)
        observed.append(positions + len(full_sequence))
        full_sequence += _letters(names, parents)
    has_missing = len(full_sequence) > len(sequence)
    return Protein(
        identifier,
        sequence,
        coords,
        source=source,
        full_sequence=full_sequence if has_missing else None,
        observed=np.concatenate(observed) if has_missing else None,
        chi1=None if np.isnan(chi1).all() else chi1,
        numbers=np.array([site.number[0] for site in sites]),
    )


def _selections(chains: list[Chain], region: str | None) -> Iterator[tuple[str, str, list[Piece]]]:
    """For each protein: the end of its id, the end of its source, and its pieces."""
    if not chains:
        raise InputError("holds no protein: no chain has two amino acids with C-alpha atoms")
    if region is not None:
        yield "" if region == "-" else f"_{region.removesuffix(':')}", f":{region}", select(chains, region)
    elif len(chains) == 1:
        yield "", "", select(chains, "-")
    else:
        for chain in chains:
            yield f"_{chain.name}", f", chain {chain.name}", select([chain], "-")


def read_structure(
    content: bytes, file_format: Format, path: Path, region: str | None, all_models: bool
) -> Iterator[Found | Remark]:
    """Yield each protein chain, or the one region, of the first model or of each."""
    name = stem(path.name)
    try:
        models, count = parse_models(content, file_format, None if all_models else 1)
        for number, entries in enumerate(models, 1):
            for ending, where, pieces in _selections(protein_chains(entries), region):
                chain_id, source = name + ending, f"{path}{where}"
                if len(models) == 1:
                    yield Found(_protein(chain_id, source, pieces), path, (name,))
                else:
                    protein = _protein(f"{chain_id}_model{number}", f"{source}, model {number}", pieces)
                    yield Found(protein, path, (chain_id, name))
    except (InputError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from error
    if count > len(models):
        yield Remark(_FIRST_MODEL_ONLY, f"{path.name} ({count:,} models)")

"""Which residues of a gemmi model make up its protein chains, and their letters."""

from functools import cache
from itertools import groupby
from typing import NamedTuple

import gemmi
from Bio.Data.PDBData import protein_letters_3to1, protein_letters_3to1_extended

from ..errors import InputError
from .protein import LONGEST_BONDED_STEP

# Protonation states in AMBER and CHARMM. The PDB uses a few of these names for rare ligands.
_SIMULATION_NAMES = {
    "H": "HSD HSE HSP HID HIE HIP",
    "C": "CYX CYM",
    "D": "ASH",
    "E": "GLH",
    "K": "LYN LSN",
    "R": "ARN",
}
_SIMULATION_LETTERS = {name: letter for letter, names in _SIMULATION_NAMES.items() for name in names.split()}
_NOT_POLYMER = (gemmi.EntityType.NonPolymer, gemmi.EntityType.Water, gemmi.EntityType.Branched)
_FURTHEST_CONFORMER = 3.0
_ALPHA_CARBONS = gemmi.Selection("/*/*/*/CA")


class Site(NamedTuple):
    """An amino acid with a C-alpha atom."""

    residue: gemmi.Residue
    name: str
    number: tuple[int | None, str]
    """The author's number and insertion code."""
    position: gemmi.Position
    hetero: bool
    """True where the file leaves open whether this is part of the chain or a ligand."""


class Chain(NamedTuple):
    name: str
    sites: list[Site]
    listed: list[str]
    """The residue names of the full sequence, where the file gives it."""


@cache
def letter_of(name: str) -> str | None:
    """The one-letter code of an amino acid or its parent. None for an unknown name."""
    if name in _SIMULATION_LETTERS:
        return _SIMULATION_LETTERS[name]
    known = gemmi.find_tabulated_residue(name)
    if known is not None and known.is_amino_acid() and known.one_letter_code.isalpha():
        return known.one_letter_code.upper()
    return protein_letters_3to1_extended.get(name)


def bonded(first: Site, second: Site) -> bool:
    return first.position.dist(second.position) <= LONGEST_BONDED_STEP


def _amino_acids(part: gemmi.Chain, modified: set[str]) -> list[Site]:
    """One conformer of each residue that is an amino acid by name or by its backbone."""
    sites: list[Site] = []
    for residue in part:
        alpha = residue.find_atom("CA", "*")
        if alpha is None or (kind := residue.entity_type) in _NOT_POLYMER:
            continue
        name, seqid = residue.name, residue.seqid
        known = letter_of(name) is not None or name in modified
        if not known and not (residue.find_atom("N", "*") and residue.find_atom("C", "*")):
            continue
        hetero = kind != gemmi.EntityType.Polymer and (residue.het_flag == "H" or not known)
        site = Site(residue, name, (seqid.num, seqid.icode), alpha.pos, hetero)
        if sites and sites[-1].number == site.number and _same_place(sites[-1].position, site.position):
            continue  # microheterogeneity: another residue type at the same place
        sites.append(site)
    if part.count_atom_sites(_ALPHA_CARBONS) > len(sites):
        _refuse_pooled_residues(sites)
    return sites


def _refuse_pooled_residues(sites: list[Site]) -> None:
    """gemmi pools the atoms of residues with one name and number, which would hide all but the first."""
    for site in sites:
        if any(
            not (atom.has_altloc() or _same_place(atom.pos, site.position)) for atom in site.residue["CA"]
        ):
            raise InputError(
                f"residue {site.name} {site.residue.seqid} stands twice in one chain; "
                "give each molecule its own chain id, or end it with TER"
            )


def _same_place(first: gemmi.Position, second: gemmi.Position) -> bool:
    return first.dist(second) < _FURTHEST_CONFORMER


def _without_ligands(sites: list[Site], listed: list[str]) -> list[Site]:
    """Keep the span of certain residues, and the HETATM residues beyond it that belong to the chain."""
    certain = [index for index, site in enumerate(sites) if not site.hetero]
    certain = certain or [index for index in range(1, len(sites)) if bonded(sites[index - 1], sites[index])]
    if not certain:
        return []
    chain = sites[certain[0] : certain[-1] + 1]
    listed_modified = set(listed).difference(protein_letters_3to1)
    for site in reversed(sites[: certain[0]]):
        if bonded(site, chain[0]) or site.name in listed_modified:
            chain.insert(0, site)
    for site in sites[certain[-1] + 1 :]:
        if (place := _place_by_number(site, chain)) is not None:
            chain.insert(place, site)
        elif bonded(chain[-1], site) or site.name in listed_modified:
            chain.append(site)
    return chain


def _place_by_number(site: Site, chain: list[Site]) -> int | None:
    """Where a modified residue belongs that was written after the whole chain, as some programs do."""
    for index, other in enumerate(chain):
        step = (site.number[0] or 0) - (other.number[0] or 0)
        if abs(step) == 1 and bonded(site, other):
            return index + (step == 1)
    return None


def _listed_names(structure: gemmi.Structure, chain: str, first: Site) -> list[str]:
    entity = structure.get_entity(first.residue.entity_id or chain)
    return [] if entity is None else [gemmi.Entity.first_mon(item) for item in entity.full_sequence]


def protein_chains(structure: gemmi.Structure) -> list[Chain]:
    """The protein chains of the first model, in file order."""
    modified = {
        residue.res_id.name for residue in structure.mod_residues if letter_of(residue.parent_comp_id)
    }
    molecules: dict[str, list[list[Site]]] = {}
    for part in structure[0] if len(structure) else ():
        sites = _amino_acids(part, modified)
        if len(sites) == 1:
            sites = [sites[0]._replace(hetero=True)]  # a lone amino acid after TER may be a ligand
        for segment in _segments(sites):
            _join(molecules.setdefault(part.name, []), segment)

    chains = []
    for name, copies in molecules.items():
        listed = _listed_names(structure, name, copies[0][0])
        kept = [sites for copy in copies if len(sites := _without_ligands(copy, listed)) > 1]
        for count, sites in enumerate(kept, 1):
            chains.append(Chain(name if len(kept) == 1 else f"{name}{count}", sites, listed))
    return chains


def _segments(sites: list[Site]) -> list[list[Site]]:
    """Split where a simulation's segment id changes."""
    if not sites or sites[0].residue.segment == sites[-1].residue.segment:
        return [sites] if sites else []
    return [list(run) for _, run in groupby(sites, key=lambda site: site.residue.segment)]


def _join(molecules: list[list[Site]], segment: list[Site]) -> None:
    """A TER record or a new segment begins another molecule only where the numbering starts again."""
    numbers = {site.number for site in segment if not site.hetero}
    if molecules and not (numbers and any(site.number in numbers for site in molecules[-1])):
        molecules[-1] += segment
    else:
        molecules.append(segment)

"""FASTA and its dialects: aligned FASTA, A3M, PIR, and the inputs and outputs of structure predictors."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..runtime.machine import require_memory
from .files import Remark, stem
from .naming import Found
from .printable import printable
from .protein import Protein
from .residue_names import letter_of
from .sequences import DNA_MESSAGE, clean_sequence, is_nucleic

_SHORTEST_DNA_FILE = 8
_A3M_ANNOTATIONS = frozenset({"ss_dssp", "sa_dssp", "ss_pred", "ss_conf"})
_CHAIN_LENGTHS = re.compile(r"#(\d+(?:,\d+)*)\s+\d+(?:,\d+)*")
_PIR_TITLE = re.compile(r"(?:P1|F1|D[LC1]|R[LC1]|N[13]|XX);")
_ALIGNMENT_SUFFIX = re.compile(r"\.(a2m|a3m|afa|aln|ali|pir)(\.gz)?$", re.I)
# Boltz writes `B|ccd`, Chai `ligand|name=...`, and the PDB's pdb_seqres.txt `mol:na`.
_LIGAND_TITLE = re.compile(r"[^|\s]+\|(?:ccd|smiles)(?:\||$)|(?:ligand|glycan)\||\S+ mol:na ", re.I)
_NUCLEIC_TITLE = re.compile(r"[^|\s]+\|[dr]na(?:\||$)|[dr]na\|", re.I)
_LIGAND_CHAIN = re.compile(r"(?:^|:)(?:smiles|ccd|dna|rna)\|[^:]*", re.I)
_MODIFIED = re.compile(r"\(([A-Z0-9]{3})\)|\[([A-Z0-9]{3})\]")
_ANNOTATION_TITLE = re.compile(r"\S*(?<![a-z0-9])(?:secstr|dssp|ss[38]?)(?:\s|$)", re.I)
_SECONDARY_STRUCTURE = re.compile(r"[-.~ HECLGITSBP]+", re.I)
_TOPOLOGY = re.compile(r"[.IOMSBPH]+", re.I)
_SHORTEST_ANNOTATION = 8

_NO_PROTEIN = "passed over {:,} ligand(s), nucleic acid(s) or annotation record(s)"
_ONLY_GAPS = "passed over {:,} row(s) of an alignment that hold only gaps"
_ANNOTATED = "passed over the lines of secondary structure or topology in {:,} record(s)"


class _Record(NamedTuple):
    title: str
    lines: list[str]
    lengths: list[int]
    """The alignment columns of each chain of a ColabFold complex."""


def _records(content: bytes) -> list[_Record]:
    """Blank lines are kept, since one may be a PIR entry's description."""
    records: list[_Record] = []
    lines: list[str] = []
    lengths: list[int] = []
    for line in map(str.strip, io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors="replace")):
        if (first := line[:1]) == ">":
            records.append(_Record(line[1:].lstrip(), lines := [], lengths))
        elif first not in ("#", ";") and line != "[success]":  # BioMart's last line
            lines.append(line)
        elif chains := _CHAIN_LENGTHS.fullmatch(line):
            lengths = [int(length) for length in chains[1].split(",")]
    return records


def _sequence_lines(record: _Record) -> list[str]:
    """A PIR entry has a description on its second line, and its comments after the star."""
    lines = record.lines
    if _PIR_TITLE.match(record.title) and any(lines[1:]):
        body, star, _ = "\n".join(lines[1:]).partition("*")
        if not re.fullmatch(r"[-A-Z]{30,}|[-A-Z]+\*" if star else r"[-A-Z]+\*?", lines[0]):
            lines = body.split("\n")
    return list(filter(None, lines))


def _is_annotation(text: str) -> bool:
    """Letters for secondary structure are mostly H, E and C. Those for topology come in long runs."""
    upper = text.upper()
    if _SECONDARY_STRUCTURE.fullmatch(upper) and sum(map(upper.count, "HECL-~.")) >= 0.6 * len(upper):
        return True
    return bool(_TOPOLOGY.fullmatch(upper)) and len(re.findall(r"(.)\1*", upper)) <= len(upper) / 4


def _without_annotation(lines: list[str]) -> list[str]:
    """Drop lines that give a letter for each residue: after the sequence, or after each of its lines."""
    half = len(lines) // 2
    if half and len(lines) % 2 == 0:
        for residues, marks in ((lines[:half], lines[half:]), (lines[::2], lines[1::2])):
            if len(residues[-1].rstrip("*")) != len(marks[-1]):
                continue
            sequence, annotation = "".join(residues).rstrip("*"), "".join(marks)
            # A row of an alignment may end in a line that is mostly gaps.
            gapped = "-" in sequence or ("-" in annotation and not re.search("HHH|EEE", annotation))
            fits = len(sequence) == len(annotation) >= _SHORTEST_ANNOTATION and not gapped
            if fits and _is_annotation(annotation) and not _is_annotation(sequence):
                return residues
    return lines


def _is_alignment(texts: list[str], path: Path) -> bool:
    """Only in an alignment is a dot a gap. Gene finders write a stop as one."""
    if _ALIGNMENT_SUFFIX.search(path.name) or any("-" in text for text in texts):
        return True
    return len(texts) > 1 and len({len("".join(text.split())) for text in texts}) == 1


def _is_no_protein(title: str, text: str) -> bool:
    if "|" in title and _NUCLEIC_TITLE.match(title):
        return not _MODIFIED.sub("", text).upper().strip("ACGTUN\n")
    if title.endswith((":secstr", ":disorder")):
        return True
    if _SECONDARY_STRUCTURE.fullmatch(text[:50].replace("\n", "")) and _ANNOTATION_TITLE.match(title):
        return _is_annotation(text.replace("\n", ""))
    return bool(_LIGAND_TITLE.match(title))


def _complex_chains(record: _Record, name: str, text: str, source: str) -> list[tuple[str, str]]:
    """Cut a row of a ColabFold alignment, whose lower-case insertions take no column."""
    columns = re.findall(r"[a-z.]*[^a-z.][a-z.]*", "".join(text.split()))
    if len(columns) != sum(record.lengths):
        raise InputError(
            f"{source}: has {len(columns):,} columns, but the '#' line gives {sum(record.lengths):,}"
        )
    parts, count = [], len(record.lengths)
    for length in record.lengths:
        parts.append("".join(columns[:length]))
        del columns[:length]
    present = [index for index, part in enumerate(parts) if part.strip("-.")]
    # A paired row joins the headers of its chains with tabs. An unpaired one has its scores after tabs.
    fields = record.title.split("\t")
    if len(fields) == count or (len(present) > 1 and len(fields) % count == 0):
        names = [(field.split() or [name])[0] for field in fields[:: len(fields) // count]]
    else:
        names = [name if len(present) == 1 else f"{name}_{number}" for number in range(1, count + 1)]
    return [(names[index], parts[index]) for index in present]


def _chains(record: _Record, name: str, text: str, source: str) -> list[tuple[str, str]]:
    """The id and the text of each chain of a record."""
    if len(record.lengths) > 1:
        return _complex_chains(record, name, text, source)
    if (":" not in text and "/" not in text) or text.upper().lstrip("#") == "N/A":
        return [(name, text)]
    if " " in text and re.search("[a-z]{2} [a-z]|[a-z]: ", text):
        raise InputError(f"{source}: holds words in place of a sequence: {text[:60]!r}")
    parts = [part for part in re.split("[:/]", text) if part.strip("-.*\n ")] or [""]
    return [(name if len(parts) == 1 else f"{name}_{number}", part) for number, part in enumerate(parts, 1)]


def _proteins(record: _Record, name: str, text: str, source: str, aligned: bool) -> list[Protein]:
    named = f"{source} ({name})"
    if "\ufffd" in name:
        raise InputError(f"{source}: the id {name!r} is not UTF-8 text; save the file as UTF-8")
    if "(" in text or "[" in text:
        text = _MODIFIED.sub(lambda found: letter_of(found[1] or found[2]) or "X", text)
    proteins, description = [], printable(" ".join(record.title.split()[1:]))
    for chain, part in _chains(record, name, text, named):
        letters = clean_sequence(part, named)
        if not aligned and "." in (body := "".join(part.split()).rstrip(".*")):
            raise InputError(
                f"{named}: '.' at position {body.index('.') + 1} is a stop, or a gap in a file that is no "
                "alignment; cut the sequence there, or remove the dots"
            )
        proteins.append(Protein(chain, letters, source=source, description=description))
    return proteins


def read_fasta(content: bytes, path: Path) -> Iterator[Found | Remark | InputError]:
    """Yield each protein, or what is wrong with its record, so that one bad record hides no other."""
    require_memory(5 * len(content), f"Reading {path}", "Split the file.")
    wanted = []
    for number, record in enumerate(_records(content), 1):
        name = record.title.split(maxsplit=1)[0] if record.title else f"{stem(path.name)}#{number}"
        if name in _A3M_ANNOTATIONS:
            continue
        lines = _sequence_lines(record)
        if len(kept := _without_annotation(lines)) < len(lines):
            yield Remark(_ANNOTATED, name)
        text = "\n".join(kept)
        record.lines.clear()  # they take twice the memory of the text
        if "|" in text and _LIGAND_CHAIN.search(text):
            text = _LIGAND_CHAIN.sub("", text)
            yield Remark(_NO_PROTEIN, name)
        if _is_no_protein(record.title, text):
            yield Remark(_NO_PROTEIN, name)
        elif text and not text.strip("-.\n"):
            yield Remark(_ONLY_GAPS, name)
        else:
            wanted.append((number, record, name, text))

    texts = [text for *_, text in wanted]
    if texts and all(is_nucleic(text.replace("\n", ""), _SHORTEST_DNA_FILE) for text in texts):
        raise InputError(f"{path}: {DNA_MESSAGE}")
    aligned, longest = _is_alignment(texts, path), max(map(len, texts), default=0)
    for number, record, name, text in wanted:
        source = f"{path}, record {number}"
        try:
            # R writes NA for a missing sequence, but in a library of peptides it is one.
            if text == "NA" and longest > _SHORTEST_ANNOTATION:
                raise InputError(f"{source} ({name}): holds 'NA' in place of a sequence")
            for protein in _proteins(record, name, text, source, aligned):
                yield Found(protein, path, (name,))
        except InputError as error:
            yield error

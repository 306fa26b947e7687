"""Clusters of similar sequences, which count as one observation."""

import math
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopal
from numpy.typing import NDArray

from ..errors import InputError
from ..io.protein import Protein
from ..machine import thread_count
from ..progress import Progress, silent

METHODS = ("auto", "builtin", "mmseqs")
MOST_FOR_BUILTIN = 20_000
"""Past this many sequences "auto" prefers MMseqs2, since the built-in method scores every pair."""
LONGEST_COMPARED = 5_000
"""An alignment takes memory in the square of the length, so only this many leading residues are aligned."""

# BLAST's gap costs for BLOSUM62, with the Karlin-Altschul constants that belong to them.
GAP_OPEN, GAP_EXTEND = 12, 1
LAMBDA, KAPPA = 0.267, 0.041
CHANCE_HITS_PER_SEQUENCE = 0.1
NEAR_COPY_SCORE_PER_RESIDUE = 3.5
"""A peptide is too short for any score to be significant, but one this high is still a near copy."""
STAGE = "Clustering sequences"


def clustering_method(method: str, sequences: int) -> str:
    """Check `method`, and settle "auto" for this many sequences."""
    if method not in METHODS:
        raise InputError(f"there is no clustering method {method!r}; choose from {', '.join(METHODS)}")
    installed = shutil.which("mmseqs") is not None
    if method == "mmseqs" and not installed:
        raise InputError(
            "the program mmseqs is not on the PATH. Install MMseqs2, or use the method 'builtin'"
        )
    if method == "auto":
        return "mmseqs" if installed and sequences > MOST_FOR_BUILTIN else "builtin"
    return method


def cluster_sequences(
    sequences: Iterable[str | Protein],
    identity: float = 0.3,
    coverage: float = 0.8,
    *,
    method: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> NDArray[np.int64]:
    """Number the clusters of `sequences` from 0, in order of first appearance. Returns (sequences,).

    Two sequences join if their best local alignment scores above chance, spans `coverage` of both, and has
    `identity` of its columns identical. Their lengths must also be within the ratio `coverage`.
    A cluster is all that such links connect.

    Args:
        method: "builtin" aligns every pair of similar length; "mmseqs" runs MMseqs2, which is faster on
            large sets and may miss a link; "auto" is "builtin" up to 20,000 sequences.
    """
    for name, share in (("identity", identity), ("coverage", coverage)):
        if not 0 < share <= 1:
            raise InputError(f"{name} must be a fraction above 0 and at most 1, such as 0.3, not {share!r}")
    if isinstance(sequences, str):
        raise InputError("sequences must be a list of sequences, not one string")
    letters = [_letters(item, index) for index, item in enumerate(sequences)]
    distinct = sorted(set(letters), key=lambda sequence: (len(sequence), sequence))
    link = _link_by_mmseqs if clustering_method(method, len(letters)) == "mmseqs" else _link_by_alignment
    threads = thread_count(threads)
    groups = (
        link(distinct, identity, coverage, threads, progress) if len(distinct) > 1 else [0] * len(distinct)
    )
    group_of = dict(zip(distinct, groups, strict=True))
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(group_of[item], len(numbers)) for item in letters], dtype=np.int64)


def _letters(item: str | Protein, index: int) -> str:
    sequence = item.sequence if isinstance(item, Protein) else item
    if not (isinstance(sequence, str) and sequence.isascii() and sequence.isalpha()):
        name = repr(item.id) if isinstance(item, Protein) else index
        raise InputError(f"sequence {name} must be one or more letters, with no gaps or spaces")
    return re.sub("[JOU]", "X", sequence.upper())


def _link_by_alignment(
    by_length: list[str], identity: float, coverage: float, threads: int, progress: Progress
) -> list[int]:
    """Single linkage over Smith-Waterman alignments. Pairs that are already connected are not aligned."""
    lengths = np.array([len(sequence) for sequence in by_length])
    ends = np.searchsorted(lengths, lengths / coverage + 1e-9, side="right")
    database = pyopal.Database(sequence[:LONGEST_COMPARED] for sequence in by_length)
    compared = np.minimum(lengths, LONGEST_COMPARED)
    aligner = pyopal.Aligner("BLOSUM62", gap_open=GAP_OPEN, gap_extend=GAP_EXTEND)
    search_space = math.log(KAPPA * len(by_length) / CHANCE_HITS_PER_SEQUENCE)
    groups = np.arange(len(by_length))
    merging = threading.Lock()

    def similar(hit: pyopal.FullResult) -> bool:
        identical = hit.alignment.count("M") / len(hit.alignment)
        spans = (hit.query_end - hit.query_start + 1, hit.target_end - hit.target_start + 1)
        covered = min(spans[0] / hit.query_length, spans[1] / hit.target_length)
        return identical >= identity and covered >= coverage

    def link_to_longer(index: int) -> None:
        query = by_length[index][:LONGEST_COMPARED]
        with merging:
            others = index + 1 + np.flatnonzero(groups[index + 1 : ends[index]] != groups[index])
        hits = aligner.align(query, database.extract(others.tolist()), mode="score", overflow="simple")
        significant = (search_space + np.log(len(query) * compared[others])) / LAMBDA
        needed = np.minimum(significant, NEAR_COPY_SCORE_PER_RESIDUE * len(query))
        for other in others[[hit.score for hit in hits] >= needed].tolist():
            if groups[other] == groups[index]:
                continue
            if similar(aligner.align(query, database, mode="full", start=other, end=other + 1)[0]):
                with merging:
                    groups[groups == groups[other]] = groups[index]

    work = np.cumsum(compared**2 * (ends - np.arange(len(ends))))
    with ThreadPoolExecutor(threads) as pool:
        for done, _ in zip(work, pool.map(link_to_longer, range(len(by_length))), strict=True):
            progress(STAGE, float(done), float(work[-1]))
    return groups.tolist()


def _link_by_mmseqs(
    sequences: list[str], identity: float, coverage: float, threads: int, progress: Progress
) -> list[int]:
    progress(STAGE, 0, 1)
    with tempfile.TemporaryDirectory(prefix="protcurve-") as folder:
        records = (f">{index}\n{sequence}\n" for index, sequence in enumerate(sequences))
        Path(folder, "input.fasta").write_text("".join(records))
        command = (
            "mmseqs easy-cluster input.fasta output scratch --dbtype 1 --cov-mode 0 --cluster-mode 1 "
            f"--alignment-mode 3 --cluster-steps 1 -s 6 --min-seq-id {identity} -c {coverage} "
            f"--threads {threads} -v 1"
        )
        run = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, check=False)
        if run.returncode:
            raise OSError(f"mmseqs failed with status {run.returncode}: {(run.stdout + run.stderr)[-500:]}")
        representatives, members = np.loadtxt(Path(folder, "output_cluster.tsv"), dtype=int, ndmin=2).T
    progress(STAGE, 1, 1)
    return representatives[np.argsort(members)].tolist()

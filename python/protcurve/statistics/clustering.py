"""Clusters of similar sequences, which count as one observation."""

import math
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyopal
from numpy.typing import NDArray

from .. import __version__
from ..errors import InputError
from ..io.clusters import Clusters, cluster_numbers
from ..io.protein import Protein
from ..runtime.digests import fingerprint
from ..runtime.machine import thread_count
from ..runtime.pieces import Pieces
from ..runtime.progress import Progress, silent
from .shared_words import likely_relatives

METHODS = ("auto", "builtin", "words", "mmseqs")
HOMOLOGUE_COVERAGE, IDENTITY_COVERAGE = 0.5, 0.8
MOST_FOR_BUILTIN = 20_000
"""Past this many sequences "auto" turns to another method, since "builtin" scores every pair."""
RESIDUES_OF_A_DOMAIN = 100
ROUNDS = (2, 4, 8)
"""In each round of the method "words", how many of its likeliest relatives a sequence is aligned with."""
LONGEST_COMPARED = 5_000
"""An alignment takes memory in the square of the length, so only this many leading residues are aligned."""

# BLAST's gap costs for BLOSUM62, with the Karlin-Altschul constants that belong to them.
GAP_OPEN, GAP_EXTEND = 12, 1
LAMBDA, KAPPA = 0.267, 0.041
UNGAPPED_LAMBDA = 0.3176
CHANCE_HITS_PER_SEQUENCE = 0.05
NEAR_COPY_SCORE_PER_RESIDUE = 3.5
"""A peptide is too short for any score to be significant, but one this high is still a near copy."""
ALIGNER = pyopal.Aligner("BLOSUM62", gap_open=GAP_OPEN, gap_extend=GAP_EXTEND)
# Lambda is the largest scale at which the mean of exp(scale * score) is at most 1. These scales are tried.
FACTORS = np.linspace(0.5, 1, 51)
ODDS = np.exp(np.multiply.outer(UNGAPPED_LAMBDA * FACTORS, np.array(ALIGNER.scoring_matrix)))
STAGE = "Clustering sequences"


@dataclass(frozen=True)
class Rule:
    """When two sequences join, and which program finds out."""

    identity: float
    coverage: float
    method: str

    @classmethod
    def checked(cls, identity: float | None, coverage: float | None, method: str, sequences: int) -> "Rule":
        """The rule for the arguments of `cluster_sequences`, with its defaults settled."""
        for name, share in (("identity", identity), ("coverage", coverage)):
            if share is not None and not 0 < share <= 1:
                raise InputError(f"{name} must be a fraction above 0 and at most 1, not {share!r}")
        if method not in METHODS:
            raise InputError(f"there is no clustering method {method!r}; choose from {', '.join(METHODS)}")
        installed = shutil.which("mmseqs") is not None
        if method == "mmseqs" and not installed:
            raise InputError("mmseqs is not on the PATH. Install MMseqs2, or use the method 'builtin'")
        if method == "auto":
            method = "builtin" if sequences <= MOST_FOR_BUILTIN else "mmseqs" if installed else "words"
        usual_coverage = HOMOLOGUE_COVERAGE if identity is None else IDENTITY_COVERAGE
        return cls(identity or 0.0, coverage or usual_coverage, method)

    def __str__(self) -> str:
        likeness = f"{self.identity:.0%} identity" if self.identity else "a significant alignment"
        how = {"mmseqs": ", by MMseqs2", "words": ", among sequences that share long words"}
        return f"{likeness} over {self.coverage:.0%} of both lengths{how.get(self.method, '')}"


def cluster_sequences(
    sequences: Iterable[str | Protein],
    identity: float | None = None,
    coverage: float | None = None,
    *,
    method: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> NDArray[np.int64]:
    """Number the clusters of `sequences` from 0, in order of first appearance. Returns (sequences,).

    Two sequences join if their best local alignment scores above chance and spans `coverage` of both, and
    the shorter is `coverage` of the longer or more. A cluster is all that such links connect.

    Args:
        identity: The share of the alignment's columns that must also be identical, such as 0.3. By default
            there is none, because homologues below 30% identity are still not independent.
        coverage: Default: 0.5, or 0.8 with an `identity`.
        method: "builtin" aligns every pair of like length; "words" aligns only those that share the most
            long words, and "mmseqs" runs MMseqs2: both are faster on large sets, and find fewer remote links.
            "auto" is "builtin" up to 20,000 sequences, then "mmseqs" if it is installed, or else "words".

    Examples:
        >>> proteins = pc.example()
        >>> clusters = pc.cluster_sequences(proteins)
        >>> {int(cluster) for cluster, protein in zip(clusters, proteins) if protein.label == "trypsin-like"}
        {0}
    """
    if isinstance(sequences, str):
        raise InputError("sequences must be a list of sequences, not one string")
    letters = [_letters(item, index) for index, item in enumerate(sequences)]
    rule, threads = Rule.checked(identity, coverage, method, len(letters)), thread_count(threads)
    distinct = sorted(set(letters), key=lambda sequence: (len(sequence), sequence))
    if len(distinct) < 2:
        return np.zeros(len(letters), dtype=np.int64)
    link = _link_by_mmseqs if rule.method == "mmseqs" else _link_by_alignment
    group_of = dict(zip(distinct, link(distinct, rule, threads, progress), strict=True))
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(group_of[item], len(numbers)) for item in letters], dtype=np.int64)


def settle_clusters(
    proteins: Sequence[Protein],
    clusters: Clusters,
    pieces: Pieces | None,
    threads: int | None,
    progress: Progress,
    identity: float | None = None,
    coverage: float | None = None,
) -> tuple[np.ndarray, str]:
    """Each protein's cluster, as given or by a method, and how they came about. What is found is kept."""
    if not (isinstance(clusters, str) and clusters in METHODS):
        if identity is not None or coverage is not None:
            raise InputError(
                "identity and coverage are for making clusters, so they do not go with given ones"
            )
        return cluster_numbers(clusters, [protein.id for protein in proteins]), "as given"
    # Aligning every pair costs the square of the residues, so a long protein counts as several.
    size = max(len(proteins), sum(len(protein.sequence) for protein in proteins) // RESIDUES_OF_A_DOMAIN)
    rule = Rule.checked(identity, coverage, clusters, size)
    key = fingerprint([__version__, repr(rule), *(protein.sequence for protein in proteins)])
    if (found := pieces.read(key) if pieces else None) is None:
        how: dict[str, Any] = {"method": rule.method, "threads": threads, "progress": progress}
        found = {"clusters": cluster_sequences(proteins, identity, coverage, **how)}
        if pieces:
            pieces.write(key, found)
    return found["clusters"], f"joined by {rule}"


def _letters(item: str | Protein, index: int) -> str:
    sequence = item.sequence if isinstance(item, Protein) else item
    if not (isinstance(sequence, str) and sequence.isascii() and sequence.isalpha()):
        name = repr(item.id) if isinstance(item, Protein) else index
        raise InputError(f"sequence {name} must be one or more letters, with no gaps or spaces")
    return re.sub("[JOU]", "X", sequence.upper())


def _composition_factor(first: str, second: str) -> float:
    """Discounts the score of two sequences that are rich in the same residues, by up to half, as BLAST does.

    It is the Karlin-Altschul lambda for their compositions, over that for ordinary proteins.
    """
    alphabet = ALIGNER.alphabet
    first_shares, second_shares = (
        np.bincount(np.frombuffer(alphabet.encode(text.encode()), np.uint8), minlength=len(alphabet))
        / len(text)
        for text in (first, second)
    )
    return float(FACTORS[ODDS @ second_shares @ first_shares <= 1].max(initial=FACTORS[0]))


def _link_by_alignment(by_length: list[str], rule: Rule, threads: int, progress: Progress) -> list[int]:
    """Single linkage over Smith-Waterman alignments. Pairs that are already connected are not aligned."""
    lengths = np.array([len(sequence) for sequence in by_length])
    ends = np.searchsorted(lengths, lengths / rule.coverage + 1e-9, side="right")
    database = pyopal.Database(sequence[:LONGEST_COMPARED] for sequence in by_length)
    compared = np.minimum(lengths, LONGEST_COMPARED)
    search_space = math.log(KAPPA * len(by_length) / CHANCE_HITS_PER_SEQUENCE)
    groups = np.arange(len(by_length))
    merging = threading.Lock()

    def similar(hit: pyopal.FullResult) -> bool:
        identical = hit.alignment.count("M") / len(hit.alignment)
        spans = (hit.query_end - hit.query_start + 1, hit.target_end - hit.target_start + 1)
        covered = min(spans[0] / hit.query_length, spans[1] / hit.target_length)
        return identical >= rule.identity and covered >= rule.coverage

    def link_to_longer(index: int, among: np.ndarray | None = None) -> None:
        query = by_length[index][:LONGEST_COMPARED]
        others = np.arange(index + 1, ends[index]) if among is None else among
        with merging:
            others = others[groups[others] != groups[index]]
        hits = ALIGNER.align(query, database.extract(others.tolist()), mode="score", overflow="simple")
        significant = (search_space + np.log(len(query) * compared[others])) / LAMBDA
        scores = np.array([hit.score for hit in hits])
        near_copies = scores >= NEAR_COPY_SCORE_PER_RESIDUE * len(query)
        for place in np.flatnonzero(near_copies | (scores >= significant)):
            other = int(others[place])
            if groups[other] == groups[index]:
                continue
            adjusted = scores[place] * _composition_factor(query, by_length[other])
            if adjusted < significant[place] and not near_copies[place]:
                continue
            if similar(ALIGNER.align(query, database, mode="full", start=other, end=other + 1)[0]):
                with merging:
                    groups[groups == groups[other]] = groups[index]

    with ThreadPoolExecutor(threads) as pool:
        if rule.method == "builtin":
            work = np.cumsum(compared**2 * (ends - np.arange(len(ends))))
            for done, _ in zip(work, pool.map(link_to_longer, range(len(by_length))), strict=True):
                progress(STAGE, float(done), float(work[-1]))
            return groups.tolist()
        progress(STAGE, 0, len(ROUNDS))
        pairs = likely_relatives([sequence[:LONGEST_COMPARED] for sequence in by_length])
        pairs = pairs[:, pairs[1] < ends[pairs[0]]]
        # Near copies crowd out a sequence's other relatives until a round has joined them.
        for done, most in enumerate(ROUNDS, 1):
            pairs = pairs[:, groups[pairs[0]] != groups[pairs[1]]]
            order = np.argsort(pairs[0], kind="stable")
            shorter, starts, counts = np.unique(pairs[0, order], return_index=True, return_counts=True)
            now = [order[start : start + n] for start, n in zip(starts, counts.clip(max=most), strict=True)]
            list(pool.map(link_to_longer, shorter.tolist(), (pairs[1, places] for places in now)))
            pairs = np.delete(pairs, np.concatenate([order[:0], *now]), axis=1)
            progress(STAGE, done, len(ROUNDS))
    return groups.tolist()


def _link_by_mmseqs(sequences: list[str], rule: Rule, threads: int, progress: Progress) -> list[int]:
    progress(STAGE, 0, 1)
    with tempfile.TemporaryDirectory(prefix="protcurve-") as folder:
        records = (f">{index}\n{sequence}\n" for index, sequence in enumerate(sequences))
        Path(folder, "input.fasta").write_text("".join(records))
        command = (
            "mmseqs easy-cluster input.fasta output scratch --dbtype 1 --cov-mode 0 --cluster-mode 1 "
            f"--alignment-mode 3 --cluster-steps 1 -s 6 --min-seq-id {rule.identity} -c {rule.coverage} "
            f"-e {CHANCE_HITS_PER_SEQUENCE} --threads {threads} -v 1"
        )
        run = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, check=False)
        if run.returncode:
            raise OSError(f"mmseqs failed with status {run.returncode}: {(run.stdout + run.stderr)[-500:]}")
        representatives, members = np.loadtxt(Path(folder, "output_cluster.tsv"), dtype=int, ndmin=2).T
    progress(STAGE, 1, 1)
    return representatives[np.argsort(members)].tolist()

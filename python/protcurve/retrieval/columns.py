"""Hits as the rows of a table: protcurve's own, or the twelve columns of BLAST's tabular format."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..geometry.structure.superposition import mean_tm_score
from ..io.protein import Protein
from ..runtime.arrays import Floats, Indices
from .candidates import as_cosines
from .chance import two_digits
from .domains import DomainHits
from .search import Hits

COLUMNS = ["query", "target", "rank", "distance", "label"]
SUPERPOSITION_COLUMNS = ["tm_score", "tm_query", "tm_target", "rmsd", "aligned"]
SPAN_COLUMNS = ["query_start", "query_end", "target_start", "target_end"]
DOMAIN_COLUMNS = ["chance", "region", "score", *SPAN_COLUMNS]
# A fit cannot tell higher ones apart.
LARGEST_E_VALUE = 10


class Names(Protocol):
    @property
    def ids(self) -> Sequence[str]: ...
    @property
    def labels(self) -> Sequence[str | None]: ...
    @property
    def sequences(self) -> Sequence[str]: ...


def kept_hits(
    queries: Iterable[Protein], targets: Names, hits: Hits, k: int, no_self: bool
) -> tuple[Indices, ...]:
    """The query, the place among its hits and the rank of each hit that is listed."""
    kept = []
    for number, (query, indices) in enumerate(zip(queries, hits.indices, strict=True)):
        places = [n for n, index in enumerate(indices) if not (no_self and targets.ids[index] == query.id)]
        kept += [(number, place, rank) for rank, place in enumerate(places[:k], 1)]
    return tuple(np.array(kept, np.int64).reshape(-1, 3).T)


def _table(
    queries: Sequence[Protein],
    targets: Names,
    numbers: Indices,
    indices: Indices,
    ranks: Indices,
    distances: Floats,
) -> pd.DataFrame:
    rows = [
        (queries[number].id, targets.ids[index], rank, distance, targets.labels[index])
        for number, index, rank, distance in zip(numbers, indices, ranks, distances.round(7), strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def whole_table(
    queries: Sequence[Protein], targets: Names, hits: Hits, kept: tuple[Indices, ...]
) -> pd.DataFrame:
    places = kept[:2]
    table = _table(queries, targets, kept[0], hits.indices[places], kept[2], hits.distances[places])
    if hits.tm_scores is not None and hits.rmsd is not None and hits.aligned is not None:
        scores = [mean_tm_score(hits.tm_scores), *np.moveaxis(hits.tm_scores, -1, 0)]
        values = [*np.round(scores, 4), hits.rmsd.round(2), hits.aligned]
        for name, column in zip(SUPERPOSITION_COLUMNS, values, strict=True):
            table[name] = column[places]
    else:
        table["chance"] = None if hits.chance is None else two_digits(hits.chance[places])
    return table


def domain_table(queries: Sequence[Protein], targets: Names, hits: DomainHits) -> pd.DataFrame:
    return _table(queries, targets, hits.queries, hits.indices, hits.ranks, hits.distances).assign(
        chance=None if hits.chance is None else two_digits(hits.chance),
        region=hits.regions,
        score=hits.scores.round(3),
        **{name: getattr(hits, name) for name in SPAN_COLUMNS},
    )


def whole_blast_table(
    queries: Sequence[Protein],
    targets: Names,
    hits: Hits,
    kept: tuple[Indices, ...],
    pairs: list[list[Indices]],
) -> pd.DataFrame:
    """`pairs` holds the local match of each hit, and the score is the cosine of the whole match."""
    places = kept[:2]
    own, chance = (
        [pairs[i][j] for i, j in zip(*places, strict=True)],
        None if hits.chance is None else hits.chance[places],
    )
    return _blast_table(
        queries, targets, kept[0], hits.indices[places], own, chance, as_cosines(hits.distances[places])
    )


def domain_blast_table(queries: Sequence[Protein], targets: Names, hits: DomainHits) -> pd.DataFrame:
    return _blast_table(queries, targets, hits.queries, hits.indices, hits.pairs, hits.chance, hits.scores)


def _blast_table(
    queries: Sequence[Protein],
    targets: Names,
    numbers: Indices,
    indices: Indices,
    pairs: list[Indices],
    chance: Floats | None,
    scores: Floats,
) -> pd.DataFrame:
    rows = [
        [queries[n].id, targets.ids[index], *_alignment(own, queries[n].sequence, targets.sequences[index])]
        for n, index, own in zip(numbers, indices, pairs, strict=True)
    ]
    return pd.DataFrame(rows).assign(
        evalue=None if chance is None else _e_values(chance), score=scores.round(4)
    )


def _alignment(pairs: Indices, query: str, target: str) -> list[Any]:
    """From pident to send. A step stands for its first residue, and the last step for both of its own."""
    if not len(pairs):
        return [0.0, *[0] * 7]
    residues = np.vstack([pairs, pairs[-1] + 1])
    same, gaps = sum(query[i] == target[j] for i, j in residues.tolist()), np.diff(residues, axis=0) - 1
    length, ends = len(residues) + gaps.sum(), residues[[0, -1]].T + 1
    return [round(100 * same / length, 1), length, len(residues) - same, np.count_nonzero(gaps), *ends.flat]


def _e_values(chance: Floats) -> list[float]:
    """An E-value is the mean of a Poisson count, and `chance` is how often that count is not 0."""
    return two_digits(-np.log1p(-chance.clip(max=-np.expm1(-LARGEST_E_VALUE))))

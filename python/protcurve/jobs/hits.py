"""A search's table of hits, written in pieces so that it can be resumed and shared out."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..geometry.search import Hits
from ..io.atomic import atomic_path
from ..io.protein import Protein
from ..parallel.shards import Shard

QUERIES_PER_PIECE = 4096
COLUMNS = ["query", "target", "rank", "distance", "label"]


def hit_table(
    hits: Hits, queries: Sequence[Protein], targets: Sequence[Protein], k: int, keep_self: bool
) -> pd.DataFrame:
    """Up to `k` rows per query, ranked from 1. `keep_self` keeps the target that has the query's id."""
    rows = []
    for query, indices, distances in zip(
        queries, hits.indices.tolist(), hits.distances.tolist(), strict=True
    ):
        found = ((targets[index], distance) for index, distance in zip(indices, distances, strict=True))
        kept = [(target, distance) for target, distance in found if keep_self or target.id != query.id]
        rows += [
            (query.id, target.id, rank, round(distance, 7), target.label)
            for rank, (target, distance) in enumerate(kept[:k], 1)
        ]
    return pd.DataFrame(rows, columns=COLUMNS)


def cut_queries(queries: Sequence[Protein], shards: int) -> list[slice]:
    """Consecutive pieces with about as many residues each. Their number is a multiple of `shards`."""
    count = shards * -(-len(queries) // (shards * QUERIES_PER_PIECE))
    ends = np.cumsum([len(query.sequence) for query in queries])
    edges = np.searchsorted(ends * count, ends[-1] * np.arange(count + 1), "right").tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def pieces_of(shard: Shard, count: int) -> range:
    """Each shard takes a run of pieces, so that the shards' rows, one after another, are the whole table."""
    return range((shard.index - 1) * count // shard.count, shard.index * count // shard.count)


@dataclass(frozen=True)
class PiecedTable:
    """The `count` pieces of the table `path`. They lie beside it, in a folder that is named for the job."""

    path: Path
    job: str
    count: int

    @property
    def folder(self) -> Path:
        return self.path.with_name(f"{self.path.name}.{self.job[:16]}.pieces")

    def piece(self, number: int) -> Path:
        return self.folder / f"{number + 1}-of-{self.count}.tsv"

    def missing(self) -> list[int]:
        return [number for number in range(self.count) if not self.piece(number).exists()]

    def join(self) -> bool:
        """Write the table if every piece is there. Several shards may at once, and they write the same."""
        if self.missing():
            return not self.folder.exists()
        # A shard that finishes first clears away the pieces that this one is reading.
        with suppress(FileNotFoundError), atomic_path(self.path) as partial, partial.open("wb") as table:
            for number in range(self.count):
                with self.piece(number).open("rb") as piece:
                    if number:
                        piece.readline()
                    shutil.copyfileobj(piece, table)
        shutil.rmtree(self.folder, ignore_errors=True)
        return True

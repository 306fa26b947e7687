"""How well each metric finds a domain's SCOP superfamily, with hits of the same family left out.

`layers` scores every metric by layer on the corpus, which is where settings are chosen. `scop40` scores the
default search on queries that are not in the corpus.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import protcurve as pc
from protcurve.embedding.names import DEFAULT_MODEL

# The first of SCOP40's shuffled queries are set aside for tuning the first pass.
TUNING_QUERIES = 40


@dataclass(frozen=True)
class Domains:
    proteins: list[pc.Protein]
    families: np.ndarray

    @classmethod
    def corpus(cls, data: Path) -> "Domains":
        proteins = pc.read(data / "corpus.fasta", data / "corpus" / "labels.tsv", label_column="sccs")
        return cls(proteins, np.array([protein.label for protein in proteins]))

    @classmethod
    def scop40(cls, data: Path) -> "Domains":
        proteins = pc.read(data / "scop40.fasta.gz")
        return cls(proteins, np.array([protein.id.split("/")[1] for protein in proteins]))

    @property
    def superfamilies(self) -> np.ndarray:
        return np.array([family.rsplit(".", 1)[0] for family in self.families])

    def queries(self, without: Iterable[str] = ()) -> np.ndarray:
        """The domains whose superfamily has another family, shuffled."""
        answerable = pd.Series(self.families).groupby(self.superfamilies).transform("nunique") > 1
        fresh = ~np.isin([protein.id.split("/")[0] for protein in self.proteins], list(without))
        return np.random.default_rng(0).permutation(np.flatnonzero(answerable & fresh))

    def relevance(self, queries: np.ndarray, rankings: Iterable[np.ndarray]) -> list[np.ndarray]:
        """For each query, whether each of its ranked targets from other families is in its superfamily."""
        superfamilies = self.superfamilies
        return [
            superfamilies[ranking[self.families[ranking] != self.families[query]]] == superfamilies[query]
            for query, ranking in zip(queries, rankings, strict=True)
        ]


def ranked(distances: np.ndarray) -> np.ndarray:
    """Ties are broken at random, because files are often sorted by family."""
    return np.lexsort([np.random.default_rng(0).random(distances.shape), distances])


def top_hits(relevance: list[np.ndarray]) -> np.ndarray:
    return np.array([100.0 * row[0] for row in relevance])


def mean_average_precision(relevance: list[np.ndarray]) -> float:
    return float(np.mean([(np.cumsum(row) / np.arange(1, len(row) + 1))[row].mean() for row in relevance]))


def pooled_distances(layer: pc.Layer, queries: np.ndarray, metric: str = "cosine") -> np.ndarray:
    means = np.array([curve.mean(axis=0) for curve in layer])
    return cdist(means[queries], means, metric)


def length_distances(domains: Domains, queries: np.ndarray) -> np.ndarray:
    logs = np.log([len(protein.sequence) for protein in domains.proteins])
    return np.abs(logs[queries, None] - logs)


def mmseqs_distances(domains: Domains, queries: np.ndarray) -> np.ndarray:
    """E-values at the highest sensitivity. Targets that it does not report come last."""
    with tempfile.TemporaryDirectory() as folder:
        for name, indices in (("query", queries), ("target", range(len(domains.proteins)))):
            records = (f">{place}\n{domains.proteins[i].sequence}\n" for place, i in enumerate(indices))
            Path(folder, f"{name}.fasta").write_text("".join(records))
        command = "mmseqs easy-search query.fasta target.fasta hits tmp -s 7.5 -e 10000 --max-seqs 2000"
        options = ["--format-output", "query,target,evalue", "--threads", "1", "-v", "0"]
        subprocess.run([*command.split(), *options], cwd=folder, check=True)
        rows, columns, e_values = np.loadtxt(Path(folder, "hits"), unpack=True)
    distances = np.full((len(queries), len(domains.proteins)), np.inf)
    distances[rows.astype(int), columns.astype(int)] = e_values
    return distances


def without_model() -> dict[str, Callable[[Domains, np.ndarray], np.ndarray]]:
    return {"length alone": length_distances} | (
        {"MMseqs2": mmseqs_distances} if shutil.which("mmseqs") else {}
    )


def by_layer(arguments: argparse.Namespace) -> None:
    domains = Domains.corpus(arguments.data)
    if arguments.related_only:
        kept = np.sort(domains.queries())
        domains = Domains([domains.proteins[i] for i in kept], domains.families[kept])
    queries = domains.queries()[: arguments.queries or 150]

    def scores(distances: np.ndarray) -> str:
        relevance = domains.relevance(queries, ranked(distances))
        return f"{top_hits(relevance).mean():.1f} / {mean_average_precision(relevance):.3f}"

    print(f"Top-hit % / mean average precision; {len(queries)} queries, {len(domains.proteins):,} targets\n")
    for name, distances in without_model().items():
        print(f"{name}: {scores(distances(domains, queries))}")
    columns = ["Layer", *arguments.metrics, "mean pooling"]
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    embeddings = pc.embed(
        domains.proteins, arguments.model, layers=arguments.layers, threads=arguments.threads
    )
    for number, layer in embeddings.items():
        found = [
            pc.cdist(layer.take(queries), layer, name, threads=arguments.threads)
            for name in arguments.metrics
        ]
        print(
            f"| {number} | {' | '.join(map(scores, [*found, pooled_distances(layer, queries)]))} |",
            flush=True,
        )


def scop40_queries(domains: Domains, data: Path) -> np.ndarray:
    return domains.queries(without=[protein.id for protein in Domains.corpus(data).proteins])


def searched(domains: Domains, layer: pc.Layer, queries: np.ndarray, threads: int | None) -> list[np.ndarray]:
    """The default search's hits, with k raised from 10 where a query's own family could fill them all."""
    sizes = np.array([(domains.families == domains.families[query]).sum() for query in queries])
    ks = 10 * 2 ** np.ceil(np.log2(sizes // 10 + 1)).astype(int)
    rankings = {}
    for k in np.unique(ks):
        hits = pc.search(layer.take(queries[ks == k]), layer, k, threads=threads)
        rankings |= dict(zip(queries[ks == k], hits.indices, strict=True))
    return [rankings[query] for query in queries]


def held_out(arguments: argparse.Namespace) -> None:
    domains = Domains.scop40(arguments.data)
    queries = scop40_queries(domains, arguments.data)[TUNING_QUERIES:][: arguments.queries or 1000]
    number = pc.search_layer(pc.model_info(arguments.model).layers)
    layer = pc.embed(domains.proteins, arguments.model, layers=[number], threads=arguments.threads)[number]
    rankings = {"default search": searched(domains, layer, queries, arguments.threads)}
    for metric in ("cosine", "euclidean"):
        rankings[f"mean pooling, {metric}"] = ranked(pooled_distances(layer, queries, metric))
    rankings |= {name: ranked(distances(domains, queries)) for name, distances in without_model().items()}

    print(f"Layer {number}; {len(queries)} queries, {len(domains.proteins):,} targets\n")
    print("| Method | Top hit (%) | Points behind the search (95% interval) |\n|---|---|---|")
    right = {name: top_hits(domains.relevance(queries, found)) for name, found in rankings.items()}
    for name, hits in right.items():
        gaps = right["default search"] - hits
        margin = 1.96 * gaps.std(ddof=1) / np.sqrt(len(gaps))
        print(f"| {name} | {hits.mean():.1f} | {gaps.mean():.1f} ± {margin:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.retrieval", description=__doc__)
    parser.add_argument("part", choices=["layers", "scop40"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds corpus/")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--queries", type=int, help="default: 150 for layers, 1000 for scop40")
    parser.add_argument("--layers", type=int, nargs="+", help="default: all")
    parser.add_argument("--metrics", nargs="+", default=["elastic", "rotation", "fixed"])
    parser.add_argument("--related-only", action="store_true", help="fewer targets, for a large model")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    (by_layer if arguments.part == "layers" else held_out)(arguments)


if __name__ == "__main__":
    main()

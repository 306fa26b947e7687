"""A search among proteins as a table of hits, written in pieces so that it can be resumed and shared out."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, TextIO, cast

import numpy as np
import pandas as pd

from .. import __version__
from ..embedding.sequences import Proteins, as_proteins
from ..errors import InputError, whole_number
from ..geometry.curve_source import CurveSource
from ..geometry.metrics import METRICS
from ..io.labels import labels_or_descriptions
from ..io.protein import Protein
from ..io.tables import write_table
from ..runtime.digests import fingerprint
from ..runtime.executors import Scheduler, connect
from ..runtime.keywords import call_with
from ..runtime.outputs import Outputs
from ..runtime.pieces import Arrays
from ..runtime.progress import Progress, silent
from ..runtime.records import as_json
from ..runtime.shards import Shard
from .chance import GivenCalibration, find_calibration, say_how_to_calibrate
from .choice import choose_layer
from .columns import (
    COLUMNS,
    DOMAIN_COLUMNS,
    SUPERPOSITION_COLUMNS,
    domain_blast_table,
    domain_table,
    kept_hits,
    whole_blast_table,
    whole_table,
)
from .domains import hit_pairs, search_domains
from .index import Index, as_index, require_same_layer
from .search import choose_metric, require_elastic, search
from .sharing import cut, join, pieces_beside

QUERIES_PER_PIECE = 4096
FORMATS = "table", "blast"
JOB_OPTIONS = "metric", "k", "no_self", "exhaustive", "seed", "domains", "max_chance"


@dataclass(frozen=True)
class SearchStatus:
    """The metric, layer and model that were used, and how many pieces are left to other shards."""

    metric: str
    layer: int | None
    missing: int = 0
    model: str | None = None

    @property
    def finished(self) -> bool:
        return self.missing == 0


@dataclass(frozen=True, eq=False)
class _Targets:
    """Proteins or an index. `load` takes a scheduler, and gives what `search` takes."""

    ids: Sequence[str]
    labels: Sequence[str | None]
    sequences: Sequence[str]
    metric: str
    identity: object
    load: Callable[[Any], Any]

    @classmethod
    def of(
        cls, targets: Proteins | Index, queries: CurveSource, layer: int | None, options: Mapping[str, Any]
    ) -> "_Targets":
        if isinstance(targets, Index):
            require_same_layer(queries.record, targets)
            metric = require_elastic(options["metric"])
            return cls(targets.ids, targets.labels, targets.sequences, metric, targets.key, lambda _: targets)
        source = CurveSource.of(proteins := as_proteins(targets), layer, options)
        metric = choose_metric(options["metric"], source.widths, options["shared_frame"])
        labels, sequences = labels_or_descriptions(proteins), [p.sequence for p in proteins]
        return cls(
            source.ids,
            labels,
            sequences,
            metric,
            [source.identity, labels],
            lambda client: source.load(client).curves,
        )


def write_hits(
    queries: Proteins,
    targets: Proteins | Index | os.PathLike[str],
    output: str | os.PathLike[str] | TextIO,
    k: int = 10,
    metric: str | None = None,
    *,
    structure: bool = False,
    domains: bool = False,
    max_chance: float | None = None,
    format: str = "table",
    plot: str | os.PathLike[str] | None = None,
    layer: int | None = None,
    model: object = None,
    no_self: bool = False,
    exhaustive: bool = False,
    shared_frame: bool = False,
    calibration: GivenCalibration = None,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    shard: str | Shard | None = None,
    scheduler: Scheduler = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> SearchStatus:
    """Write each query's `k` nearest targets as a table. The same call, or command, resumes.

    Args:
        queries, targets: What `embed` takes. The targets may be an index, or its path. Their labels go into
            the table; if they have none, their descriptions.
        output: A file; or an open text stream, which gets this shard's rows as they are found.
        structure: Compare the C-alpha traces, and not a layer.
        domains: Write the hits of `search_domains`.
        max_chance: List only the hits whose `chance` is at most this.
        format: "blast" writes the twelve columns of BLAST's tabular format, with no header.
        plot: A .png or .svg file for the domains of the one query.
        layer, model, cache, dtype, trust_remote_code: As in `embed`. By default the index's model and layer,
            and without one ESM2-35M at `search_layer`.
        no_self: Leave out the target that has the query's id.
        metric, exhaustive, shared_frame, calibration, seed, scheduler: As in `search`.
        shard: `"I/N"` does part I of N of the queries. The part that ends last completes the file.

    Examples:
        >>> import pandas as pd
        >>> proteins = pc.example()
        >>> status = pc.write_hits(proteins[:2], proteins, "hits.tsv", k=1, structure=True, no_self=True)
        >>> pd.read_csv("hits.tsv", sep="\\t")[["query", "label"]]
            query          label
        0  1a0j_A   trypsin-like
        1  1a5z_A  dehydrogenase
    """
    given, part, k = dict(locals()), Shard.parse(shard), whole_number("k", k, 1)
    path = Path(output).expanduser() if isinstance(output, str | os.PathLike) else None
    outputs = path and Outputs.of_file(path, "protcurve search", _is_table_of_hits)
    if structure and layer is not None:
        raise InputError("structures have no layer; leave one of the two out")
    asked, index = as_proteins(queries), as_index(targets)
    _require_suited(given, len(asked))
    if plot is not None:
        from .domain_plot import domain_plot_file

        domain_plot_file(plot)
    if index is not None and structure:
        raise InputError(f"{index.path} holds no structures; search the files that it was built from")
    if not structure:
        given["model"], layer = choose_layer(model, layer, index, cache)
    source = CurveSource.of(asked, layer, given)
    known = _Targets.of(index or cast(Proteins, targets), source, layer, given)
    given["metric"] = metric = known.metric
    fitted = None
    if metric == "elastic" and not structure:
        fitted = given["calibration"] = find_calibration(source.record, calibration, index)
        if fitted is None:
            say_how_to_calibrate(source.record, index)
    if max_chance is not None and fitted is None:
        raise InputError("--max-chance needs hits that have a chance: elastic ones, of a layer with a fit")
    options = as_json({name: given[name] for name in JOB_OPTIONS} | {"columns": format})
    job = options | {
        "inputs": fingerprint([source.identity, known.identity, fitted and fitted.key, __version__])
    }
    status = SearchStatus(metric, layer, model=source.record.get("model"))
    if outputs and outputs.is_finished(job) and plot is None:
        return status

    spans, mine = cut(source.lengths, -(-len(asked) // QUERIES_PER_PIECE), part)
    with connect(scheduler) as client:
        target_curves = once(lambda: known.load(client))

        def rows(number: int) -> str:
            if not (some := asked[spans[number]]):
                return ""
            curves = CurveSource.of(some, layer, given).load(client).curves
            chosen = given | {"queries": curves, "targets": target_curves(), "k": k, "scheduler": client}
            return _text((_domain_rows if domains else _whole_rows)(some, known, chosen), header=False)

        more = SUPERPOSITION_COLUMNS if METRICS[metric].for_structures else ["chance"]
        columns = COLUMNS + (DOMAIN_COLUMNS if domains else more)
        header = _text(pd.DataFrame(columns=columns), header=format != "blast")
        if not (path and outputs):
            for number in mine:
                output.write(header * (number == mine[0]) + rows(number))  # type: ignore[union-attr]
            return status
        pieces = pieces_beside(path, job)
        keys = [f"{number + 1}-of-{len(spans)}" for number in range(len(spans))]
        for number in mine:
            if pieces.read(keys[number]) is None or plot is not None:
                pieces.write(keys[number], {"rows": np.frombuffer(rows(number).encode(), np.uint8)})

    def write(file: Path, found: Iterator[Arrays]) -> None:
        with file.open("wb") as table:
            table.writelines(chain([header.encode()], (arrays["rows"].data for arrays in found)))

    return replace(status, missing=join(pieces, keys, outputs, job, write))


def _is_table_of_hits(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(1000).split()[: len(COLUMNS)] == [name.encode() for name in COLUMNS]


def _require_suited(options: Mapping[str, Any], queries: int) -> None:
    if options["format"] not in FORMATS:
        raise InputError(f"format must be {' or '.join(map(repr, FORMATS))}, not {options['format']!r}")
    if (most := options["max_chance"]) is not None and not (isinstance(most, Real) and 0 < float(most) <= 1):
        raise InputError(f"--max-chance must be above 0 and at most 1, such as 0.05, not {most!r}")
    for name, is_asked in (
        ("--domains", options["domains"]),
        ("--format blast", options["format"] == "blast"),
    ):
        if is_asked and (options["structure"] or options["metric"] not in (None, "elastic")):
            raise InputError(
                f"{name} matches the steps of a model's layer; leave out --structure and --metric"
            )
    if options["plot"] is not None:
        if not options["domains"]:
            raise InputError("--plot draws a chain's domains, so it needs --domains")
        if queries > 1 or options["shard"] is not None:
            raise InputError(f"--plot draws one query, in no shards, and there are {queries:,}")


def _whole_rows(queries: list[Protein], known: _Targets, options: Mapping[str, Any]) -> pd.DataFrame:
    k, no_self = options["k"], options["no_self"]
    hits = call_with(search, options, k=k + no_self)
    kept = kept_hits(queries, known, hits, k, no_self)
    if options["format"] == "blast":
        pairs = call_with(hit_pairs, options, indices=hits.indices)
        table = whole_blast_table(queries, known, hits, kept, pairs)
    else:
        table = whole_table(queries, known, hits, kept)
    return _likely(table, None if hits.chance is None else hits.chance[kept[:2]], options["max_chance"])


def _likely(table: pd.DataFrame, chance: np.ndarray | None, most: float | None) -> pd.DataFrame:
    return table if most is None or chance is None else table[chance <= most]


def _domain_rows(queries: list[Protein], known: _Targets, options: Mapping[str, Any]) -> pd.DataFrame:
    def is_self(query: int, target: int) -> bool:
        return known.ids[target] == queries[query].id

    hits = call_with(search_domains, options, skip=is_self if options["no_self"] else None)
    if options["plot"] is not None:
        from .domain_plot import plot_domains

        names = {index: known.labels[index] or known.ids[index] for index in hits.indices.tolist()}
        plot_domains(hits, options["plot"], names=names, title=queries[0].id)
    table = (domain_blast_table if options["format"] == "blast" else domain_table)(queries, known, hits)
    return _likely(table, hits.chance, options["max_chance"])


def _text(table: pd.DataFrame, header: bool) -> str:
    write_table(table, text := io.StringIO(), header=header)
    return text.getvalue()

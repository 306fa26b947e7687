"""protcurve search"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..embedding.names import choose_model
from ..errors import InputError, raise_problems
from ..runtime.keywords import call_with
from . import options
from .console import say
from .inputs import SKIPPED_LIST, load_proteins
from .running import run

if TYPE_CHECKING:
    from ..io.protein import Protein

SKIPPED_QUERIES = SKIPPED_LIST.with_stem(f"{SKIPPED_LIST.stem}-queries")

Query = Annotated[Path | None, Argument(metavar="QUERY", help="A structure file, FASTA file or folder.")]
Target = Annotated[Path | None, Argument(metavar="TARGET", help="The same, or an index.")]
Layer = Annotated[int | None, Option("--layer", help="Default: three quarters of the model's depth.")]
Calibration = Annotated[
    Path | None,
    Option("--calibration", metavar="FILE", help="A fit of `chance`, from `protcurve calibrate`."),
]


def load_searchable(flags: Mapping[str, Any], **given: Any) -> "list[Protein]":
    """The proteins that the flags name, less any that is too short to have a shape."""
    proteins = call_with(load_proteins, flags, **given)
    kept = [protein for protein in proteins if len(protein.sequence) > 1]
    problems = [f"{p.source}: {p.id!r} has one residue, so no shape" for p in proteins if len(p.sequence) < 2]
    if not (flags["skip_invalid"] and kept):
        raise_problems(problems)
    for problem in problems:
        say(f"warning: skipped {problem}")
    return kept


@options.with_flags(options.READING, options.EMBEDDING, options.SHARING)
def search(
    flags: options.Flags,
    query: Query = None,
    target: Target = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="The hits per query.")] = 10,
    max_chance: Annotated[
        float | None, Option("--max-chance", help="List only hits up to this chance, such as 0.05.")
    ] = None,
    layer: Layer = None,
    structure: Annotated[bool, Option("--structure", help="Compare the C-alpha traces.")] = False,
    domains: Annotated[
        bool, Option("--domains", help="Local matches: -k hits for each region of a query.")
    ] = False,
    format: Annotated[str, Option("--format", help="table, or blast for BLAST's twelve columns.")] = "table",
    plot: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Draw one query's domains: .png or .svg.")
    ] = None,
    metric: Annotated[
        str | None,
        Option("--metric", help="elastic, shape, rotation or fixed. Default: elastic; shape for structures."),
    ] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Compare every pair exactly.")] = False,
    no_self: Annotated[bool, Option("--no-self", help="Leave out the target with the query's id.")] = False,
    shared_frame: Annotated[bool, Option("--shared-frame", help="The structures are superposed.")] = False,
    calibration: Calibration = None,
    model: options.Model = None,
) -> None:
    """Find each query's relatives, or its domains, among the targets.

    --labels are those of the targets. An index brings its own labels, model and layer.
    """
    from ..retrieval.index import Index, is_index
    from ..retrieval.tables import write_hits

    flags |= {"output": output or sys.stdout, "inputs": target and [target]}
    example, shard = flags["example"], flags["shard"]
    if [query, target].count(None) != (2 if example else 0):
        raise InputError("give QUERY and TARGET, or else --example")
    if structure and (model is not None or layer is not None):
        raise InputError("--structure uses no model; leave out --model and --layer")
    if query and is_index(query):
        raise InputError(f"{query} is an index, which can be the TARGET but not the QUERY")
    targets: Index | list[Protein]
    if target and is_index(target):
        if flags["labels"] or flags["label_column"]:
            raise InputError("an index holds its own labels; give --labels to `protcurve index`")
        targets = Index(target)
    else:
        targets = queries = load_searchable(flags)
        flags["model"] = choose_model(model, example=example)
    if query != target:
        queries = load_searchable(
            flags, inputs=[query], labels=None, label_column=None, skipped_list=SKIPPED_QUERIES
        )

    status = run(write_hits, flags, queries=queries, targets=targets)
    compared = "structures" if structure else f"layer {status.layer} of {status.model}"
    compared += ", through the index" * isinstance(targets, Index)
    outcome = f"wrote {output}" if output else "done" if shard is None else f"printed shard {shard}"
    if not status.finished:
        outcome = f"shard {shard} is done; {output} awaits {status.missing:,} more piece(s)"
    sizes = (
        f"{len(queries):,} {'query' if len(queries) == 1 else 'queries'} against {len(targets):,} target(s)"
    )
    method = "local matches in" if domains else f"the {status.metric} distance of"
    say(f"{sizes}, by {method} {compared}: {outcome}", flags["quiet"])

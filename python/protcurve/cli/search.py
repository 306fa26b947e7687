"""protcurve search"""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..embedding.names import choose_model
from ..errors import InputError, raise_problems
from . import options
from .console import progress_bars, say
from .distances import _layer_inputs as layer_inputs
from .distances import _structure_source as structure_source
from .embed import say_windowed
from .inputs import SKIPPED_LIST, load_proteins

if TYPE_CHECKING:
    from ..io.protein import Protein

Proteins = Annotated[
    Path | None, Argument(help="A structure file, FASTA file or folder.", show_default=False)
]


def _check_output(output: Path, inputs: list[Path | None]) -> None:
    if output.is_dir() or (output.exists() and not output.is_file()):
        raise InputError(f"{output} is not a plain file; leave out --output to print the table")
    if any(path is not None and path.resolve() == output.resolve() for path in inputs):
        raise InputError(f"{output} is also an input; choose another name")
    output.parent.mkdir(parents=True, exist_ok=True)


def _with_steps(proteins: "list[Protein]", skip_invalid: bool) -> "list[Protein]":
    kept = [protein for protein in proteins if len(protein.sequence) > 1]
    problems = [f"{p.source}: {p.id!r} has one residue, so no shape" for p in proteins if len(p.sequence) < 2]
    if not (skip_invalid and kept):
        raise_problems(problems)
    for problem in problems:
        say(f"warning: skipped {problem}")
    return kept


def search(
    query: Proteins = None,
    target: Proteins = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="The hits per query.")] = 10,
    layer: Annotated[
        int | None, Option("--layer", help="Default: three quarters of the model's depth.")
    ] = None,
    structure: Annotated[bool, Option("--structure", help="Compare the C-alpha traces.")] = False,
    metric: Annotated[
        str | None,
        Option("--metric", help="elastic, rotation or fixed. Default: elastic; rotation for structures."),
    ] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Compare every pair exactly.")] = False,
    no_self: Annotated[bool, Option("--no-self", help="Leave out the target with the query's id.")] = False,
    shared_frame: Annotated[bool, Option("--shared-frame", help="The structures are superposed.")] = False,
    model: options.Model = None,
    dtype: options.Dtype = "float32",
    trust_remote_code: options.TrustRemoteCode = False,
    example: options.Example = False,
    labels: options.Labels = None,
    label_column: options.LabelColumn = None,
    skip_invalid: options.SkipInvalid = False,
    cache: options.Cache = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    shard: options.Shard = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Find the nearest proteins in TARGET to each in QUERY. --labels are those of the targets."""
    from ..embedding.embed import embed, model_info
    from ..geometry.curves import NamedCurves
    from ..geometry.search import choose_metric, search_layer
    from ..geometry.search import search as find_hits
    from ..io.tables import write_table
    from ..jobs.hits import PiecedTable, cut_queries, hit_table, pieces_of
    from ..jobs.job import fingerprint
    from ..parallel.executors import connect
    from ..parallel.shards import Shard

    if [query, target].count(None) != (2 if example else 0):
        raise InputError("give QUERY and TARGET, or else --example")
    if structure and (model is not None or layer is not None):
        raise InputError("--structure uses no model; leave out --model and --layer")
    part = Shard.parse(shard)
    model = choose_model(model, example=example)
    if output is not None:
        _check_output(output, [query, target, labels, Path(model)])

    def load(path: Path | None, **more: Any) -> "list[Protein]":
        loaded = load_proteins(
            path and [path], example=example, skip_invalid=skip_invalid, quiet=quiet, **more
        )
        return _with_steps(loaded, skip_invalid)

    targets = load(target, labels=labels, label_column=label_column)
    queries = (
        targets
        if query == target
        else load(query, skipped_list=SKIPPED_LIST.with_stem("protcurve-skipped-queries"))
    )
    if structure:
        width, compared = 3, "structures"
        source = [structure_source(proteins)["inputs"] for proteins in (queries, targets)]
    else:
        info = model_info(model, cache=cache)
        number = search_layer(info.layers) if layer is None else info.check_layer(layer)
        width, compared = info.width, f"layer {number} of {info.name}"
        source = [layer_inputs(queries), layer_inputs(targets), info.revision, dtype]
    chosen = choose_metric(metric, [width], shared_frame)
    job = fingerprint([*source, compared, chosen, f"{k} {exhaustive} {no_self}", *(p.label for p in targets)])

    pieces = cut_queries(queries, part.count)
    table = None if output is None else PiecedTable(output, job, len(pieces))
    todo = [i for i in pieces_of(part, len(pieces)) if table is None or not table.piece(i).exists()]
    with connect(scheduler) as client, progress_bars(quiet) as progress:
        where: dict[str, Any] = {
            "scheduler": client,
            "device": device,
            "threads": threads,
            "progress": progress,
        }

        def curves_of(proteins: "list[Protein]") -> Any:
            if structure or not proteins:
                return NamedCurves((p.coords for p in proteins), (p.id for p in proteins))
            embeddings = embed(
                proteins,
                model,
                layers=[number],
                cache=cache,
                dtype=dtype,
                trust_remote_code=trust_remote_code,
                **where,
            )
            say_windowed(embeddings, quiet)
            return embeddings[number]

        known = curves_of(targets) if todo else None
        for i in todo:
            asked = queries[pieces[i]]
            hits = find_hits(
                curves_of(asked),
                known,
                k + no_self,
                chosen,
                exhaustive=exhaustive,
                shared_frame=shared_frame,
                **where,
            )
            frame = hit_table(hits, asked, targets, k, keep_self=not no_self)
            if table is None:
                text = io.StringIO()
                write_table(frame, text)
                sys.stdout.write(text.getvalue() if i == todo[0] else text.getvalue().partition("\n")[2])
            else:
                table.folder.mkdir(exist_ok=True)
                write_table(frame, table.piece(i))

    work = (
        f"{len(queries):,} queries against {len(targets):,} targets, by the {chosen} distance of {compared}"
    )
    if table is None:
        say(f"shard {part} of {work}" if shard else work, quiet)
    elif table.join():
        say(f"{output}: {work}", quiet)
    else:
        say(
            f"shard {part} is in {table.folder}; {output} awaits {len(table.missing()):,} more piece(s)",
            quiet,
        )

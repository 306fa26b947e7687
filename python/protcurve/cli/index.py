"""protcurve index"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..embedding.names import choose_model
from . import options
from .console import say
from .running import run
from .search import Calibration, Layer, load_searchable


@options.with_flags(options.READING, options.EMBEDDING, options.SHARING)
def index(
    flags: options.Flags,
    inputs: options.Inputs = None,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="DB", help="The index, one file.")],
    layer: Layer = None,
    calibration: Calibration = None,
    model: options.Model = None,
) -> None:
    """Build a small database of targets for `search`. The same command again resumes."""
    from ..retrieval.indexing import write_index
    from ..runtime.machine import format_bytes

    flags["model"] = choose_model(model, example=flags["example"])
    targets = load_searchable(flags)
    status = run(write_index, flags, targets=targets)
    if status.finished:
        outcome = f"wrote {output}, {format_bytes(output.expanduser().stat().st_size)}"
    else:
        outcome = f"shard {flags['shard']} is done; {output} awaits {status.missing:,} more piece(s)"
    say(f"{len(targets):,} target(s), layer {status.layer} of {flags['model']}: {outcome}", flags["quiet"])

"""protcurve calibrate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .console import say
from .running import run
from .search import Layer, load_searchable


@options.with_flags(options.EMBEDDING)
def calibrate(
    flags: options.Flags,
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Structure files, FASTA files or folders.")
    ],
    labels: Annotated[
        Path, Option("--labels", help="A table whose labels differ only for unrelated proteins.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.json", help="The fit.")],
    queries: Annotated[int, Option("--queries", help="How many of the proteins are searched.")] = 1000,
    index: Annotated[
        Path | None, Option("--index", metavar="DB", help="Fit for this index, with its model and layer.")
    ] = None,
    layer: Layer = None,
    model: options.Model = None,
    label_column: options.LabelColumn = None,
    skip_invalid: options.SkipInvalid = False,
) -> None:
    """Fit the `chance` of a model's hits. It needs proteins labelled by fold."""
    from ..retrieval.calibrate import calibrate as fit
    from ..retrieval.index import describe_origin

    proteins = load_searchable(flags)
    calibration = run(fit, flags, proteins=proteins)
    searched = f"{calibration.queries:,} queries among {len(proteins):,} targets"
    say(f"{searched}, {describe_origin(calibration.origin)}: wrote {output}", flags["quiet"])

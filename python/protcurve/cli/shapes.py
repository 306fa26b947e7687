"""protcurve shapes"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ..runtime.keywords import call_with
from . import options
from .console import print_findings, say
from .inputs import SKIPPED_LIST, load_proteins
from .running import run

EXAMPLE_FAMILY = "trypsin-like"


@options.with_flags(options.READING | {"models": (options.Models, None)})
def shapes(
    flags: options.Flags,
    inputs: options.Inputs = None,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="DIR", help="The folder for the structures, tables and report."),
    ] = Path("protcurve-shapes"),
    metric: Annotated[
        str | None, Option(help="shape or rotation. Default: rotation if all have one sequence, else shape.")
    ] = None,
    center: Annotated[str, Option(help="mean or median.")] = "mean",
    modes: Annotated[int, Option(min=0, help="How many modes to write, at most.")] = 3,
) -> None:
    """Write the mean and the modes of a family or an ensemble.

    A single file is read with all its models. The example is the bundled trypsins.
    """
    from ..families.page import findings, notes
    from ..families.shapes import write_shapes

    is_one_file = len(inputs or ()) == 1 and not os.path.isdir(flags["inputs"][0])  # noqa: PTH112
    flags["models"] = flags["models"] or ("all" if is_one_file else "first")
    proteins = call_with(load_proteins, flags, skipped_list=output / SKIPPED_LIST)
    if flags["example"] and flags["labels"] is None:
        proteins = [protein for protein in proteins if protein.label == EXAMPLE_FAMILY]
    family = run(write_shapes, flags, proteins=proteins)
    if not flags["quiet"]:
        print_findings(findings(family), notes(family))
        say(f"wrote {output / 'report.html'}, with the mean and the modes as PDB files")

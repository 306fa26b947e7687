"""protcurve recover"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..embedding.names import choose_model
from . import options
from .console import print_findings, say
from .inputs import load_for_report
from .running import run


@options.with_flags(options.READING, options.EMBEDDING)
def recover(
    flags: options.Flags,
    inputs: options.Inputs = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the report, tables and figures.")
    ] = Path("protcurve-recovery"),
    model: options.Model = None,
    layers: options.Layers = None,
    contexts: options.Contexts = None,
    features: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Your own per-residue labels: columns id, position, and one per label."),
    ] = None,
    clusters: Annotated[
        str, Option(metavar="METHOD|TABLE", help="auto, builtin, mmseqs, words, or a table of clusters.")
    ] = "auto",
    identity: Annotated[
        float | None,
        Option(help="Join sequences only from this identity, such as 0.3. Default: any homologues."),
    ] = None,
    coverage: Annotated[
        float | None, Option(help="The share of both that must align. Default: 0.5, or 0.8 with --identity.")
    ] = None,
    masked: Annotated[
        bool | None,
        Option("--masked/--unmasked", help="Hide each residue from its own row. Default: if the model can."),
    ] = None,
    dimension: Annotated[
        int | None, Option(help="Top components for each readout. Default: those that the spectrum retains.")
    ] = None,
) -> None:
    """Find whether a data set is large enough to learn features. It goes by layer and context."""
    from ..recovery.findings import recovery_findings
    from ..recovery.recover import recover as run_recovery

    load_for_report(flags)
    model = choose_model(model, example=flags["example"])
    recovery = run(run_recovery, flags, model=model, contexts=options.split_commas(contexts))
    if not flags["quiet"]:
        print_findings(recovery_findings(recovery), recovery.notes)
        say(f"wrote {output / 'report.html'}, with its tables and figures")

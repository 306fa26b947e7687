"""protcurve analyze"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ..analysis.settings import Settings
from ..embedding.names import choose_model
from ..errors import InputError
from . import options
from .console import print_findings, say
from .inputs import load_for_report
from .running import run

SEVERAL_MODELS = "To compare models, repeat it, or give a folder or pattern of checkpoints."


@options.with_flags(options.READING, options.EMBEDDING, options.SHARING)
def analyze(
    flags: options.Flags,
    inputs: options.Inputs = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the report, tables and figures.")
    ] = Path("protcurve-analysis"),
    model: Annotated[
        list[str] | None,
        Option("--model", metavar="[NAME=]MODEL", help=f"{options.MODEL_HELP} {SEVERAL_MODELS}"),
    ] = None,
    residue_labels: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Labels of residues to probe: columns id, position, and one per label."),
    ] = None,
    clusters: Annotated[
        str,
        Option(
            metavar="METHOD|TABLE", help="Relatives count once: auto finds them, or give a table, or none."
        ),
    ] = "auto",
    layers: options.Layers = None,
    probes_only: Annotated[
        bool, Option("--probes-only", help="Only rank the layers and models, which is much quicker.")
    ] = False,
    protocol: Annotated[
        str, Option(help="quotient, or published: the paper's released code, start token included.")
    ] = Settings.protocol,
    center: Annotated[str, Option(help="mean or median.")] = Settings.center,
    degree: Annotated[int, Option(help="The degree of the spline, 1 to 5.")] = Settings.degree,
    samples: Annotated[
        int | None, Option(help="Points on each spline. Default: 1000, or more for longer chains.")
    ] = None,
    k_max: Annotated[int, Option(help="The filtration's levels are k = 1 to this.")] = Settings.k_max,
    min_separation: Annotated[
        int, Option(help="Repeat the filtration among residues this far apart in the chain.")
    ] = Settings.min_separation,
    fractions: Annotated[
        str | None,
        Option(metavar="LIST", help="Further levels as fractions of the length, such as 0.02,0.1."),
    ] = None,
    shuffled: Annotated[bool, Option("--shuffled", help="Add shuffled sequences as a control.")] = False,
    untrained: Annotated[bool, Option("--untrained", help="Add an untrained model as a control.")] = False,
    ablations: Annotated[
        bool, Option("--ablations", help="Repeat the shape statistics with other degrees and samples.")
    ] = False,
    resamples: Annotated[
        int, Option(help="The size of the bootstrap; 0 for no intervals.")
    ] = Settings.resamples,
) -> None:
    """Find which layer and model know the most, and write a report. The same command again resumes."""
    from ..analysis.analyze import analyze as run_study
    from ..analysis.findings import findings

    if model and inputs:
        model, flags["inputs"] = _with_expanded_pattern(model, inputs)
    load_for_report(flags)
    models = model or choose_model(None, example=flags["example"])
    study = run(run_study, flags, model=models, fractions=_parse_fractions(fractions))
    if study.steps_left:
        left = f"{study.steps_left} steps left"
        say(f"shard {flags['shard']} is done; the last to finish writes the report ({left})", flags["quiet"])
    elif not flags["quiet"]:
        print_findings(findings(study, brief=True), study.notes)
        say(f"wrote {output / 'report.html'}, with its tables and figures")


def _with_expanded_pattern(models: list[str], inputs: list[Path]) -> tuple[list[str], list[Path]]:
    """Of `--model run/step-*`, the shell hands all but the first folder over as inputs."""
    from ..embedding.models.pretrained import holds_model
    from ..embedding.sources import in_training_order
    from ..io.files import files_in

    def is_only_a_model(path: Path) -> bool:
        is_model = os.path.isdir(path) and holds_model(path)  # noqa: PTH112
        return is_model and not any(isinstance(item, Path) for item in files_in(path, None))

    if not (strays := list(filter(is_only_a_model, inputs))):
        return models, inputs
    return in_training_order([*models, *map(str, strays)]), [path for path in inputs if path not in strays]


def _parse_fractions(text: str | None) -> list[float]:
    try:
        return [float(part) for part in (text or "").replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--fractions must be numbers such as 0.02,0.1, not {text!r}") from None

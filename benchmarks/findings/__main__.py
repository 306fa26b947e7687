"""Repeat the paper's study, and write shapes.md and probes.md, which docs/validation.md sums up.

The paper's values for ESM2-35M are from its repository, KBeshkov/ProtGeom: a table with the columns layer,
effective_dimension and radius. A second run resumes.
"""

import argparse
from pathlib import Path

import jinja2
import pandas as pd

from protcurve.report.style import Plot, render

from . import evidence
from .figures import PAPER_MODEL, plots
from .readouts import Readouts, run_readouts
from .runs import CONTROL_MODEL, Runs, run_all

HERE = Path(__file__).parent


def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(HERE)
    templates = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    return templates.get_template(name)


def _write_figure(plot: Plot, work: Path) -> None:
    (work / "figures").mkdir(exist_ok=True)
    (work / "figures" / f"findings-{plot.name}.svg").write_bytes(render(plot)["svg"])


def write_probes(readouts: Readouts, work: Path) -> None:
    page = _template("probes.md.jinja").render(readouts=readouts, best=readouts.best())
    (work / "probes.md").write_text(page, encoding="utf-8")
    _write_figure(readouts.plot(), work)


def write_shapes(runs: Runs, paper: pd.DataFrame, work: Path) -> None:
    default = runs.studies["quotient"]
    ours = runs.studies["published"][PAPER_MODEL].profile("shape", PAPER_MODEL).loc[paper.index]
    page = _template("shapes.md.jinja").render(
        sizes={model: study.size for model, study in default.items()},
        sample_size=runs.controlled["quotient"].size,
        control_model=CONTROL_MODEL,
        correlation=ours["effective_dimension"].corr(paper["effective_dimension"]),
        radius_gap=(ours["radius"] - paper["radius"]).abs().max(),
        with_token=runs.controlled["published"].profile("shape", CONTROL_MODEL)["effective_dimension"],
        without_token=runs.without_token,
        component=pd.concat(
            study.profile("shape", model)["length_correlation"] for model, study in default.items()
        ),
        expansion=evidence.by_protocol(runs, evidence.expansion),
        expansion_controls=evidence.expansion_controls(runs),
        radius=evidence.by_protocol(runs, evidence.radius),
        valleys=evidence.valley_evidence(runs),
        best=evidence.best_layers(runs),
        fidelity_controls=evidence.fidelity_controls(runs),
        class_fidelity=evidence.by_model(runs.by_class, evidence.class_fidelity),
        class_shapes=evidence.by_model(runs.by_class, evidence.class_shapes),
        ablations=evidence.ablations(runs),
        length=evidence.by_model(default, evidence.length),
    )
    (work / "shapes.md").write_text(page, encoding="utf-8")
    for plot in plots(runs, paper):
        _write_figure(plot, work)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.findings", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds corpus/")
    parser.add_argument("--paper", type=Path, help="the paper's values; default: reference/ beside --data")
    parser.add_argument(
        "--work", type=Path, default=Path("build/findings"), help="for the pages and the studies"
    )
    parser.add_argument("--threads", type=int)
    parser.add_argument("--probes-only", action="store_true", help="write only probes.md")
    arguments = parser.parse_args()
    where = arguments.data / "corpus", arguments.work, arguments.threads
    if not arguments.probes_only:
        published = arguments.paper or arguments.data.parent / "reference" / "published.tsv"
        write_shapes(run_all(*where), pd.read_csv(published, sep="\t", index_col="layer"), arguments.work)
    write_probes(run_readouts(*where), arguments.work)


if __name__ == "__main__":
    main()

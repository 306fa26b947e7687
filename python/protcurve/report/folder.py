"""A command's output folder: its tables, figures, report.html and run.json."""

import os
import platform
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from ..io.protein import Protein
from ..io.tables import write_table
from ..runtime.digests import fingerprint
from ..runtime.outputs import Outputs
from ..runtime.pieces import Pieces
from ..runtime.progress import Progress, silent
from .page import Page, page_html
from .style import render

RECORD = "run.json"
REPORT = "report.html"
RECORDED_PACKAGES = ("numpy", "scipy", "pandas", "matplotlib", "gemmi", "torch", "transformers")


class OutputFolder:
    """Writes the results of one command. Make it before the long work, since it refuses a folder at once.

    Args:
        path: The folder. It may exist and hold other files.
        command: The name of the command, such as "analyze".
        tables: The file names of the tables that `write` may be given.
    """

    def __init__(self, path: str | os.PathLike[str], command: str, tables: Iterable[str]) -> None:
        self.path = Path(path)
        self.pieces = Pieces(self.path / ".protcurve-steps")
        self._outputs = Outputs(self.path / RECORD, f"protcurve {command}", [REPORT, *tables, "figures/any"])

    def write(
        self,
        page: Page,
        tables: Mapping[str, pd.DataFrame | bytes],
        *,
        models: Iterable[Mapping[str, Any]],
        options: Mapping[str, Any],
        inputs: Mapping[str, Any],
        seconds: Mapping[str, float],
        progress: Progress = silent,
        **extra: Any,
    ) -> None:
        """Write the tables, or any bytes, by file name, the page with its figures, and run.json.

        Args:
            models: For each model, at least its "name" and "revision".
            options, inputs, extra: Recorded in run.json as they are, with paths as text.
            seconds: The time of each stage. That of the report is added.
        """
        start = time.perf_counter()

        def details() -> dict[str, Any]:
            stages = {**seconds, "report": time.perf_counter() - start}
            loaded = {name: metadata.version(name) for name in RECORDED_PACKAGES if name in sys.modules}
            return {
                "finished": True,
                "written": datetime.now(UTC).isoformat(timespec="seconds"),
                "versions": {"protcurve": __version__, "python": platform.python_version(), **loaded},
                "seconds": {stage: round(value, 3) for stage, value in stages.items()},
                **extra,
            }

        job = {"models": list(models), "options": options, "inputs": inputs}
        with self._outputs.writing(job, details) as stage:
            for name, table in tables.items():
                if isinstance(table, bytes):
                    stage(name).write_bytes(table)
                else:
                    write_table(table, stage(name))
            svgs = {}
            for done, plot in enumerate(page.plots, 1):
                images = render(plot)
                for kind, content in images.items():
                    stage(f"figures/{plot.name}.{kind}").write_bytes(content)
                svgs[plot.name] = images["svg"]
                progress("Drawing figures", done, len(page.plots))
            stage(REPORT).write_bytes(page_html(page, svgs).encode(errors="replace"))


def describe_inputs(proteins: Sequence[Protein], *more: object) -> dict[str, Any]:
    """What run.json says of the proteins. Its digest covers them, and `more` that the results depend on."""
    parts = (part for p in proteins for part in (p.id, p.full_sequence or p.sequence, p.observed, p.coords))
    return {
        "proteins": len(proteins),
        "residues": sum(len(protein.sequence) for protein in proteins),
        "structures": sum(protein.coords is not None for protein in proteins),
        "digest": fingerprint(
            [*more, *(part if part is None or isinstance(part, str) else np.asarray(part) for part in parts)]
        ),
        "sources": list(dict.fromkeys(protein.source for protein in proteins if protein.source)),
    }

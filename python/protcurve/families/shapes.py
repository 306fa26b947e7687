"""The mean and the modes of some structures, written as PDB files with their tables and report."""

import os
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..embedding.sequences import as_proteins
from ..errors import InputError, whole_number
from ..geometry.curve_source import CurveSource
from ..geometry.curves import as_array
from ..geometry.shape.statistics import Center, MeanMetric, shape_statistics
from ..geometry.structure.superposition import Superposition
from ..geometry.structure.traces import require_angstroms
from ..io.protein import Protein
from ..io.trace_export import traces_as_pdb
from ..report.folder import OutputFolder
from ..runtime.backend import open_engine
from ..runtime.progress import Progress, silent
from ..runtime.stopwatch import Stopwatch
from .family import Family, measure_family, mode_name
from .page import WIDEST_AMPLITUDE, family_page

AMPLITUDES = np.linspace(-WIDEST_AMPLITUDE, WIDEST_AMPLITUDE, 11)


def write_shapes(
    proteins: Iterable[Protein],
    output: str | os.PathLike[str],
    metric: MeanMetric | None = None,
    *,
    center: Center = "mean",
    modes: int = 3,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> Family:
    """Write the mean of a family or an ensemble, its modes, each member's scores and report.html.

    Args:
        proteins: Two or more, with structures in ångströms.
        output: A folder. It may exist and hold other files.
        metric: "shape" or "rotation". Default: "rotation" if all have one sequence, so that their residues
            correspond already, and otherwise "shape".
        center: As in `shape_statistics`.
        modes: How many to write, at most.

    Examples:
        >>> trypsins = [protein for protein in pc.example() if protein.label == "trypsin-like"]
        >>> family = pc.write_shapes(trypsins, "trypsins")
        >>> len(family.members), round(float(family.members["tm_score"].mean()), 1)
        (11, 0.9)
    """
    proteins = as_proteins(proteins)
    source = CurveSource.of(proteins, None, {})
    traces = source.load(None).curves
    if len(proteins) < 2:
        raise InputError(
            f"a mean needs two or more structures, and there is only {proteins[0].id!r}. "
            "--models all (models='all') reads each model of an ensemble"
        )
    require_angstroms(traces)
    metric = metric or ("rotation" if len({protein.sequence for protein in proteins}) == 1 else "shape")
    modes = min(whole_number("modes", modes, 0), len(proteins) - 1)
    names = [
        "mean.pdb",
        "members.tsv",
        "residues.tsv",
        *(f"{mode_name(index)}.pdb" for index in range(modes)),
    ]
    folder, watch = OutputFolder(output, "shapes", names), Stopwatch()

    with watch.stage("shapes"):
        statistics = shape_statistics(
            traces,
            metric=metric,
            center=center,
            components=modes,
            device=device,
            threads=threads,
            progress=progress,
        )
        mean = statistics.mean_curve()
        fits = open_engine("cpu", threads).superpose(list(map(as_array, traces)), mean)
        family = measure_family(proteins, statistics, [Superposition(*fit) for fit in fits])
    residues = family.residues
    chain = residues["residue"], residues["number"]
    files: dict[str, pd.DataFrame | bytes] = {"members.tsv": family.members, "residues.tsv": residues}
    files["mean.pdb"] = traces_as_pdb([mean], *chain, residues["spread"])
    for index in range(len(family.shares)):
        frames = statistics.mode(index, AMPLITUDES)
        files[f"{mode_name(index)}.pdb"] = traces_as_pdb(frames, *chain, residues[mode_name(index)])
    folder.write(
        family_page(family),
        files,
        models=[],
        options={"metric": metric, "center": center, "modes": modes},
        inputs={"proteins": len(proteins), "fingerprint": source.record["inputs"]},
        seconds=watch.seconds,
        progress=progress,
    )
    return family

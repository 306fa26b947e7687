"""Time the workflows on a small input, a usual one and ten times that, none of which they were tuned to.

The sequences are whole proteins of a proteome, where tuning used single domains. The structures are pairs of
corpus domains joined end to end, and bent copies of one such pair. Embeddings are cached beforehand, and a
command's time includes starting Python.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import count, cycle
from pathlib import Path
from typing import Any

import numpy as np

import protcurve as pc
from protcurve.io.trace_export import traces_as_pdb
from protcurve.runtime.machine import thread_count

from .harness import Settings, best_time, sample

Run = Callable[[], Any]
LONGEST_DOMAIN = 250


def bent(trace: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A slow wave of some ångströms along the chain, and a little noise."""
    waves = np.sin(np.outer(np.linspace(0, np.pi, len(trace)), np.arange(1, 5)))
    return trace + waves @ rng.normal(size=(4, 3)) + rng.normal(scale=0.2, size=trace.shape)


class Inputs:
    def __init__(self, settings: Settings, proteome: Path, folder: Path) -> None:
        self.settings, self.folder, self._names = settings, folder, count()
        self.proteome = pc.read(proteome)
        self.domains = [protein for protein in settings.proteins if len(protein.sequence) <= LONGEST_DOMAIN]

    def path(self, suffix: str = "") -> Path:
        """A new name each time, so that nothing resumes."""
        return self.folder / f"{next(self._names)}{suffix}"

    def sequences(self, size: int) -> list[pc.Protein]:
        return sample(self.proteome, size)

    def layer(self, size: int, layer: int | None = None) -> pc.Layer:
        layer = self.settings.layer if layer is None else layer
        return pc.embed(self.sequences(size), self.settings.model, layers=[layer])[layer]

    def fasta(self, size: int) -> Path:
        self.layer(size)
        path = self.path(".fasta")
        path.write_text("".join(f">{one.id}\n{one.sequence}\n" for one in self.sequences(size)))
        return path

    def labels(self, size: int) -> Path:
        path = self.path(".tsv")
        rows = (
            f"{one.id}\tc{place % 8}\t{len(one.sequence)}\n" for place, one in enumerate(self.sequences(size))
        )
        path.write_text("id\tclass\tlength\n" + "".join(rows))
        return path

    @cached_property
    def index(self) -> Path:
        pc.write_index(pc.read(self.settings.data / "scop40.fasta.gz"), path := self.path(".db"))
        return path

    def fusions(self, size: int) -> list[pc.Protein]:
        pairs = np.random.default_rng(0).integers(len(self.domains), size=(size, 2))
        fused = []
        for number, (first, second) in enumerate([self.domains[i] for i in pair] for pair in pairs):
            moved = second.coords - second.coords[0] + first.coords[-1] + [3.8, 0, 0]
            trace = np.vstack([first.coords, moved])
            fused.append(pc.Protein(f"fusion{number}", first.sequence + second.sequence, trace))
        return fused

    def chain(self, residues: int, seed: int) -> np.ndarray:
        return bent(
            np.vstack([one.coords for one in self.fusions(50)])[:residues], np.random.default_rng(seed)
        )

    def family(self, size: int, cuts: int) -> list[pc.Protein]:
        """Each member lacks so many runs of three residues. Without cuts it is an ensemble."""
        (parent,), rng, members = self.fusions(1), np.random.default_rng(0), []
        for number in range(size):
            starts = rng.integers(len(parent.sequence) - 3, size=(cuts, 1))
            kept = np.delete(np.arange(len(parent.sequence)), starts + np.arange(3))
            sequence = "".join(parent.sequence[place] for place in kept)
            members.append(pc.Protein(f"member{number}", sequence, bent(parent.coords, rng)[kept]))
        return members

    def files(self, proteins: list[pc.Protein]) -> Path:
        (folder := self.path()).mkdir()
        for one in proteins:
            (folder / f"{one.id}.pdb").write_bytes(pdb([one]))
        return folder

    def ensemble(self, size: int) -> Path:
        (path := self.path(".pdb")).write_bytes(pdb(self.family(size, 0)))
        return path

    def command(self, *arguments: object, output: str = "") -> Run:
        start = [sys.executable, "-m", "protcurve", *map(str, arguments), "--quiet", "-o"]
        return lambda: subprocess.run([*start, self.path(output)], check=True)


def pdb(models: list[pc.Protein]) -> bytes:
    sequence = models[0].sequence
    return traces_as_pdb(
        [model.coords for model in models], sequence, range(len(sequence)), np.zeros(len(sequence))
    )


def traces(proteins: list[pc.Protein]) -> list[np.ndarray]:
    return [protein.coords for protein in proteins]


def cases(given: Inputs) -> Iterator[tuple[str, str, tuple[int, int], Callable[[int], Run]]]:
    """The work, what its sizes count, the small and the usual size, and what prepares a run of one size."""
    command, layer = given.command, given.settings.layer

    def two_chains(function: Callable[..., Any]) -> Callable[[int], Run]:
        return lambda n: partial(function, given.chain(n, 0), given.chain(n, 1))

    def mean_curve(n: int) -> Run:
        members = traces(given.family(n, 3))
        return lambda: pc.shape_statistics(members, metric="shape").mean_curve()

    def labelled(n: int) -> tuple[object, ...]:
        return given.fasta(n), "--labels", given.labels(n)

    def rows(n: int) -> np.ndarray:
        return np.vstack(given.layer(100))[:n]

    def among_copies(n: int) -> Run:
        """Past the proteome's size, the targets repeat."""
        targets = {str(place): one.sequence for place, one in zip(range(n), cycle(given.proteome))}
        pc.write_index(targets, path := given.path(".db"))
        return partial(pc.search, given.layer(10), path)

    def plotted(n: int) -> Run:
        query = rows(n)
        return lambda: pc.plot_domains(pc.search_domains([query], given.index), given.path(".png"))

    yield (
        '`pdist(traces, "shape")`',
        "chains",
        (2, 100),
        lambda n: partial(pc.pdist, traces(given.fusions(n)), "shape"),
    )
    yield "`superpose`", "residues", (30, 300), two_chains(pc.superpose)
    yield "`geodesic`", "residues", (30, 300), two_chains(pc.geodesic)
    yield "`mean_curve` under `shape`", "members", (3, 50), mean_curve
    yield (
        '`read(models="all")`',
        "models",
        (2, 100),
        lambda n: partial(pc.read, given.ensemble(n), models="all"),
    )
    yield "`intrinsic_dimension`", "points", (20, 2000), lambda n: partial(pc.intrinsic_dimension, rows(n))
    yield "`cka`", "proteins", (1, 200), lambda n: partial(pc.cka, given.layer(n), given.layer(n, 6))
    yield (
        "`cluster_sequences`, `words`",
        "proteins",
        (10, 200),
        lambda n: partial(pc.cluster_sequences, given.sequences(n), method="words"),
    )
    yield (
        "`search` of SCOP40's index",
        "queries",
        (1, 50),
        lambda n: partial(pc.search, given.layer(n), given.index),
    )
    yield (
        "`search_domains` of it",
        "queries",
        (1, 50),
        lambda n: partial(pc.search_domains, given.layer(n), given.index),
    )
    yield "The same for one query, with `plot_domains`", "residues", (30, 300), plotted
    yield "`search` of an index, 10 queries", "targets", (20, 2000), among_copies
    yield (
        "`protcurve search` of SCOP40's index",
        "queries",
        (1, 50),
        lambda n: command("search", given.fasta(n), given.index),
    )
    yield (
        "The same, `--format blast`",
        "queries",
        (1, 50),
        lambda n: command("search", given.fasta(n), given.index, "--format=blast"),
    )
    yield (
        "The same, `--domains`",
        "queries",
        (1, 50),
        lambda n: command("search", given.fasta(n), given.index, "--domains"),
    )
    yield "`protcurve index`", "proteins", (2, 200), lambda n: command("index", given.fasta(n))
    yield (
        "`protcurve calibrate`, 100 queries",
        "proteins",
        (100, 200),
        lambda n: command("calibrate", *labelled(n), "--queries=100"),
    )
    yield (
        "`protcurve analyze`, one layer",
        "proteins",
        (20, 200),
        lambda n: command("analyze", *labelled(n), f"--layers={layer}"),
    )
    yield (
        "The same, `--probes-only`",
        "proteins",
        (20, 200),
        lambda n: command("analyze", *labelled(n), f"--layers={layer}", "--probes-only"),
    )
    yield (
        "`protcurve recover --unmasked`, one layer",
        "proteins",
        (20, 200),
        lambda n: command("recover", given.fasta(n), "--unmasked", f"--layers={layer}"),
    )
    yield (
        "`protcurve search --structure`, 10 queries",
        "targets",
        (10, 500),
        lambda n: command(
            "search", given.files(given.fusions(10)), given.files(given.fusions(n)), "--structure"
        ),
    )
    yield (
        "`protcurve distances --structure`",
        "chains",
        (2, 100),
        lambda n: command("distances", given.files(given.fusions(n)), "--structure", output=".npy"),
    )
    yield (
        "`protcurve shapes`, a family",
        "members",
        (3, 50),
        lambda n: command("shapes", given.files(given.family(n, 3))),
    )
    yield (
        "`protcurve shapes`, an ensemble",
        "models",
        (2, 100),
        lambda n: command("shapes", given.ensemble(n), "--models=all"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("proteome", type=Path, help="a FASTA file of 2,000 or more whole proteins")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds corpus/")
    parser.add_argument("--only", default="", help="time only the work that has this in its name")
    arguments = parser.parse_args()

    print("| Work | Sizes | Small (s) | Usual (s) | Ten times (s) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        given = Inputs(Settings(arguments.data, thread_count()), arguments.proteome, Path(folder))
        for work, unit, (small, usual), prepare in cases(given):
            if arguments.only in work:
                sizes = small, usual, 10 * usual
                seconds = [best_time(prepare(size), 1 if size > usual else 2)[0] for size in sizes]
                cells = work, f"{' / '.join(f'{n:,}' for n in sizes)} {unit}", *(f"{s:.2g}" for s in seconds)
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

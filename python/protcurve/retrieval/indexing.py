"""Building an index a piece at a time, so that the float32 rows of its targets are never all on disk."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..embedding.names import DEFAULT_MODEL
from ..embedding.sequences import Proteins, as_proteins
from ..errors import raise_problems, whole_number
from ..geometry.curve_source import CurveSource
from ..io.labels import labels_or_descriptions
from ..io.protein import Protein
from ..runtime.digests import fingerprint
from ..runtime.executors import Scheduler, connect
from ..runtime.machine import require_disk
from ..runtime.outputs import Outputs
from ..runtime.pieces import Arrays
from ..runtime.progress import Progress, silent
from ..runtime.shards import Shard
from .chance import GivenCalibration, find_calibration
from .choice import choose_layer
from .index import KIND, VERSION, is_index, store_index
from .sharing import cut, join, pieces_beside
from .sketches import COMPONENTS, Basis, basis_sample, sketch, whitening_basis

RESIDUES_PER_PIECE = 2**19


@dataclass(frozen=True)
class IndexStatus:
    """The layer that was used, and how many pieces of the index are left to other shards."""

    layer: int
    missing: int = 0

    @property
    def finished(self) -> bool:
        return self.missing == 0


def write_index(
    targets: Proteins,
    output: str | os.PathLike[str],
    *,
    layer: int | None = None,
    model: object = DEFAULT_MODEL,
    calibration: GivenCalibration = None,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    shard: str | Shard | None = None,
    scheduler: Scheduler = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> IndexStatus:
    """Write one file of 128 bytes a residue, for `search` to take as its targets. The same call resumes.

    Rows that the cache has are used. The others are computed a piece at a time, and are not kept.

    Args:
        targets: What `embed` takes. Their ids, sequences, and labels or else descriptions, go into the index.
        layer, model, cache, dtype, trust_remote_code, scheduler: As in `embed`. The default layer is
            `search_layer`'s.
        calibration: From `calibrate`, for a model or layer that has none shipped.
        seed: Without a calibration, chooses the targets from which the whitening is learnt.
        shard: `"I/N"` does part I of N of the targets. The part that ends last completes the file.

    Examples:
        >>> status = pc.write_index(pc.example(), "example.db", model="esm2_t6_8M_UR50D")
        >>> index = pc.Index("example.db")
        >>> len(index), index.origin["layer"], index.ids[0]
        (40, 5, '1a0j_A')
    """
    given, part, path = dict(locals()), Shard.parse(shard), Path(output).expanduser().absolute()
    outputs, proteins = Outputs.of_file(path, KIND, is_index), as_proteins(targets)
    raise_problems([f"{p.id!r} has one residue, so no shape" for p in proteins if len(p.sequence) < 2])
    given["model"], layer = choose_layer(model, layer, None, cache)
    source = CurveSource.of(proteins, layer, given)
    fitted = find_calibration(source.record, calibration)
    whitening = fitted.basis if fitted else whole_number("seed", seed, 0)
    job = {"inputs": fingerprint([source.identity, labels_or_descriptions(proteins), whitening, VERSION])}
    if outputs.is_finished(job):
        return IndexStatus(layer)

    pieces, residues = pieces_beside(path, job, compress=False), int(source.lengths.sum())
    spans, mine = cut(source.lengths, -(-residues // RESIDUES_PER_PIECE), part)
    if not pieces.folder.exists():
        require_disk(2 * COMPONENTS * residues, path, "The index with its pieces", "Choose another place.")

    def scratch(number: int) -> Path:
        """Where a piece's rows lie until it is stored, so that a job that is killed resumes from them."""
        return pieces.folder / f"rows-{number + 1}-of-{len(spans)}"

    with connect(scheduler) as client:

        def embedded(some: list[Protein], number: int) -> Sequence[Any]:
            return CurveSource.of(some, layer, given | {"scratch": scratch(number)}).load(client).curves

        def shared_basis() -> Basis:
            """Machines may round it differently, so all shards take the first that is stored."""
            while (stored := pieces.read("basis")) is None:
                sample = [proteins[place] for place in basis_sample(len(proteins), seed)]
                pieces.write("basis", {"basis": whitening_basis(embedded(sample, mine[0]), seed)})
            return stored["basis"]

        basis = fitted.basis if fitted else shared_basis()
        keys = [f"{n + 1}-of-{len(spans)}-{fingerprint([basis])[:8]}" for n in range(len(spans))]
        for done, number in enumerate(mine):
            progress("Indexing", done, len(mine))
            if pieces.read(keys[number]) is None:
                some = proteins[spans[number]]
                curves = embedded(some, number) if some else []
                pieces.write(keys[number], {"steps": sketch(curves, basis, threads).steps})
                del curves
            shutil.rmtree(scratch(number), ignore_errors=True)
        progress("Indexing", len(mine), len(mine))

    def write(file: Path, found: Iterator[Arrays]) -> None:
        store_index(file, proteins, (arrays["steps"] for arrays in found), basis, source.origin)

    return IndexStatus(layer, join(pieces, keys, outputs, job, write))

"""The three forms of a distance matrix on disk: writing them from tiles, and opening them."""

import csv
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..io.tables import escape_cell, unescape_cell
from ..runtime.atomic import atomic_path
from ..runtime.outputs import Outputs, is_intact, require_intact
from ..runtime.records import Record, read_record
from .matrix import TiledMatrix
from .store import KIND, TileStore, is_started, read_header

MAX_TSV_PROTEINS = 10_000
_BYTES_PER_CELL = {".zarr": 0, ".npy": 4, ".tsv": 12}


_MOST_TILES_NAMED = 12


class MatrixFiles:
    """A `.zarr` is the tile store itself. A `.npy` or `.tsv` appears, whole, once its tiles are finished."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.suffix = self.path.suffix.lower()
        if self.suffix not in _BYTES_PER_CELL:
            raise InputError(f"{path}: a distance matrix's name must end in .npy, .tsv or .zarr")
        self.tiles = self.path if self.suffix == ".zarr" else Path(f"{self.path}.tiles.zarr")
        self.ids_file, self.record_file = self.path.with_suffix(".ids.txt"), Path(f"{self.path}.json")
        self.exports = {".zarr": [], ".npy": [self.path, self.ids_file], ".tsv": [self.path]}[self.suffix]

    def export_bytes(self, size: int) -> int:
        """The disk that the `.npy` or `.tsv` takes beside its tiles."""
        return _BYTES_PER_CELL[self.suffix] * size * size

    def _outputs(self) -> Outputs:
        return Outputs(self.record_file, KIND, [path.name for path in self.exports])

    def is_exported(self, require_own: Callable[[Record], None], ids: list[str]) -> bool:
        """Whether this job's `.npy` or `.tsv` is there, whole. Other files in its way are refused."""
        if not (self.exports and (record := self._outputs().stored())["version"] and self.path.exists()):
            return False
        require_own(record)
        if self.suffix == ".npy" and not self.ids_file.exists():
            with atomic_path(self.ids_file) as partial:
                _write_ids(partial, ids)
        try:
            # Version 1 has no checksums, but what was cut short does not load.
            return all(is_intact(record, path) for path in self.exports) and (
                record["version"] > 1 or bool(load_distances(self.path))
            )
        except InputError:
            return False

    def finish(self, store: TileStore, record: Record, ids: list[str], slab_bytes: int) -> None:
        if not self.exports:
            return store.sweep()
        # Written among the tiles, so that whatever a kill leaves is removed with them.
        with self._outputs().writing(record, scratch=store.path) as stage:
            if self.suffix == ".npy":
                _write_ids(stage(self.ids_file.name), ids)
                _write_npy(stage(self.path.name), TiledMatrix(store), slab_bytes)
            else:
                _write_tsv(stage(self.path.name), TiledMatrix(store), slab_bytes, ids)


def _write_ids(path: Path, ids: list[str]) -> None:
    path.write_text("".join(f"{name}\n" for name in ids), encoding="utf-8")


def _write_npy(path: Path, matrix: TiledMatrix, slab_bytes: int) -> None:
    """Plain writes, since a full disk under a memory map kills the process."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": matrix.shape}
        )
        for slab in matrix.slabs(slab_bytes):
            file.write(np.ascontiguousarray(slab, "<f4").data)


def _write_tsv(path: Path, matrix: TiledMatrix, slab_bytes: int, ids: list[str]) -> None:
    names = [escape_cell(name) for name in ids]
    # Nine digits give back every float32, so all three forms hold the same values.
    numbers = "\t".join(["%.9g"] * len(ids)) + "\n"
    rows = (row for slab in matrix.slabs(slab_bytes) for row in slab)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow(["id", *names])
        first_cell = csv.writer(file, delimiter="\t", lineterminator="\t")
        for name, row in zip(names, rows, strict=True):
            first_cell.writerow([name])
            file.write(numbers % tuple(row.tolist()))


def _read_tsv(path: Path) -> tuple[list[str], NDArray[np.float32]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = filter(None, csv.reader(file, delimiter="\t"))
        names = next(rows, [])[1:]
        if not 0 < len(names) <= MAX_TSV_PROTEINS:
            raise ValueError(f"its header must hold from 1 to {MAX_TSV_PROTEINS:,} ids, between tabs")
        matrix = np.empty((len(names), len(names)), np.float32)
        for name, values in zip(names, matrix, strict=True):
            row = next(rows, [])
            if row[:1] != [name] or len(row) != len(names) + 1:
                raise ValueError(f"the row of {name!r} is missing, out of order or cut short")
            values[:] = row[1:]
    return [unescape_cell(name) for name in names], matrix


def _read_npy(output: MatrixFiles) -> tuple[list[str], NDArray[np.float32]]:
    matrix = np.lib.format.open_memmap(output.path, mode="r")
    if not output.ids_file.exists():
        raise ValueError(f"its ids file {output.ids_file} is missing")
    ids = output.ids_file.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    if matrix.shape != (len(ids), len(ids)):
        raise ValueError(f"it has shape {matrix.shape}, and {output.ids_file.name} has {len(ids):,} ids")
    return ids, matrix


@dataclass(frozen=True, eq=False, repr=False)
class Distances:
    """A stored distance matrix.

    Attributes:
        ids: The id of each row and column, in input order.
        matrix: (n, n) float32. Read on demand from a `.zarr` or `.npy`, and held in memory from a `.tsv`.
        options: The metric, its options and any model and layer. Empty if the record was left behind.
    """

    ids: list[str]
    matrix: NDArray[np.float32] | TiledMatrix
    options: Record

    def __repr__(self) -> str:
        return f"Distances({len(self.ids):,} proteins, metric={self.options.get('metric')!r})"


def load_distances(path: str | os.PathLike[str]) -> Distances:
    """Open any output of `protcurve distances`. If unfinished, the error names its missing tiles.

    Examples:
        >>> status = pc.write_distances(pc.example()[:3], "folds.npy", "shape")
        >>> stored = pc.load_distances("folds.npy")
        >>> stored.ids, stored.matrix.shape, stored.options["metric"]
        (['1a0j_A', '1a5z_A', '1ard'], (3, 3), 'shape')
    """
    files, ids = MatrixFiles(path), list[str]()
    matrix: NDArray[np.float32] | TiledMatrix
    if files.exports and files.path.is_file():
        record = read_record(files.record_file, KIND) if files.record_file.exists() else {}
        for file in files.exports if record else ():
            way_out = f"The same command again mends it. Without {files.record_file.name} it opens unchecked"
            require_intact(record, file, way_out)
        try:
            ids, matrix = _read_npy(files) if files.suffix == ".npy" else _read_tsv(files.path)
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path}: is not a whole distance matrix: {error}") from error
    elif is_started(files.tiles):
        record, store = read_header(files.tiles), TileStore(files.tiles)
        if missing := store.missing():
            named = ", ".join(map(str, missing[:_MOST_TILES_NAMED]))
            raise InputError(
                f"{files.path} is unfinished: {len(missing):,} of {len(store.grid.tiles):,} tiles are "
                f"missing, such as {store.file(missing[0])}. By row and column, in blocks of "
                f"{store.grid.side:,}, they are {named}{' and more' * (len(missing) > _MOST_TILES_NAMED)}. "
                "The same command again resumes"
            )
        ids, matrix = record.pop("ids"), TiledMatrix(store)
    else:
        raise InputError(f"{path}: no such distance matrix")
    return Distances(
        ids, matrix, {name: record[name] for name in record if name not in ("outputs", "checksums")}
    )

"""The file that `protcurve index` writes.

It holds, in order: a line with its format and version, padded to 128 bytes; the arrays that its record
places, all little-endian; that record, as JSON; and the record's size, in 8 bytes. The record has a checksum
of its own, and one for each chunk of what comes before it.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.labels import labels_or_descriptions
from ..io.protein import Protein
from ..runtime.arrays import Indices
from ..runtime.digests import checksum
from ..runtime.mapping import map_file
from ..runtime.records import Record, parse_record, sealed
from .sketches import COMPONENTS, Basis, Sketches

KIND, VERSION = "protcurve index", 1
ALIGNMENT, SIZE_BYTES = 128, 8
CHUNK_BYTES = 2**22
BLOCK_STEPS = 2**18
ARRAYS = {"steps": "i1", "step_edges": "<i8", "names": "u1", "name_edges": "<i8", "basis": "<f4"}


def _is_file(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.expanduser(path))  # noqa: PTH111, PTH113  (Path raises on a long name)


def is_index(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins as an index does."""
    if not _is_file(path):
        return False
    with Path(path).expanduser().open("rb") as file:
        return file.read(len(KIND)) == KIND.encode()


class Index:
    """A database from `write_index`. It is mapped, and each part is checked when it is first read.

    Attributes:
        path: Its file.
        origin: The `model`, its `revision`, the `layer`, and the `dtype` that the model ran in.
        ids, labels, sequences: Those of its targets, in the order given to `write_index`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        if not is_index(self.path):
            raise InputError(f"{path}: is missing or damaged, or is not a file from `protcurve index`")
        self._bytes = map_file(self.path)
        first_line = self._bytes[:ALIGNMENT].tobytes().partition(b"\n")[0].decode(errors="replace")
        if (version := first_line.removeprefix(f"{KIND} ")) != str(VERSION):
            raise InputError(f"{path}: has format version {version!r}, and this release reads {VERSION}")
        size = int.from_bytes(self._bytes[-SIZE_BYTES:].tobytes(), "little")
        self._end = len(self._bytes) - SIZE_BYTES - size
        text = self._bytes[self._end : -SIZE_BYTES].tobytes() if self._end > 0 else b""
        self._record = parse_record(text, self.path, KIND)
        self._unchecked = np.ones(len(self._record["chunks"]), bool)
        self.origin: Record = self._record["origin"]
        self.ids: Sequence[str] = _Names(self, 0)
        self.labels: Sequence[str | None] = _Names(self, 1)
        self.sequences: Sequence[str] = _Names(self, 2)
        self._check(0, ALIGNMENT)

    def __len__(self) -> int:
        return int(self._record["targets"])

    def __repr__(self) -> str:
        return f"Index({len(self):,} targets, {describe_origin(self.origin)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.key)

    @cached_property
    def key(self) -> int:
        """Changes with the content."""
        return checksum(self._bytes[self._end :])

    @property
    def basis(self) -> Basis:
        return self._read("basis").reshape(-1, COMPONENTS)

    @property
    def lengths(self) -> Indices:
        """The residues of each target."""
        return np.diff(self._read("step_edges")) + 1

    @cached_property
    def blocks(self) -> "list[StoredBlock]":
        """Runs of targets with about BLOCK_STEPS steps."""
        return [StoredBlock(self, *run) for run in _block_runs(self._read("step_edges"))]

    def take(self, indices: Indices) -> Sketches:
        """The sketches of some targets, as views of the file."""
        edges = self._read("step_edges")
        spans = np.column_stack([edges[indices], edges[indices + 1]])
        if self._unchecked[: 1 + self._record["arrays"]["steps"][1] // self._record["chunk_bytes"]].any():
            for begin, end in (spans * COMPONENTS).tolist():
                self._read("steps", begin, end)
        return Sketches(self._view("steps").reshape(-1, COMPONENTS), spans)

    def _view(self, name: str) -> np.ndarray:
        begin, end = self._record["arrays"][name]
        return self._bytes[begin:end].view(ARRAYS[name])

    def _read(self, name: str, begin: int = 0, end: int | None = None) -> np.ndarray:
        values = self._view(name)[begin:end]
        first = self._record["arrays"][name][0] + begin * values.itemsize
        self._check(first, first + values.nbytes)
        return values

    def _check(self, begin: int, end: int) -> None:
        size = self._record["chunk_bytes"]
        for chunk in range(begin // size, -(-end // size)):
            if self._unchecked[chunk]:
                content = self._bytes[chunk * size : min((chunk + 1) * size, self._end)]
                if checksum(content) != self._record["chunks"][chunk]:
                    raise InputError(
                        f"{self.path}: is damaged, or was changed since protcurve wrote it. "
                        "Copy it afresh, or run `protcurve index` again"
                    )
                self._unchecked[chunk] = False


def as_index(targets: object) -> Index | None:
    """The index that the targets of a search are, or name. Other text may be a sequence."""
    if isinstance(targets, str) and not (_is_file(targets) or re.search(r"/|\.[a-z]+$", targets)):
        return None
    if isinstance(targets, str | os.PathLike):
        return Index(targets)
    return targets if isinstance(targets, Index) else None


def _reopen(path: Path, key: int) -> Index:
    if (index := Index(path)).key != key:
        raise InputError(f"{path}: is another index here than where the search began")
    return index


@dataclass(frozen=True)
class StoredBlock:
    """The targets from `first` up to `end`. It travels to a worker as a path."""

    index: Index
    first: int
    end: int

    def load(self) -> Sketches:
        edges = self.index._read("step_edges", self.first, self.end + 1)
        steps = self.index._read("steps", int(edges[0]) * COMPONENTS, int(edges[-1]) * COMPONENTS)
        return Sketches.between(steps.reshape(-1, COMPONENTS), edges - edges[0])


def _block_runs(edges: Indices) -> Iterable[tuple[int, int]]:
    firsts = edges.searchsorted(np.arange(0, edges[-1], BLOCK_STEPS))
    return pairwise(np.unique([*firsts, len(edges) - 1]).tolist())


@dataclass(frozen=True, eq=False)
class HeldBlock:
    """A `StoredBlock` of sketches in memory."""

    sketches: Sketches
    first: int
    end: int

    @classmethod
    def cut(cls, sketches: Sketches) -> "list[HeldBlock]":
        runs = _block_runs(np.append(0, np.cumsum(sketches.lengths - 1)))
        return [cls(sketches[first:end], first, end) for first, end in runs]

    def load(self) -> Sketches:
        return self.sketches


@dataclass(frozen=True, eq=False, repr=False)
class _Names(Sequence[Any]):
    database: Index
    field: int

    def __len__(self) -> int:
        return len(self.database)

    def __getitem__(self, chosen: Any) -> Any:
        if isinstance(place := range(len(self))[chosen], range):
            return [self[one] for one in place]
        begin, end = self.database._read("name_edges", place, place + 2).tolist()
        return json.loads(self.database._read("names", begin, end).tobytes())[self.field]


def describe_origin(origin: Record) -> str:
    variant = f", {origin['variant']}" if origin.get("variant") else ""
    return f"layer {origin['layer']} of {origin['model']} (revision {origin['revision'][:12]}{variant})"


def is_same_layer(first: Record, second: Record) -> bool:
    """Whether rows of two origins can be compared. The model's precision and window move them too little."""

    def essence(origin: Record) -> tuple[Any, ...]:
        variant = origin.get("variant") or {}
        return origin["revision"], origin["layer"], None if [*variant] in ([], ["window"]) else variant

    return essence(first) == essence(second)


def require_same_layer(origin: Record, index: Index) -> None:
    if not is_same_layer(origin, index.origin):
        raise InputError(
            f"{index.path} holds {describe_origin(index.origin)}, and cannot be searched with "
            f"{describe_origin(origin)}"
        )


def store_index(
    path: Path, proteins: Sequence[Protein], steps: Iterable[np.ndarray], basis: Basis, origin: Record
) -> None:
    """Write the file from the proteins' `steps`, which come in order, a part at a time."""
    labelled = zip(proteins, labels_or_descriptions(proteins), strict=True)
    names = [json.dumps([protein.id, label, protein.sequence]).encode() for protein, label in labelled]
    contents: dict[str, Iterable[Any]] = {
        "steps": steps,
        "step_edges": [np.cumsum([0, *(len(protein.sequence) - 1 for protein in proteins)])],
        "names": [np.frombuffer(b"".join(names), np.uint8)],
        "name_edges": [np.cumsum([0, *map(len, names)])],
        "basis": [basis],
    }
    with path.open("w+b") as file:
        file.write(f"{KIND} {VERSION}\n".encode())
        arrays = {}
        for name, dtype in ARRAYS.items():
            file.write(bytes(-file.tell() % ALIGNMENT))
            begin = file.tell()
            file.writelines(np.ascontiguousarray(part, dtype).data for part in contents[name])
            arrays[name] = begin, file.tell()
        file.seek(0)
        chunks = [checksum(chunk) for chunk in iter(lambda: file.read(CHUNK_BYTES), b"")]
        fields = {"origin": origin, "targets": len(proteins), "arrays": arrays}
        record = json.dumps(sealed(KIND, fields | {"chunk_bytes": CHUNK_BYTES, "chunks": chunks})).encode()
        file.write(record + len(record).to_bytes(SIZE_BYTES, "little"))

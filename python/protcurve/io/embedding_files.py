"""Embeddings as other tools store them: esm-extract, HDF5 and NumPy. Nothing is unpickled unsafely."""

import argparse
import json
import pickle
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, require_package
from ..runtime.digests import checksum

HDF5_FORMAT, HDF5_VERSION = "protcurve-embeddings", 2
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
TORCH_SUFFIXES = (".pt", ".pth")
ARCHIVE_SUFFIXES = (*HDF5_SUFFIXES, *TORCH_SUFFIXES, ".npy", ".npz")
ONLY_LAYER = 1
"""The number of a file's single, unnumbered layer. It is not 0, which means a token embedding."""


@dataclass(frozen=True)
class Entry:
    """One protein's arrays by layer. They have a `shape`, and are read by `as_rows`."""

    layers: Mapping[int, Any]
    sequence: str | None = None
    masked: bool = False


Archive = Mapping[str, Callable[[], Entry]]
"""For each label in a file or folder, the function that opens its record."""


def as_rows(array: Any, name: str) -> NDArray[np.float32]:
    """Read an array, tensor or HDF5 dataset as float32. What float32 cannot hold becomes infinite."""
    if hasattr(array, "detach"):
        array = array.detach().cpu().float()
    try:
        values = np.asarray(array)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name}: its embedding is not a rectangular array") from error
    if values.dtype.kind not in "fiu":
        raise InputError(f"{name}: its embedding holds {values.dtype} values, not real numbers")
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def load_torch_file(path: Path) -> Any:
    """Load tensors, plain containers and the option records of fair-esm. Anything else is refused."""
    require_package("torch", f"reading {path.name}", "plm")
    import torch

    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects beside its tensors. It was not loaded, as "
            "those can run code."
        ) from error
    except (RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a whole PyTorch file: {error}") from error


@dataclass(frozen=True)
class _Slab:
    """One layer of a stored array, read only if it is wanted."""

    shape: tuple[int, ...]
    read: Callable[[], Any]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)


def _by_layer(
    array: Any, numbers: Sequence[int] | None = None, read: Callable[[Any, Any], Any] = getitem
) -> dict[int, Any]:
    """An array is (residues, width), or (layers, residues, width) with layers counted from 0."""
    places, shape = (range(len(array)), array.shape[1:]) if len(array.shape) == 3 else ([()], array.shape)
    stack = [_Slab(shape, partial(read, array, place)) for place in places]
    if numbers is None:
        numbers = range(len(stack)) if len(stack) > 1 else [ONLY_LAYER]
    return dict(zip(numbers, stack, strict=False))


def _archive(path: object, entries: Iterable[tuple[str, Callable[[], Entry]]]) -> Archive:
    archive: dict[str, Callable[[], Entry]] = {}
    for label, load in entries:
        if archive.setdefault(label, load) is not load:
            raise InputError(f"{path}: the id {label!r} is repeated")
    return archive


def _arrays(path: object, labels: Iterable[Any], read: Callable[[Any], Any]) -> Archive:
    def load(label: Any) -> Entry:
        return Entry(_by_layer(read(label)))

    return _archive(path, ((str(label), partial(load, label)) for label in labels))


def from_arrays(arrays: Mapping[Any, Any]) -> Archive:
    """A mapping from id to array."""
    return _arrays("the arrays", arrays, lambda label: as_rows(arrays[label], str(label)))


def _read_numpy(path: Path, read: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return read(*arguments, **options)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or holds pickled objects, which are never loaded") from error


def _load_extract(path: Path) -> tuple[str, Entry]:
    content = load_torch_file(path)
    if isinstance(content, dict) and "label" in content:
        # Pooled vectors are passed on, to be refused with the protein's name and length.
        layers = content.get("representations") or content.get("mean_representations")
        if isinstance(layers, dict) and all(
            isinstance(n, int) and hasattr(a, "shape") for n, a in layers.items()
        ):
            return str(content["label"]), Entry(layers)
    raise InputError(f"{path} is neither a fair-esm checkpoint nor a file of `esm-extract --include per_tok`")


def _file_entry(path: Path, root: Path) -> tuple[str, Callable[[], Entry]]:
    if path.suffix.lower() == ".npy":
        label = path.relative_to(root).with_suffix("").as_posix()
        return label, lambda: Entry(_by_layer(_read_numpy(path, np.load, path, mmap_mode="r")))
    return _load_extract(path)[0], lambda: _load_extract(path)[1]


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@contextmanager
def _reading_hdf5(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
        raise InputError(f"{path} is a damaged HDF5 file: {error}") from error


def is_export(file: Any) -> bool:
    return any(name in file.attrs and _text(file.attrs[name]) == HDF5_FORMAT for name in ("writer", "format"))


def rows_checksum(identity: bytes, rows: NDArray[np.float32]) -> int:
    return checksum(np.ascontiguousarray(rows).tobytes(), checksum(bytes(identity)))


def _hdf5_entries(path: Path, file: Any) -> Iterator[tuple[str, Callable[[], Entry]]]:
    import h5py

    def identify(name: str, attributes: Any) -> list[Any]:
        if ours and "checksums" in attributes:
            return json.loads(attributes["identity"])
        sequence = _text(attributes["sequence"]) if ours and "sequence" in attributes else None
        return [_text(attributes.get("original_id", name)), sequence]

    @_reading_hdf5(path)
    def read(dataset: Any, place: Any) -> Any:
        rows, attributes = dataset[place], dataset.attrs
        checked = ours and "checksums" in attributes
        if checked and rows_checksum(attributes["identity"], rows) != attributes["checksums"][place or 0]:
            raise InputError(
                f"{path}: the rows of {dataset.name[1:]} are damaged, or were changed since protcurve wrote "
                "them. If that was meant, delete their attribute `checksums`."
            )
        return rows

    @_reading_hdf5(path)
    def load(name: str, sequence: str | None) -> Entry:
        return Entry(_by_layer(file[name], numbers, read), sequence, masked)

    with _reading_hdf5(path):
        if (ours := is_export(file)) and (version := file.attrs["version"]) not in (1, HDF5_VERSION):
            raise InputError(
                f"{path} has format version {version}; this protcurve reads up to {HDF5_VERSION}"
            )
        numbers = file.attrs["layers"].tolist() if ours else None
        masked = ours and bool(file.attrs["masked"])
        # An id with a slash makes nested groups, so the whole tree is walked.
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            if isinstance(item := file[name], h5py.Dataset) and item.shape and item.dtype.kind in "fiu":
                label, sequence = identify(name, item.attrs)
                yield label, partial(load, name, sequence)


def open_hdf5(path: Path) -> Any:
    """For reading, without a lock, which some file systems lack."""
    import h5py

    # If this process has the file open already, HDF5 shares that handle and insists on its kind of lock.
    for locking in False, None, True, "best-effort":
        try:
            return h5py.File(path, "r", locking=locking)
        except OSError as error:
            if "locking" not in str(failure := error):
                break
    raise InputError(f"{path} is not a whole HDF5 file, or another program is writing it: {failure}")


def archive_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files of one protein each. They are then complete on disk."""
    if not path.is_dir():
        if path.suffix.lower() not in ARCHIVE_SUFFIXES:
            raise InputError(
                f"{path} is not a model or embeddings: give a model's folder, or a file that ends in "
                + ", ".join(ARCHIVE_SUFFIXES)
            )
        if path.suffix.lower() in HDF5_SUFFIXES and (h5f := sys.modules.get("h5py.h5f")):
            with open_hdf5(path) as file, _reading_hdf5(path):
                for handle in h5f.get_obj_ids(file.id, h5f.OBJ_FILE | h5f.OBJ_DATASET):
                    h5f.flush(handle)  # what the caller has written and not yet closed
        return [path]
    suffixes = (*TORCH_SUFFIXES, ".npy")
    files = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in suffixes and file.is_file())
    if not files:
        raise InputError(f"{path} holds neither a model's config.json nor embeddings in .pt or .npy files")
    return files


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in HDF5_SUFFIXES:
        with open_hdf5(path) as file:
            yield _archive(path, _hdf5_entries(path, file))
    elif suffix == ".npz":
        with path.open("rb") as stream, _read_numpy(path, np.lib.npyio.NpzFile, stream) as file:
            yield _arrays(path, file, lambda label: _read_numpy(path, lambda: np.asarray(file[label])))
    else:
        root = path if path.is_dir() else path.parent
        yield _archive(path, (_file_entry(file, root) for file in archive_files(path)))

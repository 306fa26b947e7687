"""Finding the input files, and telling their formats by content."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ..errors import InputError

Format = Literal["pdb", "mmcif", "fasta"]

MAX_FILE_BYTES = 500_000_000
_CHUNK_BYTES = 2**20

_PROTEIN_SUFFIX = re.compile(r"\.(pdb\d*|ent|cif|mmcif|fasta|fas|faa|fa|fsa|afa|mfa|pep|a2m|a3m)$", re.I)
_UNREADABLE_SUFFIX = re.compile(r"\.(bcif|mmtf|(pdb|ent|cif|fasta|faa|fa)\.(bz2|xz|zst|zip|z))$", re.I)
_PASSED_OVER = re.compile(
    r"^(\.|__MACOSX$|README|LICEN[CS]E|NOTES?$)|(~|\.(tsv|csv|txt|md|rst|log|json|html|bak|orig|zarr))$", re.I
)
_FIRST_ENTRY = re.compile(rb"(?:\s|[#;][^\r\n]*+)*+(>|data_)", re.I)
_PDB_RECORD = re.compile(rb"^(ATOM |HETATM|HEADER |REMARK |CRYST1|SEQRES)", re.M)


def _without_gz(name: str) -> str:
    return name[:-3] if name.lower().endswith(".gz") else name


def stem(name: str) -> str:
    """A file name without its format's suffix. Other dots stay, as in SCOPe's `d1dan.1`."""
    return _PROTEIN_SUFFIX.sub("", _without_gz(name))


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short ({error})") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_bytes(path: Path) -> bytes:
    """The content of a file or pipe, unpacked if it is gzipped, without a byte-order mark."""
    chunks = []
    for chunk in _chunks(path):
        chunks.append(chunk)
        if len(chunks) * _CHUNK_BYTES > MAX_FILE_BYTES + _CHUNK_BYTES:
            raise InputError(f"{path}: holds more than the limit of {MAX_FILE_BYTES // 10**6} MB; split it")
    return b"".join(chunks).removeprefix(b"\xef\xbb\xbf")


def format_of(content: bytes) -> Format | None:
    if first := _FIRST_ENTRY.match(content):
        return "fasta" if first[1] == b">" else "mmcif"
    return "pdb" if _PDB_RECORD.search(content) else None


def _holds_proteins(path: Path) -> bool:
    name = _without_gz(path.name)
    if _PROTEIN_SUFFIX.search(name) or _UNREADABLE_SUFFIX.search(name):
        return True
    try:
        return path.is_file() and format_of(next(_chunks(path), b"")) is not None
    except InputError:
        return True  # reading it will report the cause along with the other problems


def files_in(folder: Path) -> Iterator[Path]:
    """The structure and sequence files in and below a folder, in sorted order."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if _PASSED_OVER.search(_without_gz(path.name)):
            continue
        if not path.is_dir():
            if _holds_proteins(path):
                yield path
        elif not (path.is_symlink() and folder.resolve().is_relative_to(path.resolve())):
            yield from files_in(path)

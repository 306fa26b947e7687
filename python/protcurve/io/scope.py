"""A seeded sample of SCOPe domains by class, from a PDB mirror or by download."""

import gzip
import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError, whole_number
from ..runtime.outputs import Outputs
from ..runtime.pieces import Pieces
from ..runtime.progress import Progress, silent
from ..runtime.records import read_record, require_same_job, write_record
from .domains import write_domain
from .download import download, is_url
from .files import read_bytes
from .tables import write_table

_KIND = "protcurve scope"
# sid, PDB code, region and sccs; the sunids follow. The sid becomes a file name, so its form is strict.
_LINE = re.compile(r"(\w[\w.]*)\s+(\w+)\s+(\S+)\s+([a-z](?:\.\d+)+)(?:\s|$)", re.ASCII)
_ENTRY_FILE = re.compile(r"(?:pdb)?(\w{4})\.(cif|pdb|ent)(?:\.gz)?")
_CONNECTIONS = 4
_MOST_MISSES_IN_A_ROW = 40


class Domain(NamedTuple):
    id: str
    pdb: str
    region: str
    sccs: str


@dataclass(frozen=True)
class Drawn:
    domains: list[Domain]
    skipped: dict[str, str]
    """Why each domain that was drawn could not be had. The next in the seeded order took its place."""


def parse_classification(content: bytes, source: str) -> list[Domain]:
    """The lines of a `dir.cla` file."""
    domains = {}
    for number, line in enumerate(content.decode(errors="replace").splitlines(), 1):
        if fields := _LINE.match(line):
            domains[fields[1]] = Domain(fields[1], fields[2].lower(), fields[3], fields[4])
        elif line.strip() and not line.startswith("#"):
            raise InputError(f"{source}, line {number}: is not a line of SCOPe's dir.cla file: {line[:60]!r}")
    return list(domains.values())


def _in_seeded_order(domains: list[Domain], seed: int) -> Iterator[Domain]:
    """A hash orders them, so the order is the same everywhere and a larger sample holds a smaller one."""
    return iter(sorted(domains, key=lambda domain: hashlib.sha256(f"{seed} {domain.id}".encode()).digest()))


def _index_mirror(mirror: Path) -> dict[str, Path]:
    """Each entry's file in a flat or divided mirror. mmCIF is preferred, since only it holds every entry."""
    entries: dict[str, Path] = {}
    for folder, _, names in os.walk(mirror, followlinks=True):
        for name in names:
            if (found := _ENTRY_FILE.fullmatch(name.lower())) and (
                found[2] == "cif" or found[1] not in entries
            ):
                entries[found[1]] = Path(folder, name)
    if not entries:
        raise InputError(f"{mirror}: holds no entry named like 1abc.cif.gz, 1abc.pdb or pdb1abc.ent.gz")
    return entries


def _fetch(domain: Domain, output: Path, entries: dict[str, Path] | None, url: str) -> str | None:
    """Write one domain's file unless it is there. Returns the reason where it can never be had."""
    target = output / f"{domain.id}.cif.gz"
    if target.exists():
        with suppress(OSError, EOFError, zlib.error):
            if gzip.decompress(target.read_bytes()):
                return None
        raise InputError(f"{target}: is damaged. Delete it, and the same command again fetches it")
    try:
        if entries is None:
            with tempfile.TemporaryDirectory() as scratch:
                download(url.replace("{id}", domain.pdb), entry := Path(scratch, domain.pdb))
                write_domain(entry, domain.region, domain.id, target)
        elif domain.pdb in entries:
            write_domain(entries[domain.pdb], domain.region, domain.id, target)
        else:
            return "the entry is not in the mirror"
    except InputError as error:
        return str(error)
    return None


def _classification(table: str, output: Path) -> bytes:
    if not is_url(table):
        return read_bytes(Path(table))
    saved, key = Pieces(output / ".protcurve-steps"), hashlib.sha256(table.encode()).hexdigest()[:32]
    if (piece := saved.read(key)) is None:
        with tempfile.TemporaryDirectory() as scratch:
            download(table, file := Path(scratch, "dir.cla"))
            saved.write(key, piece := {"table": np.frombuffer(read_bytes(file), np.uint8)})
    return piece["table"].tobytes()


def _claim(output: Path, options: dict[str, object]) -> None:
    path = output / "scope.json"
    if path.exists():
        require_same_job(output, read_record(path, _KIND), options)
    elif output.exists() and any(not entry.name.startswith(".") for entry in output.iterdir()):
        raise InputError(f"{output}: holds other files; choose a new or empty folder")
    else:
        write_record(path, _KIND, options)


def _write_tables(output: Path, options: dict[str, object], sample: Drawn) -> None:
    import pandas as pd

    with Outputs(output / "scope.json", _KIND, ["skipped.tsv", "labels.tsv"]).writing(options) as stage:
        write_table(pd.DataFrame(sample.skipped.items(), columns=["id", "reason"]), stage("skipped.tsv"))
        if sample.domains:
            labels = pd.DataFrame(sorted(sample.domains))
            labels.insert(1, "class", [sccs[0] for sccs in labels["sccs"]])
            write_table(labels, stage("labels.tsv"))
    if not sample.domains:
        raise InputError(f"no domain could be had; {output / 'skipped.tsv'} says why")


def sample_scope(
    output: Path,
    *,
    table: str,
    url: str,
    mirror: Path | None,
    per_class: int,
    classes: str,
    seed: int,
    progress: Progress = silent,
) -> Drawn:
    """Write up to `per_class` domains of each class into `output`, then `labels.tsv`.

    Args:
        table: The path or URL of SCOPe's `dir.cla` file.
        url: Where an entry is, with `{id}` for its PDB code. With a `mirror`, no entry is downloaded.
        classes: Class letters, such as "abcd" or "a,b".
    """
    per_class = whole_number("per_class", per_class, 1)
    letters = sorted(set(classes.lower()) - set(", "))
    if not letters or not set(letters) <= set("abcdefghijkl"):
        raise InputError(f"SCOPe's classes are the letters a to l, not {classes!r}")
    if output.is_file():
        raise InputError(f"{output}: is a file, and the output must be a folder")
    if mirror is None and not (is_url(url) and "{id}" in url):
        raise InputError(f"the entries' URL must begin with http:// or https:// and hold {{id}}, not {url!r}")
    entries = None if mirror is None else _index_mirror(mirror)
    content = _classification(table, output)
    domains = parse_classification(content, table)
    members = [[domain for domain in domains if domain.sccs[0] == letter] for letter in letters]
    total = sum(min(per_class, len(group)) for group in members)
    if not total:
        raise InputError(f"{table}: has no domain of the classes {', '.join(letters)}")
    inputs = hashlib.sha256(content).hexdigest()
    options: dict[str, object] = {
        "inputs": inputs,
        "per_class": per_class,
        "classes": "".join(letters),
        "seed": seed,
    }
    _claim(output, options)

    sample = Drawn([], {})
    fetch = partial(_fetch, output=output, entries=entries, url=url)
    misses = 0
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        for group in members:
            waiting, goal = _in_seeded_order(group, seed), len(sample.domains) + per_class
            while batch := list(islice(waiting, goal - len(sample.domains))):
                for domain, reason in zip(batch, pool.map(fetch, batch), strict=True):
                    if reason is None:
                        sample.domains.append(domain)
                    else:
                        sample.skipped[domain.id] = reason
                    misses = 0 if reason is None else misses + 1
                    if mirror is None and misses == _MOST_MISSES_IN_A_ROW:
                        raise InputError(f"{misses} downloads in a row were of no use. The last: {reason}")
                    progress("Fetching domains", len(sample.domains), total)
    _write_tables(output, options, sample)
    return sample

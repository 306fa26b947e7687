"""Embeddings made elsewhere, standing in for a model. They are checked, then copied into the cache."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, raise_problems
from ..io.embedding_files import Archive, Entry, archive_files, as_rows, from_arrays, open_archive
from ..io.labels import some
from ..io.protein import Protein
from ..runtime.digests import digest
from ..runtime.progress import Progress
from .fill import Task, open_writers, plan_pieces, require_finite, residues
from .fingerprints import content_digest, stamp
from .model import ModelInfo
from .store import Store, list_stores, remembered

ESM_EXTRACT_CUT = 1022
_UNIPROT_ID = re.compile(r"(?:sp|tr)\|([^|]+)\|.*")


def imported_key(protein: Protein) -> bytes:
    """Rows are found by id, and the sequence decides whether they fit and which are kept."""
    observed = None if protein.observed is None else protein.observed.tolist()
    return digest(repr(protein.id), protein.sequence, protein.full_sequence, observed)


@dataclass(frozen=True)
class Imported:
    """`info.can_mask` says whether the rows are masked ones, which only protcurve's own files record."""

    info: ModelInfo
    open: Callable[[], AbstractContextManager[Archive]]

    @classmethod
    def of_path(cls, path: Path, cache: Path) -> "Imported":
        files = archive_files(path)
        name, revision = str(path), content_digest(files, cache, root=path)
        _migrate(cache, stamp(files), revision)
        info = remembered(cache, name, revision)
        if info is None:
            with open_archive(path) as archive:
                info = _describe(name, revision, archive)
        return cls(info, partial(open_archive, path))

    @classmethod
    def of_arrays(cls, arrays: Mapping[Any, Any]) -> "Imported":
        archive = from_arrays(arrays)
        contents = hashlib.sha256()
        for label, load in archive.items():
            for layer, array in load().layers.items():
                rows = as_rows(array, label)
                contents.update(digest(repr(label), layer, rows.shape) + rows.tobytes())
        return cls(
            _describe("the given arrays", contents.hexdigest()[:32], archive), lambda: nullcontext(archive)
        )

    def copy(
        self, store: Store, tasks: Sequence[Task], proteins: Sequence[Protein], progress: Progress
    ) -> None:
        """Copy the tasks' rows into the cache, once all of them are known to fit their proteins."""
        by_key = {imported_key(protein): protein for protein in proteins}
        with self.open() as archive:
            labels = self._match(archive, [protein.id for protein in proteins])
            misfits = (
                self._misfit(archive[labels[task.id]](), by_key[task.key], task.layers) for task in tasks
            )
            raise_problems([problem for problem in misfits if problem])
            store.write_record()
            total, done = residues(tasks), 0
            for piece in plan_pieces(tasks, masked=False):
                with open_writers(store, piece) as writers:
                    for owner, task in enumerate(piece):
                        record = archive[labels[task.id]]()
                        for layer, put in writers.items():
                            rows = as_rows(record.layers[layer], task.id)
                            if len(rows) != len(task.sequence):
                                rows = rows[by_key[task.key].observed]
                            require_finite(rows, task.id, layer, store)
                            put(owner, 0, rows)
                done += residues(piece)
                progress("Importing", done, total)

    def _match(self, archive: Archive, ids: Sequence[str]) -> dict[str, str]:
        """Each protein's label in the archive. Other tools keep a whole FASTA header, or alter the id."""
        by_word = defaultdict(list)
        for label in archive:
            by_word[(label.split() or [""])[0]].append(label)
        labels, problems = {}, []
        for name in ids:
            spellings = name, re.sub("[./]", "_", name), _UNIPROT_ID.sub(r"\1", name)
            found = [name] if name in archive else next((by_word[s] for s in spellings if s in by_word), [])
            if len(found) == 1:
                labels[name] = found[0]
            elif found:
                problems.append(f"{name}: {self.info.name} has several entries for it: {some(found)}")
            else:
                problems.append(f"{name}: is not in {self.info.name}, which has {some(archive)}")
        claims = Counter(labels.values())
        problems += [
            f"{name}: the entry {label!r} of {self.info.name} fits another protein's id as well"
            for name, label in labels.items()
            if claims[label] > 1 and name != label
        ]
        raise_problems(problems)
        return labels

    def _misfit(self, record: Entry, protein: Protein, layers: Sequence[int]) -> str | None:
        """What keeps a record from being this protein's rows, if anything."""
        counts = {len(text) for text in (protein.sequence, protein.full_sequence) if text}
        in_full = f" ({max(counts)} with the unobserved)" if len(counts) > 1 else ""
        start = f"{protein.id}: has {len(protein.sequence)} residues{in_full}, and {self.info.name}"
        for layer in layers:
            if layer not in record.layers:
                return f"{start} lacks its layer {layer}"
            shape = tuple(record.layers[layer].shape)
            if len(shape) == 1:
                return f"{start} has 1 pooled vector of width {shape[0]} for it; a row per residue is needed"
            if len(shape) != 2 or shape[1] != self.info.width:
                return f"{start} has an array of shape {shape} for it, not of width {self.info.width}"
            if shape[0] not in counts:
                return f"{start} has {shape[0]} rows for it{_likely_cause(shape[0], counts)}"
        if record.sequence not in (None, protein.sequence, protein.full_sequence):
            return f"{protein.id}: its rows in {self.info.name} were made from another sequence"
        return None


def _migrate(cache: Path, stamped: str, revision: str) -> None:
    """Version 1 of the cache knew imported files by their paths and times."""
    for old in (store for store in list_stores(cache) if store.info.revision == stamped):
        new = Store.of(cache, replace(old.info, revision=revision), old.variant)
        with suppress(OSError):  # The cache is read-only, or another process was faster.
            old.folder.rename(new.folder)
            new.write_record()


def _likely_cause(rows: int, counts: set[int]) -> str:
    if rows == ESM_EXTRACT_CUT < max(counts):
        return f"; esm-extract cuts sequences at {ESM_EXTRACT_CUT} residues"
    return "; are start or end tokens among them?" if counts & {rows - 1, rows - 2} else ""


def _describe(name: str, revision: str, archive: Archive) -> ModelInfo:
    """The first record sets the layers and the width."""
    record = next((load() for load in archive.values()), None)
    if record is None or not record.layers:
        raise InputError(f"{name} holds no embeddings")
    shape = next(iter(record.layers.values())).shape
    if not shape or not shape[-1]:
        raise InputError(
            f"{name}: {next(iter(archive))!r} has the shape {tuple(shape)}, not (residues, width)"
        )
    return ModelInfo(name, revision, tuple(sorted(record.layers)), int(shape[-1]), can_mask=record.masked)

"""Computing what the cache lacks, one shard at a time, so that a killed job keeps its finished shards."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..progress import Progress
from .model import Encoder, Rows
from .passes import MASK_STRIDE, Pass, batches, plan_passes
from .shard import ShardWriter, read_index, shard_name, write_shard
from .store import Store

SHARD_TOKENS = 16_384
"""The work in one shard of a small job: seconds on a CPU."""
MOST_SHARDS = 128
"""A large job writes larger shards, about this many for each layer."""


@dataclass(frozen=True)
class Task:
    """A sequence that the cache lacks in some layers."""

    id: str
    key: bytes
    sequence: str
    layers: tuple[int, ...]


def plan_shards(tasks: Sequence[Task], masked: bool) -> Iterator[list[Task]]:
    """Cut the tasks into shards of like lengths that lack the same layers."""
    least = SHARD_TOKENS // MASK_STRIDE if masked else SHARD_TOKENS
    budget = max(least, sum(len(task.sequence) for task in tasks) // MOST_SHARDS)
    shard: list[Task] = []
    residues = 0
    for task in sorted(tasks, key=lambda task: (task.layers, -len(task.sequence), task.key)):
        if shard and (residues >= budget or task.layers != shard[0].layers):
            yield shard
            shard, residues = [], 0
        shard.append(task)
        residues += len(task.sequence)
    if shard:
        yield shard


@contextmanager
def open_writers(store: Store, shard: Sequence[Task]) -> Iterator[dict[int, ShardWriter]]:
    """Yield a writer for each layer of a shard that another process has not finished meanwhile."""
    keys = [task.key for task in shard]
    counts = [store.start_rows + len(task.sequence) for task in shard]
    paths = {layer: store.layer_folder(layer) / shard_name(keys) for layer in shard[0].layers}
    with ExitStack() as stack:
        yield {
            layer: stack.enter_context(write_shard(path, keys, counts, store.info.width))
            for layer, path in paths.items()
            if (index := read_index(path, store.info.width)) is None
            or index.keys.tobytes() != b"".join(keys)
            or index.counts.tolist() != counts
        }


def require_finite(rows: Rows, protein: str, layer: int, store: Store) -> None:
    if not np.isfinite(rows).all():
        raise InputError(f"{protein}: layer {layer} of {store.info.name} holds NaN or infinity")


def _put_pass(writer: ShardWriter, store: Store, item: Pass, rows: Rows) -> None:
    if store.start_rows and item.offset == 0:
        writer.put(item.owner, 0, rows[:1])
    shift = store.info.start_token - item.offset
    runs = [item.kept] if item.kept.step == 1 else [range(residue, residue + 1) for residue in item.kept]
    for run in runs:
        writer.put(item.owner, store.start_rows + run.start, rows[run.start + shift : run.stop + shift])


def fill(store: Store, tasks: Sequence[Task], encoder: Encoder, progress: Progress) -> None:
    """Run the model. Memory holds one layer of one batch: rows go to disk as they are made."""
    variant = store.variant
    stage = "Embedding, masked" if variant.masked else "Embedding"
    total, done = sum(len(task.sequence) for task in tasks), 0
    progress(stage, 0, total)
    for shard in plan_shards(tasks, variant.masked):
        passes = [
            item
            for owner, task in enumerate(shard)
            for item in plan_passes(owner, task.sequence, variant.window, variant.masked)
        ]
        with open_writers(store, shard) as writers:
            for batch in batches(passes, encoder.batch_tokens):
                for layer, arrays in encoder([item.text for item in batch], [*writers]) if writers else ():
                    for item, rows in zip(batch, arrays, strict=True):
                        require_finite(rows, shard[item.owner].id, layer, store)
                        _put_pass(writers[layer], store, item, rows)
                done += sum(len(item.kept) for item in batch)
                progress(stage, done, total)

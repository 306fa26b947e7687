"""Per-residue embeddings, from the cache where it has them and from the model where it does not."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, whole_number
from ..io.protein import Protein
from ..machine import thread_count
from ..progress import Progress, silent
from .fill import Task, fill
from .layer import Embeddings, Layer
from .model import DTYPES, ModelInfo, Runtime
from .names import DEFAULT_MODEL
from .sequences import Proteins, as_proteins
from .shard import digest
from .sources import find_model
from .store import Found, Store, Variant, cache_folder


def embed(
    proteins: Proteins,
    model: object = DEFAULT_MODEL,
    *,
    layers: int | Iterable[int] | None = None,
    masked: bool = False,
    cache: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    dtype: str = "float32",
    window: int | None = None,
    untrained: int | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
) -> Embeddings:
    """Embed proteins, one row per residue."""
    items = as_proteins(proteins)
    folder = cache_folder(cache)
    source = find_model(model, folder)
    info = source.info
    wanted = _check_layers(info, layers)
    if dtype not in DTYPES:
        raise InputError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    seed = None if untrained is None else whole_number("untrained (a seed)", untrained, 0)
    window = info.window if window is None else whole_number("window", window, 8)
    runtime = Runtime(str(device), thread_count(threads), dtype, bool(masked), seed, trust_remote_code)
    store = Store.of(folder, info, Variant(bool(masked), dtype, seed, window))

    texts = [item.full_sequence or item.sequence for item in items]
    first: dict[str, int] = {}
    for place, text in enumerate(texts):
        first.setdefault(text, place)
    keys = [digest(text) for text in first]
    counts = np.array([store.start_rows + len(text) for text in first])
    found = {layer: store.find(layer, keys, counts) for layer in wanted}
    absent = np.column_stack([found[layer].absent for layer in wanted])
    distinct = list(first)
    tasks = [
        Task(items[first[distinct[i]]].id, keys[i], distinct[i], tuple(np.array(wanted)[absent[i]].tolist()))
        for i in np.flatnonzero(absent.any(axis=1))
    ]
    if tasks:
        store.require_room(int(counts @ absent.sum(axis=1)))
        encoder = source.load(runtime)
        store.write_record()
        fill(store, tasks, encoder, progress)
        found = {layer: store.find(layer, keys, counts) for layer in wanted}
    store.mark_used()
    number = {text: i for i, text in enumerate(first)}
    owners = np.array([number[text] for text in texts])
    ids = [item.id for item in items]
    observed = [item.observed if item.full_sequence else None for item in items]
    shift = np.array([0, store.start_rows, -store.start_rows])
    result = {
        layer: Layer(ids, info.width, found[layer].paths, found[layer].places[owners] + shift, observed)
        for layer in wanted
    }
    windowed = [item.id for item, text in zip(items, texts, strict=True) if window and len(text) > window]
    if seed is not None:
        info = replace(info, name=f"{info.name} (untrained, seed {seed})")
    return Embeddings(ids, info, bool(masked), window, windowed, len(tasks), result)


def model_info(model: object = DEFAULT_MODEL, *, cache: str | os.PathLike[str] | None = None) -> ModelInfo:
    """Describe anything that `embed` takes as its `model`, without embedding."""
    return find_model(model, cache_folder(cache)).info


def _check_layers(info: ModelInfo, layers: int | Iterable[int] | None) -> list[int]:
    if layers is None:
        return list(info.layers)
    asked = layers if isinstance(layers, Iterable) and not isinstance(layers, str) else [layers]
    wanted = sorted({info.check_layer(layer) for layer in asked})
    if not wanted:
        raise InputError("layers is empty: name at least one, or leave it out for all")
    return wanted

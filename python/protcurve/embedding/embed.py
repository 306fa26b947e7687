"""Per-residue embeddings, from the cache where it has them and from the model where it does not."""

import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, whole_number
from ..io.protein import Protein
from ..runtime.backend import cuda_index
from ..runtime.digests import digest
from ..runtime.executors import Scheduler, task_threads
from ..runtime.machine import thread_count
from ..runtime.progress import Progress, silent
from ..runtime.shards import Shard
from .fill import Task, fill, residues
from .imported import Imported, imported_key
from .layer import Embeddings, Layer, layer_origin
from .model import DTYPES, Model, ModelInfo, Runtime
from .names import DEFAULT_MODEL
from .process import usable_threads
from .sequences import Proteins, as_proteins
from .sources import find_model
from .store import Store, Variant, cache_folder

SMALLEST_WINDOW = 8


def embed(
    proteins: Proteins,
    model: object = DEFAULT_MODEL,
    *,
    layers: int | Iterable[int] | None = None,
    masked: bool = False,
    cache: str | os.PathLike[str] | None = None,
    scratch: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    dtype: str = "float32",
    window: int | None = None,
    untrained: int | None = None,
    trust_remote_code: bool = False,
    shard: str | Shard | None = None,
    scheduler: Scheduler = None,
    progress: Progress = silent,
) -> Embeddings:
    """Give each residue a row in each layer of a model. Only what the cache lacks is computed.

    Args:
        proteins: `Protein`s, plain sequences, or a mapping from id to sequence. Where a protein has a
            `full_sequence`, the model sees all of it and the rows of the observed residues are kept.
        model: A hub name, a model folder, a fair-esm checkpoint, a loaded model, an object with an
            `embed` method, or embeddings made elsewhere.
        layers: The layers to store; all by default. 0 is the token embedding, and the last is after the
            final norm. The model stops at the deepest one.
        masked: Compute each residue's row with that residue hidden, in eight passes.
        cache: The cache's folder. By default $PROTCURVE_CACHE, else the user's cache folder.
        scratch: A second cache, which gets the rows that the first lacks. Delete it to be rid of them.
        device: `auto` runs the model on a GPU if torch has one and the work repays it; or `cpu`, or `cuda:N`.
        threads: By default, every core that this process may use.
        dtype: The precision that the model runs in. Rows are stored as float32 regardless.
        window: The most residues that the model sees at once. By default, the length it was trained on.
        untrained: A seed. Runs the model's architecture with random weights, as a control.
        trust_remote_code: Let a model run the Python code that comes with it.
        shard: `"I/N"` embeds and returns only part I of N of the proteins.
        scheduler: A Dask address or client, whose workers see the same cache.
        progress: Called as `progress(stage, done, total)`.

    Returns:
        A mapping from layer number to `Layer`: one (residues, width) float32 array per protein.

    Raises:
        InputError: For a bad sequence, model or layer, or too little disk, before the model loads; and
            for a model that gives NaN.
        DeviceError: If the GPU is missing or out of memory.

    Examples:
        >>> embeddings = pc.embed(["MKVLAAG", "GYDPETGTWG"], "esm2_t6_8M_UR50D", layers=[4, 6])
        >>> [curve.shape for curve in embeddings[4]]
        [(7, 320), (10, 320)]
    """
    part = Shard.parse(shard)
    runtime = Runtime(
        device if (gpu := cuda_index(device)) is None else f"cuda:{gpu}",
        usable_threads(thread_count(task_threads(threads, scheduler))),
        _check_dtype(dtype),
        bool(masked),
        None if untrained is None else whole_number("untrained, a seed,", untrained, 0),
        trust_remote_code,
        show_downloads=progress is not silent and scheduler is None,
    )
    items = _share_of(as_proteins(proteins), part)
    folder = cache_folder(cache)
    source = find_model(model, folder)
    info = source.info
    wanted = info.check_layers(layers)
    store = Store.of(folder, info, _variant(source, runtime, window))
    if scratch is not None:
        store = replace(Store.of(cache_folder(scratch), info, store.variant), behind=store)
    # Imported rows are found by id, and are stored for the observed residues alone.
    imported = isinstance(source, Imported)
    texts = [item.sequence if imported else item.full_sequence or item.sequence for item in items]
    keys = list(map(imported_key, items)) if imported else list(map(digest, texts))
    distinct = {key: (item.id, key, text) for item, key, text in zip(items, keys, texts, strict=True)}

    found, tasks = _look_up(store, distinct, wanted)
    if tasks:
        store.require_room(sum((store.start_rows + len(task.sequence)) * len(task.layers) for task in tasks))
        if isinstance(source, Imported):
            source.copy(store, tasks, items, progress)
        else:
            runtime = replace(runtime, residues=residues(tasks), deepest=max(t.layers[-1] for t in tasks))
            fill(store, tasks, source, runtime, scheduler, progress)
        found, left = _look_up(store, distinct, wanted)
        if left:
            raise OSError(
                f"rows that were just written are not in {store.folder}. Was the cache pruned meanwhile, or "
                "do the workers see another folder? The same job again resumes."
            )
    store.mark_used()

    if runtime.untrained is not None:
        info = replace(info, name=f"{info.name} (untrained, seed {runtime.untrained})")
    window, usual = (
        store.variant.window,
        asdict(_variant(source, replace(runtime, masked=False, untrained=None), None)),
    )
    unusual = {name: value for name, value in asdict(store.variant).items() if value != usual[name]}
    ids, sequences = [item.id for item in items], [item.sequence for item in items]
    number = {key: place for place, key in enumerate(distinct)}
    owners, kept = [number[key] for key in keys], [None if imported else item.observed for item in items]
    inputs = [(item.full_sequence or item.sequence, item.observed) for item in items]
    views = {
        layer: Layer(
            ids,
            info.width,
            layer_origin(info, layer, dtype, **unusual),
            inputs,
            paths,
            places[owners],
            kept,
            store.start_rows,
        )
        for layer, (paths, places) in found.items()
    }
    windowed = [name for name, text in zip(ids, texts, strict=True) if window and len(text) > window]
    return Embeddings(ids, sequences, info, store.variant.masked, window, windowed, len(tasks), views)


def model_info(model: object = DEFAULT_MODEL, *, cache: str | os.PathLike[str] | None = None) -> ModelInfo:
    """Describe anything that `embed` takes as its `model`, without embedding.

    Examples:
        >>> info = pc.model_info("esm2_t6_8M_UR50D")
        >>> info.depth, info.width, info.window
        (6, 320, 1022)
    """
    return find_model(model, cache_folder(cache)).info


def _look_up(
    store: Store, distinct: dict[bytes, tuple[str, bytes, str]], layers: list[int]
) -> tuple[dict[int, tuple[list[Path], NDArray[np.int64]]], list[Task]]:
    """Where each layer holds these (id, key, text), and the tasks for what is absent."""
    entries = list(distinct.values())
    counts = np.array([store.start_rows + len(text) for *_, text in entries])
    found = {layer: store.find(layer, list(distinct), counts) for layer in layers}
    absent = np.column_stack([places[:, 0] < 0 for _, places in found.values()])
    return found, [
        Task(*entries[i], tuple(compress(layers, absent[i]))) for i in np.flatnonzero(absent.any(axis=1))
    ]


def _variant(source: Model | Imported, runtime: Runtime, window: int | None) -> Variant:
    """How the rows are to be made, or a refusal of what this source cannot do."""
    info = source.info
    if runtime.masked and not info.can_mask:
        raise InputError(f"{info.name} cannot give masked embeddings; ask for unmasked ones")
    if isinstance(source, Imported):
        if (runtime.untrained, window, runtime.dtype) != (None, None, "float32"):
            raise InputError(f"{info.name} holds finished rows: untrained, window and dtype need a model")
        return Variant(masked=info.can_mask)
    if window is not None:
        window = whole_number("window", window, SMALLEST_WINDOW, info.max_window)
    return Variant(runtime.masked, runtime.dtype, runtime.untrained, window or info.window)


def _share_of(proteins: list[Protein], shard: Shard) -> list[Protein]:
    if shard.count == 1:
        return proteins
    costs = [len(protein.full_sequence or protein.sequence) for protein in proteins]
    return [proteins[place] for place in sorted(shard.select(range(len(proteins)), costs))]


def _check_dtype(dtype: str) -> str:
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise InputError(f"dtype must be one of the strings {', '.join(DTYPES)}, not {dtype!r}")
    return dtype

"""Describing a transformers model, on the hub or in a folder, from its config alone: without torch."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..model import Encoder, Model, ModelInfo, Runtime
from ..store import list_stores
from .extras import require_package

LARGEST_VOCABULARY = 1000
"""A model with one token per residue has tens of tokens, and a model of text has tens of thousands."""
T5_WINDOW = 512


def describe_config(name: str, revision: str, config: dict[str, Any]) -> ModelInfo:
    """Read a transformers config, and refuse a model that is not an encoder of residues."""
    kind = config.get("model_type")
    depth = config.get("num_layers" if kind == "t5" else "num_hidden_layers")
    width = config.get("d_model" if kind == "t5" else "hidden_size")
    if not (isinstance(depth, int) and isinstance(width, int)) or config.get("is_folding_model"):
        raise InputError(f"{name}: a model of type {kind!r} is not an encoder that protcurve can run")
    if (config.get("vocab_size") or 0) > LARGEST_VOCABULARY:
        raise InputError(
            f"{name} has {config['vocab_size']} tokens, so it is not a protein model with one token per residue"
        )
    if kind == "t5":
        window = config.get("n_positions", T5_WINDOW)
    else:
        # Two positions go to the start and end tokens, and ESM and RoBERTa reserve two more.
        window = config.get("max_position_embeddings", 1026) - 4
    return ModelInfo(name, revision, tuple(range(depth + 1)), width, window, start_token=kind != "t5")


def _read_config(name: str, revision: str, path: Path) -> ModelInfo:
    try:
        config = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a model's config: {error}") from error
    return describe_config(name, revision, config)


def _load(location: str, commit: str | None, runtime: Runtime) -> Encoder:
    require_package("transformers", "running a model", "plm")
    from .loading import load_pretrained

    return load_pretrained(location, commit, runtime)


def hub_model(name: str, cache: Path) -> Model:
    """Find `owner/model` or `owner/model@revision`, and ask the network only if this machine has never seen it."""
    repository, _, revision = name.partition("@")
    config = _downloaded_config(repository, revision or None)
    seen = (store.info for store in list_stores(cache) if store.info.name == name)
    if config is None and (info := next(seen, None)):
        return Model(info, partial(_load, repository, info.revision))
    config = config or _download_config(repository, revision or None)
    commit = config.parent.name
    return Model(_read_config(name, commit, config), partial(_load, repository, commit))


def _downloaded_config(repository: str, revision: str | None) -> Path | None:
    try:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(repository, "config.json", revision=revision)
    except (ImportError, ValueError):
        return None
    return Path(path) if isinstance(path, str) else None


def _download_config(repository: str, revision: str | None) -> Path:
    require_package("huggingface_hub", "downloading a model", "plm")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision))
    except (OSError, ValueError) as error:
        raise InputError(
            f"unknown model {repository!r}: it is no file or folder, and the Hugging Face hub did not supply it "
            f"({type(error).__name__}). Check the name; without a network, give a model folder."
        ) from error

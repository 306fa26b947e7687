"""A transformers model in a folder or on the hub, which is asked only for what this machine never had."""

import json
import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...errors import InputError, require_package
from ..fingerprints import content_digest
from ..model import Encoder, Model, ModelInfo, Runtime
from ..store import remembered
from .config import ADAPTER_CONFIG_NAME, CONFIG_NAME, describe_config, read_config
from .vocabulary import has_vocabulary, recipe_of

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.py"]
_WEIGHTS = {"model.safetensors": "model*.safetensors", "pytorch_model.bin": "pytorch_model*.bin"}
"""Each format's single file and the pattern of its parts, in order of preference."""
_ADAPTER_WEIGHTS = {name: name for name in ("adapter_model.safetensors", "adapter_model.bin")}
_NEEDS_RECIPE = re.compile("prostt5|ankh3|prot_?bert", re.IGNORECASE)
"""Rows of these that are cached under a bare commit were made without their makers' recipe."""


@dataclass(frozen=True)
class _Saved:
    """A folder with a model's or an adapter's small files. From the hub, it may lack the weights."""

    folder: Path
    revision: str
    repository: str | None = None


def holds_model(folder: Path) -> bool:
    """Whether it has a model's or an adapter's weights. Other programs write a config.json too."""
    patterns = *_WEIGHTS.values(), *_ADAPTER_WEIGHTS
    return any(any(folder.glob(pattern)) for pattern in patterns)


def folder_model(folder: Path, cache: Path) -> Model:
    """A folder written by `save_pretrained`, known by the content of its files."""
    return _model(str(folder), _in_folder(folder, cache), cache)


def hub_model(name: str, cache: Path) -> Model:
    """Find `owner/model` or `owner/model@revision`: among the downloads, in our cache, or on the hub."""
    repository, _, revision = name.partition("@")
    if _downloaded(repository, revision) is None:
        pattern = r"[0-9a-f]{40}(\+.+)" + ("" if _NEEDS_RECIPE.search(repository) else "?")
        if info := remembered(cache, name, pattern):
            return Model(info, partial(_load_remembered, repository, info, cache))
    return _model(name, _on_hub(repository, revision), cache)


def _model(name: str, saved: _Saved, cache: Path) -> Model:
    base, adapter, revision = saved, None, saved.revision
    if (saved.folder / ADAPTER_CONFIG_NAME).exists():
        beside = (saved.folder / CONFIG_NAME).exists() and _has_weights(saved.folder, _WEIGHTS)
        base, adapter = saved if beside else _base_of(name, saved.folder, cache), saved
        revision += f"+base-{base.revision[:16]}"
    tokenizer = saved if has_vocabulary(saved.folder) else base
    config = read_config(base.folder)
    info = describe_config(name, revision, config, recipe_of(config, tokenizer.folder))
    return Model(info, partial(_load, base, adapter, info))


def _base_of(name: str, adapter: Path, cache: Path) -> _Saved:
    config = read_config(adapter, ADAPTER_CONFIG_NAME)
    base = str(config.get("base_model_name_or_path") or "")
    for folder in Path(base).absolute(), adapter.parent / base:
        if base and (folder / CONFIG_NAME).exists():
            return _in_folder(folder, cache)
    try:
        return _on_hub(base, config.get("revision") or "")
    except InputError as error:
        where = f"base_model_name_or_path in its {ADAPTER_CONFIG_NAME}"
        raise InputError(f"{name} is an adapter whose base was not found; see {where}: {error}") from error


def _in_folder(folder: Path, cache: Path) -> _Saved:
    patterns = [*_SMALL_FILES, "*.safetensors", "pytorch_model*.bin", "adapter_model.bin"]
    files = sorted(file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
    return _Saved(folder, content_digest(files, cache))


def _on_hub(repository: str, revision: str) -> _Saved:
    folder = _downloaded(repository, revision)
    if folder is None or not _can_be_described(folder):
        failure = f"unknown model {repository!r}: it is no file or folder, and the Hugging Face hub did not"
        commit = folder.name if folder else revision
        folder = _download(repository, commit, _SMALL_FILES, f"{failure} supply it")
    return _Saved(folder, folder.name, repository)


def _can_be_described(folder: Path) -> bool:
    """Of all but ESM, the vocabulary says how sequences are to be given."""
    if has_vocabulary(folder) or (folder / ADAPTER_CONFIG_NAME).exists():
        return True
    return read_config(folder).get("model_type") in ("esm", "esmc")


def _downloaded(repository: str, revision: str) -> Path | None:
    """The folder of a downloaded revision, which is named after its commit."""
    with suppress(ImportError, ValueError):
        from huggingface_hub import try_to_load_from_cache

        for name in CONFIG_NAME, ADAPTER_CONFIG_NAME:
            if isinstance(file := try_to_load_from_cache(repository, name, revision=revision or None), str):
                return Path(file).parent
    return None


def _download(repository: str, revision: str, patterns: list[str], failure: str, show: bool = False) -> Path:
    require_package("huggingface_hub", "downloading a model", "plm")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with nullcontext() if show else disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision or None, allow_patterns=patterns))
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        advice = "Check the name; without a network, give a model folder."
        raise InputError(f"{failure} ({type(error).__name__}). {advice}") from error


def _has_weights(folder: Path, formats: Mapping[str, str]) -> bool:
    for name in formats:
        index = folder / f"{name}.index.json"
        parts = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [name]
        if all((folder / part).exists() for part in parts):
            return True
    return False


def _with_weights(saved: _Saved, formats: Mapping[str, str], show_downloads: bool) -> Path:
    """Looks the download up afresh, as a worker on another machine has its own."""
    if (repository := saved.repository) is None:
        return saved.folder
    folder = _downloaded(repository, saved.revision)
    if folder and _has_weights(folder, formats) and (formats is not _WEIGHTS or has_vocabulary(folder)):
        return folder
    for pattern in formats.values():
        failure = f"{repository} could not be downloaded"
        folder = _download(repository, saved.revision, [*_SMALL_FILES, pattern], failure, show_downloads)
        if _has_weights(folder, formats):
            return folder
    raise InputError(f"the weights of {repository} are not on this machine, and the hub did not supply them")


def _load(base: _Saved, adapter: _Saved | None, info: ModelInfo, runtime: Runtime) -> Encoder:
    require_package("transformers", "running a model", "plm")
    from .loading import encoder_from_folders
    from .torch_encoder import require_device

    require_device(runtime.device)  # before a download of gigabytes
    folder = _with_weights(base, _WEIGHTS, runtime.show_downloads)
    adapted = _with_weights(adapter, _ADAPTER_WEIGHTS, runtime.show_downloads) if adapter else None
    tokenizer = adapted if adapted and has_vocabulary(adapted) else folder
    return encoder_from_folders(folder, adapted, tokenizer, info, runtime)


def _load_remembered(repository: str, info: ModelInfo, cache: Path, runtime: Runtime) -> Encoder:
    model = _model(info.name, _on_hub(repository, info.revision.partition("+")[0]), cache)
    if model.info.revision != info.revision:
        raise InputError(
            f"the cached rows of {info.name} are not those that its files give. Remove them with "
            f"`protcurve cache prune --model {info.name}`."
        )
    return model.load(runtime)

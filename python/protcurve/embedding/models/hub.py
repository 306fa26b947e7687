"""Models of the Hugging Face hub. The network is asked only for what this machine has never had."""

import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from ...errors import InputError, require_package
from ..model import Encoder, Model, ModelInfo, Runtime
from ..store import remembered
from .pretrained import CONFIG_NAME, VOCABULARY_FILES, describe_config, load_folder, read_config

_ANY_COMMIT = "[0-9a-f]{40}"
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.py"]
_WEIGHTS = {"model.safetensors": "model*.safetensors", "pytorch_model.bin": "pytorch_model*.bin"}
"""Each format's single file and the pattern of its parts, in order of preference."""


def hub_model(name: str, cache: Path) -> Model:
    """Find `owner/model` or `owner/model@revision`: among the downloads, in our cache, or on the hub."""
    repository, _, revision = name.partition("@")
    folder = _downloaded(repository, revision or None)
    info = remembered(cache, name, _ANY_COMMIT) if folder is None else None
    if info is None:
        folder = folder or _download_config(repository, revision or None)
        info = describe_config(name, folder.name, read_config(folder))
    return Model(info, partial(_load, repository, info))


def _downloaded(repository: str, revision: str | None) -> Path | None:
    """The folder of a downloaded revision, which is named after its commit."""
    try:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(repository, CONFIG_NAME, revision=revision)
    except (ImportError, ValueError):
        return None
    return Path(config).parent if isinstance(config, str) else None


def _download_config(repository: str, revision: str | None) -> Path:
    require_package("huggingface_hub", "downloading a model", "plm")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, CONFIG_NAME, revision=revision)).parent
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise InputError(
            f"unknown model {repository!r}: it is no file or folder, and the Hugging Face hub did not "
            f"supply it ({type(error).__name__}). Check the name; without a network, give a model folder."
        ) from error


def _has_weights(folder: Path) -> bool:
    for name in _WEIGHTS:
        index = folder / f"{name}.index.json"
        parts = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [name]
        if all((folder / part).exists() for part in parts):
            return True
    return False


def _download(repository: str, commit: str) -> Path:
    from huggingface_hub import snapshot_download

    for pattern in _WEIGHTS.values():
        try:
            folder = Path(
                snapshot_download(repository, revision=commit, allow_patterns=[*_SMALL_FILES, pattern])
            )
        except Exception as error:  # as above
            raise InputError(
                f"{repository} could not be downloaded ({type(error).__name__}). Without a network, give a "
                "model folder."
            ) from error
        if _has_weights(folder):
            return folder
    raise InputError(f"the weights of {repository} are not on this machine, and the hub did not supply them")


def _load(repository: str, info: ModelInfo, runtime: Runtime) -> Encoder:
    require_package("transformers", "running a model", "plm")
    from huggingface_hub.utils import disable_progress_bars

    from .torch_encoder import choose_device

    choose_device(runtime.device)  # before a download of gigabytes
    folder = _downloaded(repository, info.revision)
    if not (folder and _has_weights(folder) and any((folder / name).exists() for name in VOCABULARY_FILES)):
        with nullcontext() if runtime.show_downloads else disable_progress_bars():
            folder = _download(repository, info.revision)
    return load_folder(folder, info, runtime)

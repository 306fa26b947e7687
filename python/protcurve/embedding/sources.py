"""Telling what kind of thing was given as a model."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import InputError
from ..io.embedding_files import ARCHIVE_SUFFIXES, TORCH_SUFFIXES
from ..io.labels import some
from .fingerprints import content_digest
from .imported import Imported
from .model import Model
from .models.config import ADAPTER_CONFIG_NAME, CONFIG_NAME
from .models.custom import custom_model
from .models.fair_esm import checkpoint_model, fair_esm_model
from .models.pretrained import folder_model, holds_model, hub_model

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w./-]+)?")
_FAIR_ESM_NAME = re.compile(r"esm(2|1b|1v)_t\d+_\w+")


def find_model(model: object, cache: Path) -> Model | Imported:
    if isinstance(model, str | os.PathLike):
        return _from_name(model, cache)
    if isinstance(model, Mapping):
        return Imported.of_arrays(model)
    # fair-esm hands out (model, alphabet), and a transformers model may come with its tokenizer.
    network, tokenizer = model if isinstance(model, tuple) and len(model) == 2 else (model, None)
    if type(network).__module__.startswith("esm.model."):
        return fair_esm_model(network)
    if hasattr(network, "save_pretrained"):
        from .models.in_memory import loaded_model

        return loaded_model(network, tokenizer)
    return custom_model(model)


def in_training_order(checkpoints: Iterable[str]) -> list[str]:
    """Sorted with their numbers as numbers, so that step 500 comes before step 1000."""
    return sorted(checkpoints, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))


def checkpoints_in(folder: str | os.PathLike[str]) -> list[str]:
    """The saved models in a training run's folder. Empty for anything else, or if it is a model itself."""
    path = Path(folder).expanduser()
    if not (os.fspath(folder) and os.path.isdir(path)) or holds_model(path):  # noqa: PTH112
        return []
    return in_training_order(str(inside) for inside in path.glob("*/") if holds_model(inside))


def _from_name(model: str | os.PathLike[str], cache: Path) -> Model | Imported:
    name = os.fspath(model)
    path = Path(name).expanduser().absolute()
    if name and os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a name that is too long)
        if (path / CONFIG_NAME).is_file() or (path / ADAPTER_CONFIG_NAME).is_file():
            return folder_model(path, cache)
        if several := [Path(one).name for one in checkpoints_in(path)]:
            raise InputError(
                f"{name} is a folder of models: {some(several)}. Name one; `analyze` compares all"
            )
        pickled = path.is_file() and path.suffix.lower() in TORCH_SUFFIXES
        checkpoint = checkpoint_model(path, content_digest([path], cache), cache) if pickled else None
        return checkpoint or Imported.of_path(path, cache)
    if _FAIR_ESM_NAME.fullmatch(name):
        return hub_model(f"facebook/{name}", cache)
    if isinstance(model, str) and _HUB_NAME.fullmatch(name) and path.suffix.lower() not in ARCHIVE_SUFFIXES:
        return hub_model(name, cache)
    raise InputError(f"unknown model {name[:300]!r}: there is no such file or folder")

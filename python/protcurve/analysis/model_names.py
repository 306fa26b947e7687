"""The models that a study compares, and the names that its results give them."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ..embedding.sources import checkpoints_in
from ..errors import InputError


def named_models(given: object) -> list[tuple[str | None, object]]:
    """Each model as `embed` takes it, with the name that the user chose for it, if any."""
    if isinstance(given, Mapping) and all(map(_is_model, given.values())):
        named = [(str(name), model) for name, model in given.items()]
        return [one for pair in named for one in _each_checkpoint(*pair)]
    # A tuple may also be one model with its tokenizer, as fair-esm hands them out.
    paths = isinstance(given, tuple) and all(isinstance(one, str | os.PathLike) for one in given)
    listed = given if isinstance(given, list) or (paths and isinstance(given, tuple)) else [given]
    models = [one for model in listed for one in _each_checkpoint(*_split_name(model))]
    if twice := [name for name, count in Counter(name for name, _ in models).items() if name and count > 1]:
        raise InputError(f"two models are named {twice[0]!r}")
    return models


def _each_checkpoint(name: str | None, model: object) -> list[tuple[str | None, object]]:
    """A training run's folder stands for every model in it."""
    found = checkpoints_in(model) if isinstance(model, str | os.PathLike) else []
    return [(name and f"{name} {Path(one).name}", one) for one in found] or [(name, model)]


def _is_model(value: object) -> bool:
    """A mapping of arrays is one model: embeddings made elsewhere."""
    first = value[0] if isinstance(value, tuple) and value else value
    return isinstance(first, str | os.PathLike | Mapping) or callable(first) or hasattr(first, "embed")


def _split_name(model: object) -> tuple[str | None, object]:
    """Read NAME=PATH, unless the sign is part of a path, as in runs/epoch=3."""
    if isinstance(model, str) and not os.path.lexists(model):
        name, _, path = (part.strip() for part in model.partition("="))
        if name and path and "/" not in name:
            return name, path
    return None, model

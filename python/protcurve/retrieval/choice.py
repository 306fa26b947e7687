"""The model and the layer of a search."""

import os
import re
from collections.abc import Sequence

from ..embedding.embed import model_info
from ..embedding.names import DEFAULT_MODEL
from ..errors import InputError
from .index import Index, require_same_layer

BEST_RELATIVE_DEPTH = 0.75


def search_layer(layers: Sequence[int]) -> int:
    """Of a model's layers, the one that finds relatives best: three quarters of the way up.

    Examples:
        >>> pc.search_layer(range(13))
        9
    """
    return min(layers, key=lambda layer: (abs(layer - BEST_RELATIVE_DEPTH * max(layers)), -layer))


def choose_layer(
    model: object, layer: int | None, index: Index | None, cache: str | os.PathLike[str] | None
) -> tuple[object, int]:
    """What was asked for; else the index's; else the default model, at `search_layer`."""
    if index is None:
        model = DEFAULT_MODEL if model is None else model
        return model, search_layer(model_info(model, cache=cache).layers) if layer is None else layer
    if model is None:
        model = _model_of(index, cache)
    elif (info := model_info(model, cache=cache)).revision != index.origin["revision"]:
        require_same_layer(index.origin | {"model": info.name, "revision": info.revision}, index)
    return model, index.origin["layer"] if layer is None else layer


def _model_of(index: Index, cache: str | os.PathLike[str] | None) -> str:
    name, revision = index.origin["model"], index.origin["revision"]
    try:
        is_current = model_info(name, cache=cache).revision == revision
    except InputError as error:
        raise InputError(
            f"{index.path} was built with {name}; say where that is with --model. {error}"
        ) from None
    # A hub's model may have moved on since.
    commit = None if is_current else re.fullmatch(r"([0-9a-f]{40})(\+.+)?", revision)
    return f"{name.partition('@')[0]}@{commit[1]}" if commit else name

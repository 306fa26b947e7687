"""What the rest of the package knows of a model. Nothing here imports torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

MASK = "#"
"""Stands for a hidden residue in the text that an encoder is given."""

DTYPES = ("float32", "bfloat16", "float16")

Rows = NDArray[np.float32]


@dataclass(frozen=True)
class ModelInfo:
    """A model's description, known without loading its weights.

    Attributes:
        name: What results call the model.
        revision: Changes whenever the model's output can: a commit, or a digest of the weights.
        layers: The layer numbers on offer, in rising order.
        width: The length of one residue's row.
        window: The most residues that the model sees at once, by default. None for no limit.
        start_token: Whether the model puts a token before the first residue.
        can_mask: Whether it can give masked embeddings.
        max_window: The largest window that may be asked for. None for no limit.
    """

    name: str
    revision: str
    layers: tuple[int, ...]
    width: int
    window: int | None = None
    start_token: bool = False
    can_mask: bool = True
    max_window: int | None = None

    @property
    def depth(self) -> int:
        """The number of the last layer."""
        return self.layers[-1]

    def check_layers(self, layers: object) -> list[int]:
        """One layer or several, in rising order. None is all."""
        if layers is None:
            return list(self.layers)
        asked = layers if isinstance(layers, Iterable) and not isinstance(layers, str) else [layers]
        if not (wanted := sorted(set(map(self.check_layer, asked)))):
            raise InputError("layers is empty: name at least one, or leave it out for all")
        return wanted

    def check_layer(self, layer: object) -> int:
        """Return `layer` as an int, or refuse it."""
        if isinstance(layer, Integral) and not isinstance(layer, bool) and int(layer) in self.layers:
            return int(layer)
        raise InputError(f"{self.name} has no layer {layer!r}: it has {describe_layers(self.layers)}")


def describe_layers(layers: Sequence[int]) -> str:
    if len(layers) == 1:
        return f"layer {layers[0]}"
    if len(layers) > 2 and layers[-1] - layers[0] == len(layers) - 1:
        return f"layers {layers[0]} to {layers[-1]}"
    return "layers " + ", ".join(map(str, layers))


@dataclass(frozen=True)
class Runtime:
    """How a model is to run."""

    device: str
    """`auto`, `cpu` or `cuda:N`."""
    threads: int
    dtype: str
    masked: bool
    untrained: int | None
    trust_remote_code: bool
    show_downloads: bool
    residues: int = 0
    """How many are to be embedded, which decides whether `auto` takes a GPU."""
    deepest: int | None = None
    """No deeper layer will be asked for. None for the last."""


class Encoder(Protocol):
    """A loaded model."""

    batch_tokens: int
    """The number of tokens that it runs best on."""

    def __call__(self, texts: Sequence[str], layers: Sequence[int]) -> Iterator[tuple[int, Sequence[Rows]]]:
        """Yield each layer's number, with one array per text: any start token's row, then one per letter.

        The arrays stay valid. A GPU may still be sending them, and then only the first look at them waits.
        """


@dataclass(frozen=True)
class Model:
    """A model that has been found, and is loaded only if the cache lacks something."""

    info: ModelInfo
    load: Callable[[Runtime], Encoder]

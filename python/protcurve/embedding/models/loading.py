"""Loading a transformers model and its vocabulary."""

import torch
import transformers

from ..model import Encoder, Runtime
from .esm import PackedEsm
from .torch_encoder import TorchEncoder
from .vocabulary import Vocabulary


def load_pretrained(location: str, commit: str | None, runtime: Runtime) -> Encoder:
    model = transformers.EsmModel.from_pretrained(location, revision=commit, add_pooling_layer=False).eval()
    return TorchEncoder(PackedEsm(model), Vocabulary.of_esm(location), runtime)

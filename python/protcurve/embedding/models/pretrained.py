"""Describing a transformers model from its config, without loading it."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError, require_package
from ..fingerprints import content_digest
from ..model import Encoder, Model, ModelInfo, Runtime
from ..shard import digest

CONFIG_NAME = "config.json"
VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model")
LARGEST_VOCABULARY = 1000
"""A model with one token per residue has tens of tokens, and a model of text has tens of thousands."""
T5_WINDOW = 512
"""The length that Ankh and ProtT5 were trained on."""
MAX_WINDOW = 4096
"""Attention's cost grows with the square of this."""

_MODEL_FILES = ("*.json", "*.txt", "*.model", "*.py", "*.safetensors", "pytorch_model*.bin")


def read_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG_NAME).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / CONFIG_NAME} is not a model's config: {error}") from error


def describe_config(name: str, revision: str, config: dict[str, Any]) -> ModelInfo:
    """Refuses a model that is not an encoder of residues."""
    kind = config.get("model_type")
    depth = config.get("num_layers" if kind == "t5" else "num_hidden_layers")
    width = config.get("d_model" if kind == "t5" else "hidden_size")
    if not (isinstance(depth, int) and isinstance(width, int)) or config.get("is_folding_model"):
        raise InputError(f"{name}: this model, of type {kind!r}, is not an encoder that protcurve can run")
    if (tokens := config.get("vocab_size") or 0) > LARGEST_VOCABULARY:
        raise InputError(
            f"{name} has {tokens:,} tokens, so it is no protein model with one token per residue"
        )
    if kind == "t5":
        window = config.get("n_positions", T5_WINDOW)
    else:
        # Two positions go to the start and end tokens, and ESM and RoBERTa reserve two more.
        window = min(config.get("max_position_embeddings", 1026) - 4, MAX_WINDOW)
    relative_positions = kind == "t5" or config.get("position_embedding_type") == "rotary"
    return ModelInfo(
        name,
        revision,
        tuple(range(depth + 1)),
        width,
        window,
        start_token=kind != "t5",
        max_window=MAX_WINDOW if relative_positions else window,
    )


def folder_model(folder: Path, cache: Path) -> Model:
    """A folder written by `save_pretrained`, known by the content of its files."""
    config = read_config(folder)
    files = sorted(file for pattern in _MODEL_FILES for file in folder.glob(pattern) if file.is_file())
    info = describe_config(str(folder), content_digest(files, cache), config)
    return Model(info, partial(load_folder, folder, info))


def load_folder(folder: Path, info: ModelInfo, runtime: Runtime) -> Encoder:
    if "auto_map" in read_config(folder) and not runtime.trust_remote_code:
        raise InputError(
            f"{info.name} comes with Python code of its own, which was not run. If you trust it, pass "
            "trust_remote_code=True, or fill the cache with `protcurve embed --trust-remote-code`."
        )
    require_package("transformers", "running a model", "plm")
    from .loading import encoder_from_folder

    return encoder_from_folder(folder, info, runtime)


def weights_digest(network: Any) -> str:
    """Of a torch module in memory: its layout and every weight."""
    import torch

    contents = hashlib.sha256(repr(network).encode())
    for name, tensor in network.state_dict().items():
        contents.update(name.encode())
        contents.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return contents.hexdigest()


def loaded_model(network: Any, tokenizer: Any) -> Model:
    """A transformers model in memory, known by its weights as they are now."""
    from .loading import encoder_from_memory
    from .vocabulary import Vocabulary

    if not (hasattr(network, "config") and hasattr(network, "state_dict")):
        raise InputError(f"a {type(network).__name__} is not a model; give (model, tokenizer), in that order")
    config = network.config.to_dict()
    name = f"{type(network).__name__} in memory"
    if tokenizer is not None:
        vocabulary = Vocabulary.of_tokenizer(name, tokenizer, config)
    else:
        vocabulary = Vocabulary.standard(name, config, "give it as (model, tokenizer)")
    revision = digest(weights_digest(network), network.config.to_json_string(), vocabulary).hex()
    info = describe_config(name, revision, config)
    return Model(info, partial(encoder_from_memory, network, vocabulary, info))

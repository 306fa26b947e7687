"""Any other transformers encoder, run by its own forward pass on padded batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...errors import InputError
from .onednn import LinearLayersByOneDnn


class Padded:
    def __init__(self, network: Any) -> None:
        self._network = network
        self._depth = network.config.num_hidden_layers

    def _hidden_states(self, deepest: int, **inputs: Tensor) -> Sequence[Tensor]:
        output = self._network(**inputs, output_hidden_states=True)
        if len(output.hidden_states) != self._depth + 1:
            raise InputError(
                f"the model gives {len(output.hidden_states)} hidden states for its {self._depth} layers; "
                "wrap it in an object with an `embed` method"
            )
        return output.hidden_states

    def __call__(self, tokens: list[Tensor], layers: Sequence[int]) -> Iterator[tuple[int, Tensor]]:
        device, padding = self._network.device, self._network.config.pad_token_id or 0
        ids = pad_sequence(tokens, batch_first=True, padding_value=padding).to(device)
        real = pad_sequence([torch.ones_like(row) for row in tokens], batch_first=True).to(device)
        with LinearLayersByOneDnn():
            states = self._hidden_states(max(layers), input_ids=ids, attention_mask=real)
        for layer in layers:
            yield layer, states[layer][real.bool()]


class PaddedT5(Padded):
    """T5's encoder stack, which can be cut short at the deepest layer wanted."""

    def __init__(self, stack: Any) -> None:
        super().__init__(stack)
        self._blocks, self._final_norm = stack.block, stack.final_layer_norm

    def _hidden_states(self, deepest: int, **inputs: Tensor) -> Sequence[Tensor]:
        stack, blocks = self._network, max(1, deepest)
        stack.block = self._blocks[:blocks]
        stack.final_layer_norm = self._final_norm if blocks == self._depth else torch.nn.Identity()
        return stack(**inputs, output_hidden_states=True).hidden_states

"""ESM's forward pass over sequences packed end to end, with the weights of a transformers `EsmModel`.

On a CPU no token is padding, and attention runs once for each length. On a GPU a call costs more than
padding does, so a batch is padded to one length. The pass ends at the deepest layer wanted.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .onednn import Linear
from .padded import pad


class EsmLayer:
    """One transformer layer."""

    def __init__(self, layer: Any) -> None:
        attention = layer.attention.self
        self.heads = attention.num_attention_heads

        def paired(values: Tensor) -> Tensor:
            # Rotary embedding turns coordinates i and i + half of a head together. Side by side they are
            # one complex number, and reordering queries and keys alike leaves their products unchanged.
            return values.unflatten(0, (self.heads, 2, -1)).transpose(1, 2).flatten(0, 2)

        query, key, value = attention.query, attention.key, attention.value
        self.project = Linear(
            torch.cat([paired(query.weight), paired(key.weight), value.weight]),
            torch.cat([paired(query.bias), paired(key.bias), value.bias]),
        )
        self.mix = Linear(layer.attention.output.dense.weight, layer.attention.output.dense.bias)
        self.widen = Linear(layer.intermediate.dense.weight, layer.intermediate.dense.bias, gelu=True)
        self.narrow = Linear(layer.output.dense.weight, layer.output.dense.bias)
        self.attention_norm, self.feed_norm = layer.attention.LayerNorm, layer.LayerNorm

    def __call__(
        self, state: Tensor, turns: Tensor | None, groups: list[torch.Size], mask: Tensor | None
    ) -> Tensor:
        """`groups` gives (sequences, tokens of each) for every run of equal lengths in `state`."""
        projected = self.project(self.attention_norm(state)).unflatten(1, (3, self.heads, -1))
        if turns is not None:
            turned = projected[:, :2].float()
            torch.view_as_complex(turned.unflatten(-1, (-1, 2))).mul_(turns)
            if projected.dtype != turned.dtype:
                projected[:, :2] = turned
        attended = []
        for part, group in zip(projected.split([group.numel() for group in groups]), groups, strict=True):
            query, key, value = part.unflatten(0, group).permute(2, 0, 3, 1, 4)
            heads = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask)
            attended.append(heads.transpose(1, 2).reshape(len(part), -1))
        state = self.mix(torch.cat(attended) if len(attended) > 1 else attended[0]).add_(state)
        return self.narrow(self.widen(self.feed_norm(state))).add_(state)


class PackedEsm:
    """Takes the model apart as it goes, so that no weight is held twice."""

    def __init__(self, model: Any, padded: bool) -> None:
        self._model, self._padded, self._device = model, padded, model.device
        self._blocks: list[EsmLayer] = []

    def __call__(self, tokens: list[Tensor], layers: Sequence[int]) -> Iterator[tuple[int, Tensor]]:
        model, real, mask = self._model, None, None
        if self._padded:
            ids, real = pad(tokens, model.config.pad_token_id, self._device)
            runs, mask = [ids], real.bool()[:, None, None]
        else:
            runs = [torch.stack(list(run)) for _, run in groupby(tokens, len)]
        state = torch.cat(
            [model.embeddings(input_ids=ids, attention_mask=real).flatten(0, 1) for ids in runs]
        )
        groups = [ids.shape for ids in runs]
        turns = self._turns(groups)
        for layer in range(max(layers) + 1):
            if layer > 0:
                state = self._block(layer - 1)(state, turns, groups, mask)
            if layer == model.config.num_hidden_layers:
                state = model.encoder.emb_layer_norm_after(state)
            if layer in layers:
                yield layer, state.unflatten(0, groups[0]) if self._padded else state

    def _block(self, index: int) -> EsmLayer:
        if index == len(self._blocks):
            self._blocks.append(EsmLayer(self._model.encoder.layer[index]))
            self._model.encoder.layer[index] = None
        return self._blocks[index]

    def _turns(self, groups: list[torch.Size]) -> Tensor | None:
        """Each token's rotary factors, (tokens, 1, 1, half a head). ESM-1b and ESM-1v have none."""
        if self._model.rotary_emb is None:
            return None
        frequencies = self._model.rotary_emb.inv_freq.float()
        angles = torch.arange(max(length for _, length in groups), device=self._device)[:, None] * frequencies
        table = torch.polar(torch.ones_like(angles), angles)
        return torch.cat([table[:length].repeat(count, 1) for count, length in groups])[:, None, None]

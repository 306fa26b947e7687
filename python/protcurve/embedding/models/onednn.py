"""Matrix products by oneDNN, which on AMD processors is twice as fast as torch's default, MKL."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_AVAILABLE = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
_TYPICAL_ROWS = 1024


def _suits(weight: Tensor) -> bool:
    return _AVAILABLE and weight.device.type == "cpu" and weight.dtype == torch.float32


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    activation, approximation = ("gelu", "none") if gelu else ("none", "")
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, activation, [], approximation)


class Linear:
    """x W' + b, then GELU if asked. The weights are laid out for oneDNN once, where it can be used."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False) -> None:
        self._packed = _suits(weight)
        self._weight = (
            torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS) if self._packed else weight
        )
        self._bias, self._gelu = bias, gelu

    def __call__(self, rows: Tensor) -> Tensor:
        if self._packed:
            return _product(rows, self._weight, self._bias, self._gelu)
        result = functional.linear(rows, self._weight, self._bias)
        return functional.gelu(result) if self._gelu else result


class LinearLayersByOneDnn(torch.overrides.TorchFunctionMode):
    """While this is entered, any model's linear layers use oneDNN."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.linear and not kwargs and _suits(args[1]):
            return _product(*args)
        return function(*args, **(kwargs or {}))

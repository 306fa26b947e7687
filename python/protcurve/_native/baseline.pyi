from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

compiler: str

def instruction_sets() -> list[str]: ...

class Block: ...

class Engine:
    def __init__(
        self, threads: int, device: int = 0, report: Callable[[int], None] | None = None
    ) -> None: ...
    def faults(self, curves: Sequence[np.ndarray]) -> NDArray[np.uint8]: ...
    def block(
        self,
        values: NDArray[np.float64],
        rows: Sequence[np.ndarray],
        row_ids: NDArray[np.int64],
        columns: Sequence[np.ndarray] | None = None,
        column_ids: NDArray[np.int64] | None = None,
    ) -> Block: ...

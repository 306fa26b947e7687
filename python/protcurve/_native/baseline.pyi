from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

compiler: str

def instruction_sets() -> list[str]: ...

class Block: ...

class Scatter:
    def add(
        self,
        curves: Sequence[np.ndarray],
        starts: NDArray[np.int64],
        sizes: NDArray[np.float64],
        weights: NDArray[np.float64],
        signs: NDArray[np.int8],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def read(self, view: int) -> NDArray[np.float64]: ...

class Engine:
    def __init__(
        self, threads: int, device: int = 0, report: Callable[[int], None] | None = None
    ) -> None: ...
    def scatter(
        self, shift: NDArray[np.float64], scale: NDArray[np.float64], weighted_views: int, flipped_views: int
    ) -> Scatter: ...
    def eigensolve(self, matrices: np.ndarray) -> np.ndarray: ...
    def faults(self, curves: Sequence[np.ndarray]) -> NDArray[np.uint8]: ...
    def block(
        self,
        values: NDArray[np.float64],
        rows: Sequence[np.ndarray],
        row_ids: NDArray[np.int64],
        columns: Sequence[np.ndarray] | None = None,
        column_ids: NDArray[np.int64] | None = None,
    ) -> Block: ...
    def rotation_distances(self, block: Block, degree: int, samples: int) -> None: ...
    def rotation_distances_3d(self, block: Block, degree: int, samples: int) -> None: ...
    def fixed_distances(self, block: Block, degree: int, samples: int) -> None: ...
    def filtration(
        self,
        structures: Sequence[np.ndarray],
        layers: Sequence[Sequence[np.ndarray]],
        separations: Sequence[int],
        levels: NDArray[np.int64],
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...

"""How finely a curve's spline is sampled."""

from dataclasses import dataclass

from ..errors import whole_number

MAX_SAMPLES = 200_000


@dataclass(frozen=True)
class Sampling:
    """A spline degree, and a number of samples or None for the default."""

    degree: int = 2
    samples: int | None = None

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 1, 5)
        if self.samples is not None:
            whole_number("samples", self.samples, 3, MAX_SAMPLES)

    def samples_for(self, points: int) -> int:
        """By default, the smallest multiple of 1000 that reaches the longest curve concerned."""
        return self.samples or -(-points // 1000) * 1000

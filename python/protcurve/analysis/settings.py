"""What a study measures."""

from dataclasses import dataclass

from ..errors import InputError, whole_number

MOST_LEVELS = 500
FEWEST_RESAMPLES, MOST_RESAMPLES = 100, 10_000


@dataclass(frozen=True)
class Settings:
    """The options that change a study's results. `protcurve.analyze` describes each."""

    protocol: str = "quotient"
    center: str = "mean"
    degree: int = 2
    samples: int | None = None
    k_max: int = 19
    min_separation: int = 6
    fractions: tuple[float, ...] = ()
    shuffled: bool = False
    untrained: bool = False
    ablations: bool = False
    probes_only: bool = False
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0)
        whole_number("k_max", self.k_max, 1, MOST_LEVELS)
        whole_number("min_separation", self.min_separation, 1)
        if self.probes_only and (self.ablations or self.fractions):
            raise InputError("ablations and fractions need shapes and moments, so not probes_only")
        if 0 < whole_number("resamples", self.resamples, 0, MOST_RESAMPLES) < FEWEST_RESAMPLES:
            raise InputError(
                f"{self.resamples} resamples are too few for a 95% interval: "
                f"ask for {FEWEST_RESAMPLES} or more, or 0 for no intervals"
            )

    @property
    def separations(self) -> tuple[int, ...]:
        """The filtration is measured over all neighbours, and again without those close along the chain."""
        return tuple(sorted({1, self.min_separation}))

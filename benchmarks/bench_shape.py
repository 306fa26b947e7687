"""The radius and the effective dimension, against geomstats."""

from collections.abc import Iterator
from functools import partial

import protcurve as pc

from .geomstats_baseline import run_geomstats
from .harness import Row, Settings, best_time, sample


def rows(settings: Settings) -> Iterator[Row]:
    curves = sample([curve for curve in settings.curves if len(curve) <= 1000], 100)
    if not (baseline := run_geomstats(settings, "statistics", curves, settings.threads)):
        return
    baseline_seconds, (radius, dimension) = baseline
    for protocol, target in (("quotient", 10), ("published", 30)):
        seconds, shape = best_time(
            partial(pc.shape_statistics, curves, protocol, device="cpu", threads=settings.threads)
        )
        # geomstats does not align the mean, so only the published protocol has the same answers.
        difference = max(abs(shape.radius - radius), abs(shape.effective_dimension / dimension - 1))
        work = f"Radius and dimension, `{protocol}`, 100 curves of width 480"
        yield Row(
            work,
            "geomstats",
            seconds,
            baseline_seconds,
            target,
            difference if protocol == "published" else None,
        )

"""The default search against the exhaustive one, on SCOP40."""

from collections.abc import Iterator

import numpy as np

import protcurve as pc

from .harness import Row, Settings, best_time
from .retrieval import TUNING_QUERIES, Domains, scop40_queries

QUERIES = 32


def rows(settings: Settings) -> Iterator[Row]:
    domains = Domains.scop40(settings.data)
    targets = pc.embed(domains.proteins, settings.model, layers=[settings.layer])[settings.layer]
    queries = targets.take(scop40_queries(domains, settings.data)[TUNING_QUERIES:][:QUERIES])
    options = {"device": "cpu", "threads": settings.threads}
    seconds, hits = best_time(lambda: pc.search(queries, targets, **options), 2)
    baseline, best = best_time(lambda: pc.search(queries, targets, exhaustive=True, **options), 1)
    missed = np.mean(
        [~np.isin(wanted, found) for wanted, found in zip(best.indices, hits.indices, strict=True)]
    )
    work = f"search, {len(queries)} queries, {len(targets):,} targets"
    baseline_name = "exhaustive elastic (difference: the share of its top ten missed)"
    yield Row(work, baseline_name, seconds, baseline, 5, float(missed), tolerance=0.02)

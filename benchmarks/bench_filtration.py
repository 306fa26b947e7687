"""The filtration against torch.cdist and topk."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

import protcurve as pc

from .harness import Row, Settings, best_time

K_MAX = 19


def nearest(cloud: torch.Tensor, count: int) -> torch.Tensor:
    return torch.cdist(cloud, cloud).fill_diagonal_(torch.inf).topk(count, largest=False).indices


def torch_neighbours(clouds: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [nearest(cloud, min(K_MAX, len(cloud) - 1)) for cloud in clouds]


def hamming(first: np.ndarray, second: np.ndarray) -> list[int]:
    """From two lists of each point's neighbours, nearest first."""
    same = first[:, :, None] == second[:, None, :]
    return [2 * (first[:, :k].size - int(same[:, :k, :k].sum())) for k in range(1, K_MAX + 1)]


def rows(settings: Settings) -> Iterator[Row]:
    structures, curves = [protein.coords for protein in settings.proteins], settings.curves
    seconds, ours = best_time(
        lambda: pc.filtration(structures, curves, K_MAX, device="cpu", threads=settings.threads)
    )
    # The baseline is spared the conversion to float32 tensors, and the counting.
    tensors = [torch.from_numpy(np.float32(cloud)) for cloud in structures + curves]
    torch.set_num_threads(settings.threads)
    with torch.inference_mode():
        baseline, found = best_time(lambda: torch_neighbours(tensors))
    theirs = np.array(
        [
            hamming(a.numpy(), b.numpy())
            for a, b in zip(found[: len(curves)], found[len(curves) :], strict=True)
        ]
    )
    # Float32 swaps a few near ties, so the moments are compared and not the counts.
    difference = np.abs(theirs.sum(axis=0) / ours.expected.sum(axis=0) - ours.moment).max()
    work = f"filtration, {len(curves):,} domains, k = 1 to {K_MAX}"
    yield Row(work, "torch.cdist and topk", seconds, baseline, 2, float(difference), tolerance=2e-3)

"""Fit the weights of an edge network: python -m scripts.fit_edges dcf (or dsf)"""

from __future__ import annotations

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.common import clips
from cvdeeptrack.filters import cues, edges
from cvdeeptrack.filters.matching import SIDE
from cvdeeptrack.simd import LANES
from cvdeeptrack_plugins.dsf import extent

from .edge_samples import samples

FILES = {"dcf": edges.WEIGHTS_FILE, "dsf": extent.WEIGHTS_FILE}
EPISODES, STEPS = {"dcf": 200, "dsf": 64}, {"dcf": 36_000, "dsf": 20_000}
PRESENCE_WEIGHT = 0.05
BATCH, RATE, DECAY, HIDDEN_BLOCKS = 48, 0.012, 0.02, 3


def random_weights(cue_count: int) -> edges.Weights:
    def layer(inputs: int, *shape: int) -> Tensor:
        return (torch.randn(shape) * (0.6 / inputs**0.5)).requires_grad_()

    line = 2 * SIDE * LANES
    return edges.Weights(
        layer(cue_count, cue_count, LANES), layer(1000, SIDE, SIDE, LANES),
        layer(9 * LANES, 9, LANES, LANES), layer(100, LANES),
        layer(2 * LANES, 2 * LANES, LANES), layer(100, LANES),
        layer(line, HIDDEN_BLOCKS, line, LANES), layer(100, HIDDEN_BLOCKS, LANES),
        layer(HIDDEN_BLOCKS * LANES, HIDDEN_BLOCKS, LANES, 3),
    )  # fmt: skip


def edge_shifts(maps: Tensor, weights: edges.Weights) -> Tensor:
    """`edges.edge_shifts` for a batch."""
    mixed = (maps.permute(0, 2, 3, 1) @ weights.mix + weights.mix_bias).relu().permute(0, 3, 1, 2)
    taps = weights.taps.view(3, 3, LANES, LANES).permute(3, 2, 0, 1)
    cells = functional.conv2d(mixed, taps, weights.taps_bias, padding=1).relu().permute(0, 2, 3, 1)
    cells = torch.stack([cells, cells.transpose(1, 2)], 1)
    means = torch.cat([cells[:, :, SIDE // 4 : -SIDE // 4].mean(2), cells.mean(2)], 3)
    profiles = (means @ weights.profile + weights.profile_bias).relu().flatten(2)
    both_ways = torch.cat([profiles, profiles.flip(1)], 2)
    hidden = (torch.einsum("nai,biu->nabu", both_ways, weights.hidden) + weights.hidden_bias).relu()
    outputs = hidden.flatten(2) @ weights.output.flatten(0, 1)
    return torch.cat([outputs[..., :2].flatten(1) * edges.OUTPUT_SCALE, outputs[..., 2:].sum(1)], 1)


def turned(maps: Tensor, shifts: Tensor, way: int) -> tuple[Tensor, Tensor]:
    """One of the eight mirror images and quarter turns."""
    # The cues of each match begin with its shift across and down.
    across = [0] if maps.shape[1] == cues.CUES else [0, cues.CUES]
    down = [index + 1 for index in across]
    for step in (1, 2, 4):
        if way & step == 2:
            maps, shifts = maps.transpose(2, 3).clone(), shifts[:, [2, 3, 0, 1, 4]]
            maps[:, across + down] = maps[:, down + across]
            maps[:, [cues.SLOPE_ACROSS, cues.SLOPE_DOWN]] = maps[:, [cues.SLOPE_DOWN, cues.SLOPE_ACROSS]]
            maps[:, cues.STRETCH] *= -1
        elif way & step:
            maps, shifts = maps.flip(3), torch.cat([-shifts[:, [1, 0]], shifts[:, 2:]], 1)
            maps[:, across] *= -1
    return maps, shifts


def fit(parts: list[tuple[np.ndarray, np.ndarray]], steps: int, path: Path) -> None:
    maps, shifts = (torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True))
    torch.manual_seed(0)
    weights = random_weights(maps.shape[1])
    optimiser = torch.optim.AdamW(weights, RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.1)
    for step in range(steps):
        rows = torch.randint(len(maps), (BATCH,))
        batch, wanted = turned(maps[rows].float(), shifts[rows], step % 8)
        optimiser.zero_grad()
        outputs, overlap = edge_shifts(batch, weights), wanted[:, 4:]
        errors = (outputs[:, :4] - wanted[:, :4]).abs() * (overlap > 0.2)
        doubt = functional.binary_cross_entropy_with_logits(outputs[:, 4:], (overlap * 5 - 0.5).clamp(0, 1))
        (errors.mean() + PRESENCE_WEIGHT * doubt).backward()
        optimiser.step()
        schedule.step()
    np.savez(path, **{name: layer.detach().half().numpy() for name, layer in weights._asdict().items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=FILES, help="dcf's network serves all three trackers")
    parser.add_argument("--episodes", type=int, help=f"on each clip (default: {EPISODES})")
    parser.add_argument("--steps", type=int, help=f"of training (default: {STEPS})")
    parser.add_argument("--half", type=int, choices=(0, 1), help="fit on every other clip, and name the rest")
    args = parser.parse_args()
    pool = [clip for name in ("otb", "field", "longterm") for clip in clips(name)]
    chosen = [index for index in range(len(pool)) if args.half in (None, index % 2)]
    with ProcessPoolExecutor() as workers:
        jobs = [
            workers.submit(samples, args.kind, pool[index], args.episodes or EPISODES[args.kind], index)
            for index in chosen
        ]
    fit([job.result() for job in jobs], args.steps or STEPS[args.kind], FILES[args.kind])
    if args.half is not None:
        print("Held out:", *(clip.name for index, clip in enumerate(pool) if index not in chosen))


if __name__ == "__main__":
    main()

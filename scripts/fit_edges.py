"""Fit the weights of the edge networks: python -m scripts.fit_edges dcf (or dsf)

An episode starts on a random frame of a clip, and looks at later or earlier frames through boxes that are
wrong by as much as a tracker's. Some boxes are off the target altogether. The network learns to tell
each error from the cues alone.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.common import clips
from cvdeeptrack import Box, Frame
from cvdeeptrack.boxes import iou
from cvdeeptrack.evaluation.clips import Clip
from cvdeeptrack.features.patches import crop
from cvdeeptrack.filters import cues, edges
from cvdeeptrack.filters.matching import MATCH_CUES, SIDE
from cvdeeptrack.filters.moves import STILL, moved
from cvdeeptrack.networks.backbones import Backbone
from cvdeeptrack.networks.devices import torch_guard
from cvdeeptrack.simd import LANES
from cvdeeptrack_plugins.dsf import extent

Footage = Iterator[tuple[np.ndarray, Box]]
FILES = {"dcf": edges.WEIGHTS_FILE, "dsf": extent.WEIGHTS_FILE}
EPISODES = {"dcf": 80, "dsf": 32}
LONGEST_CLIP, SPANS, LOOKS = 1000, (60, 200, 500), 20
LOSING_SHARE, STRAY_SHARE, PRESENCE_WEIGHT = 0.25, 0.12, 0.05
PACES, JITTERS = (1, 3, 7), (0.3, 0.3, 0.3, 1, 1, 2.5)
TURNING_SHARE, PUPPET_SHARE, STAGE = 0.1, 0.4, 192
STYLE = np.array([0.015, 0.015, 0.035, 0.025])
"""Of the first box: people differ in how tightly they draw one, and the tracker should keep to their way."""
ERROR = np.array([0.07, 0.07, 0.12, 0.08])
BATCH, RATE, DECAY, HIDDEN_BLOCKS = 48, 0.012, 0.05, 3


def stretch_of(frames: list[np.ndarray], truth: np.ndarray, rng: np.random.Generator) -> Footage:
    usable = np.flatnonzero(np.nan_to_num(truth[:, 2:]).min(axis=1) >= 4)[:: rng.choice([1, -1])]
    usable = usable[rng.integers(len(usable) * 3 // 4) :][: rng.choice(SPANS)]
    turn = rng.integers(1, LOOKS) if rng.random() < TURNING_SHARE else LOOKS + 1
    for look, index in enumerate(usable[np.linspace(0, len(usable) - 1, LOOKS + 1).astype(int)]):
        frame, (x, y, w, h) = frames[index], truth[index].tolist()
        yield (frame, Box(x, y, w, h)) if look < turn else (frame.swapaxes(0, 1), Box(y, x, h, w))


def puppet(frames: list[np.ndarray], rng: np.random.Generator) -> Footage:
    """A body with limbs that turns and bends over a clip's scenery. Few real clips show that."""

    def scenery(image: np.ndarray, place: np.ndarray) -> np.ndarray:
        side = min(image.shape[:2]) * (0.1 + 0.5 * place[2])
        window = Box.around(place[0] * image.shape[1], place[1] * image.shape[0], side, side)
        return crop(Frame(image), window, STAGE, STAGE).astype(np.float32)

    skin = scenery(frames[rng.integers(len(frames))], rng.random(3))
    skin += (rng.uniform(0, 255, 3) - skin.mean(axis=(0, 1))) * rng.random()
    place, limbs = rng.random(3), rng.integers(5)
    body, lengths = rng.uniform((12, 5), (32, 22)), rng.uniform((15, 2), (45, 12), (limbs, 2))
    angles, pose = rng.uniform(0, 2 * np.pi, limbs), np.array([rng.uniform(0, 360), 0, 0])
    agility, middle = rng.random(2), STAGE // 2
    for index in np.linspace(*rng.integers(len(frames), size=2), LOOKS + 1).astype(int):
        mask = cv2.ellipse(
            np.zeros((STAGE, STAGE), np.float32), ((middle, middle), 2 * body, 0), 1, cv2.FILLED
        )
        for angle, (length, width) in zip(angles, lengths, strict=True):
            tip = round(middle + length * np.cos(angle)), round(middle + length * np.sin(angle))
            cv2.line(mask, (middle, middle), tip, 1, round(width))
        warp = cv2.getRotationMatrix2D((middle, middle), pose[0], 1)
        warp[:, :2] *= np.exp(pose[1:])
        warp[:, 2] = middle - warp[:, :2] @ (middle, middle)
        mask, body_image = (cv2.warpAffine(layer, warp, (STAGE, STAGE)) for layer in (mask, skin))
        mask = cv2.GaussianBlur(mask, (0, 0), 0.7)
        image = cv2.blendLinear(
            body_image * rng.normal(1, 0.05), scenery(frames[index], place), mask, 1 - mask
        )
        yield image.clip(0, 255).astype(np.uint8), Box(*map(float, cv2.boundingRect(np.uint8(mask > 0.3))))
        pose = pose * (1, 0.9, 0.9) + rng.normal(0, (35, 0.12, 0.12)) * agility[0]
        angles += rng.normal(0, 0.5 * agility[1], limbs)
        place = (place + rng.normal(0, 0.02, 3)).clip(0, 1)


def episode(
    kind: str, frames: list[np.ndarray], truth: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple]:
    """Cues, each with the shifts of the edges that would be right and the overlap with the target."""
    footage = puppet(frames, rng) if rng.random() < PUPPET_SHARE else stretch_of(frames, truth, rng)
    colours = [1, slice(None, None, -1), *[slice(None)] * 4][
        rng.integers(6)
    ]  # Grey, swapped, or as they are.
    style, drift = rng.normal(0, STYLE).tolist(), np.zeros(4)
    views = ((Frame(image[..., colours]), moved(box, style)) for image, box in footage)
    if kind == "dcf":
        source = colour_and_pattern = cues.Cues(*next(views))
    else:
        source = extent.DeepCues(Backbone.choose("vgg16", "cpu", "auto"), 300, *next(views))
        colour_and_pattern = source.plain
    pace, losing_look = rng.choice(PACES), rng.integers(LOOKS) if rng.random() < LOSING_SHARE else LOOKS
    decoy = None
    for look, (frame, target) in enumerate(views):
        drift = 0.9 * drift + 0.44 * rng.normal(0, ERROR)
        if look == losing_look:
            decoy = look_alike(colour_and_pattern, frame, target, rng)
        held = decoy or moved(target, drift.tolist())
        box = moved(held, (rng.normal(0, ERROR) * rng.choice(JITTERS)).tolist())
        if stray := rng.random() < STRAY_SHARE:
            box = moved(target, STILL) if decoy else look_alike(colour_and_pattern, frame, target, rng)
        seen = source.look(frame, box)
        shifts = (_edges(target) - _edges(box)) / (box.w, box.w, box.h, box.h)
        yield (
            seen.cues.astype(np.float16),
            [*shifts.clip(-edges.LARGEST_SHIFT, edges.LARGEST_SHIFT), iou(box, target)],
        )
        if not stray:
            source.learn(seen, held, pace)


def look_alike(source: cues.Cues, frame: Frame, target: Box, rng: np.random.Generator) -> Box:
    """The most target-like of a few boxes elsewhere, as a lost tracker would settle on."""
    boxes = [moved(target, move) for move in rng.normal(0, (1.5, 1.5, 0.25, 0.1), (4, 4)).tolist()]
    boxes = [box.centred(box.cx % frame.width, box.cy % frame.height) for box in boxes]
    middle = np.s_[[MATCH_CUES - 1, cues.FIRST_COLOUR], SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    return max(boxes, key=lambda box: source.look(frame, box).cues[middle].mean() - iou(box, target))


def _edges(box: Box) -> np.ndarray:
    return np.array([box.x, box.x + box.w, box.y, box.y + box.h])


def samples(kind: str, clip: Clip, episodes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    frames, rng = list(itertools.islice(clip.frames(), LONGEST_CLIP)), np.random.default_rng(seed)
    with torch_guard():
        rows = [row for _ in range(episodes) for row in episode(kind, frames, clip.truth[:LONGEST_CLIP], rng)]
    maps, shifts = zip(*rows, strict=True)
    return np.array(maps), np.array(shifts, np.float32)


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
    parser.add_argument("--steps", type=int, default=12000)
    parser.add_argument("--half", type=int, choices=(0, 1), help="fit on every other clip, and name the rest")
    args = parser.parse_args()
    pool = [clip for name in ("otb", "field", "longterm") for clip in clips(name)]
    chosen = [index for index in range(len(pool)) if args.half in (None, index % 2)]
    with ProcessPoolExecutor() as workers:
        jobs = [
            workers.submit(samples, args.kind, pool[index], args.episodes or EPISODES[args.kind], index)
            for index in chosen
        ]
    fit([job.result() for job in jobs], args.steps, FILES[args.kind])
    print("Held out:", *(clip.name for index, clip in enumerate(pool) if index not in chosen))


if __name__ == "__main__":
    main()

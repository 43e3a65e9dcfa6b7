"""Training samples for the edge networks.

An episode starts on a random frame of a clip, and looks at later or earlier frames through boxes that are
wrong by as much as a tracker's. Some boxes are off the target altogether.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from cvdeeptrack import Box, Frame
from cvdeeptrack.boxes import iou
from cvdeeptrack.evaluation.clips import Clip
from cvdeeptrack.features.patches import crop
from cvdeeptrack.filters import cues, edges
from cvdeeptrack.filters.matching import MATCH_CUES, SIDE
from cvdeeptrack.filters.moves import moved
from cvdeeptrack.networks.backbones import Backbone
from cvdeeptrack.networks.devices import torch_guard
from cvdeeptrack_plugins.dsf import extent
from cvdeeptrack_plugins.dsf.params import DSFParams

Footage = Iterator[tuple[np.ndarray, Box]]
LONGEST_CLIP, SPANS, LOOKS = 1000, (1, 30, 60, 200, 200, 500, 500), 20
LOSING_SHARE, STRAY_SHARE = 0.25, 0.12
PACES, JITTERS = (1, 3, 7), (0.3, 0.3, 0.3, 1, 1, 2.5)
TURNING_SHARE, PUPPET_SHARE, RIGID_SHARE, STAGE = 0.1, 0.5, 0.3, 192
STYLE = np.array([0.015, 0.015, 0.035, 0.025])
"""Of the first box: people differ in how tightly they draw one, and the tracker should keep to their way."""
ERROR = np.array([0.07, 0.07, 0.12, 0.08])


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
    agility, middle = rng.random(2) * (rng.random() > RIGID_SHARE), STAGE // 2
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
        source = colour_and_pattern = cues.Cues.anchored(*next(views))
    else:
        source = extent.DeepCues(
            Backbone.choose("vgg16", "cpu", "auto"), DSFParams().mask_channels, *next(views)
        )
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
            box = target if decoy else look_alike(colour_and_pattern, frame, target, rng)
        seen = source.look(frame, box)
        shifts = (edges_of(target) - edges_of(box)) / (box.w, box.w, box.h, box.h)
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


def edges_of(box: Box) -> np.ndarray:
    return np.array([box.x, box.x + box.w, box.y, box.y + box.h])


def samples(kind: str, clip: Clip, episodes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    frames, rng = list(itertools.islice(clip.frames(), LONGEST_CLIP)), np.random.default_rng(seed)
    with torch_guard():
        rows = [row for _ in range(episodes) for row in episode(kind, frames, clip.truth[:LONGEST_CLIP], rng)]
    maps, shifts = zip(*rows, strict=True)
    return np.array(maps), np.array(shifts, np.float32)

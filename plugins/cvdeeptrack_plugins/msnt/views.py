"""Altered views of the first frame, which stand in for the frames not seen yet."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.patches import crop
from cvdeeptrack.frames import Frame

PLAIN_VIEWS = 2
TARGET_PIXELS = 48
REACH = 4
LARGEST_TURN = 45.0
"""In degrees, for a square box. A long target soon turns out of its box."""
LARGEST_BLUR = 2.5


def first_views(frame: Frame, box: Box, count: int, rng: np.random.Generator) -> Iterator[tuple[Frame, Box]]:
    """`count` images, each with the target's box in it."""
    for _ in range(min(count, PLAIN_VIEWS)):
        yield frame, box
    width, height = (min(max(round(side * TARGET_PIXELS / box.size), 12), 120) for side in (box.w, box.h))
    size = (REACH * width, REACH * height)
    scene = np.ascontiguousarray(crop(frame, box.scaled(REACH), *size))
    mask = _target_mask(width, height)
    largest_turn = LARGEST_TURN * min(box.w / box.h, box.h / box.w) ** 1.5
    for index, angle in enumerate(np.linspace(-largest_turn, largest_turn, max(count - PLAIN_VIEWS, 0))):
        if index % 2:
            # Another background, or the network would follow the still scenery inside the box.
            shift = (rng.uniform(1, REACH - 1, 2) * (height, width)).astype(int)
            image = cv2.blendLinear(scene, np.roll(scene, shift, (0, 1)), mask, 1 - mask)
        else:
            across, down = rng.uniform(0.3, 1, 2) * LARGEST_BLUR
            image = cv2.GaussianBlur(scene, (0, 0), sigmaX=across, sigmaY=down)
        if index % 4 == 1:
            image = cv2.flip(image, 1)
        turn = cv2.getRotationMatrix2D(((size[0] - 1) / 2, (size[1] - 1) / 2), angle, 1)
        image = cv2.warpAffine(image, turn, size, borderMode=cv2.BORDER_REPLICATE)
        yield Frame(image), Box.around(size[0] / 2, size[1] / 2, width, height)


def _target_mask(width: int, height: int) -> np.ndarray:
    """1 on the box, with round corners and a soft edge."""
    across, down = (
        np.linspace(-REACH, REACH, REACH * side, dtype=np.float32) ** 2 for side in (width, height)
    )
    radius = np.sqrt(np.sqrt(np.square(across) + np.square(down)[:, None]))
    return np.clip((1.15 - radius) * 5, 0, 1)

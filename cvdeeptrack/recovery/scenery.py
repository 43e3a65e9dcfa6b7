"""Pictures of the scene from earlier. What stood beside the target then cannot be the target now.

A model that adapts ends up sure of whatever it has drifted onto. These pictures do not adapt.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..boxes import Box
from ..features.patches import crop_packed
from ..frames import Frame
from .search import scan

SIDE = 256
TARGET_PIXELS = 24
TILE = 22
PERIOD = 25
"""Trusted frames between pictures."""


class Picture(NamedTuple):
    pixels: np.ndarray
    window: Box
    target: Box

    @classmethod
    def take(cls, frame: Frame, target: Box) -> Picture:
        step = max(target.size / TARGET_PIXELS, 1.0)
        columns, rows = (min(max(round(side / step), 1), SIDE) for side in (frame.width, frame.height))
        width, height = columns * step, rows * step
        x = min(max(target.cx - width / 2, 0.0), frame.width - width)
        y = min(max(target.cy - height / 2, 0.0), frame.height - height)
        window = Box(x, y, width, height)
        return cls(crop_packed(frame, window, columns, rows), window, target)

    def match(self, box: Box, view: np.ndarray, shape: tuple[int, int]) -> float:
        """The best match for a view near the same place, the target aside."""
        frame = Frame(self.pixels[..., None].view(np.uint8))
        return scan(frame, self._within(box), view, shape, self._within(self.target), TILE)[0]

    def _within(self, box: Box) -> Box:
        scale = self.pixels.shape[1] / self.window.w
        return Box(
            (box.x - self.window.x) * scale, (box.y - self.window.y) * scale, box.w * scale, box.h * scale
        )


class Scenery:
    """The first picture serves a still camera for good, and a recent one serves a moving camera."""

    def __init__(self, frame: Frame, target: Box) -> None:
        self.first = self.recent = self.newest = Picture.take(frame, target)
        self.frames = 0

    def follow(self, frame: Frame, target: Box) -> None:
        self.frames += 1
        if self.frames % PERIOD == 0:
            self.recent, self.newest = self.newest, Picture.take(frame, target)

    def match(self, box: Box, view: np.ndarray, shape: tuple[int, int]) -> float:
        pictures = [self.first] if self.first is self.recent else [self.first, self.recent]
        return max(picture.match(box, view, shape) for picture in pictures)

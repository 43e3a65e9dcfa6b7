"""A move from one box to another: (right, down) in box sides, then half the log of area and of w / h."""

from __future__ import annotations

import math

import numpy as np

from cvdeeptrack.boxes import Box


def moved(box: Box, move: np.ndarray) -> Box:
    right, down, size, ratio = move.tolist()
    width, height = box.w * math.exp(size + ratio), box.h * math.exp(size - ratio)
    return Box.around(box.cx + right * box.w, box.cy + down * box.h, width, height)


def unmoved(box: Box, move: np.ndarray) -> Box:
    """The box that `move` takes to `box`."""
    return moved(moved(box, move * (0, 0, -1, -1)), move * (-1, -1, 0, 0))


def move_between(start: Box, end: Box) -> np.ndarray:
    wider, taller = math.log(end.w / start.w), math.log(end.h / start.h)
    right, down = (end.cx - start.cx) / start.w, (end.cy - start.cy) / start.h
    return np.array([right, down, (wider + taller) / 2, (wider - taller) / 2])

"""A move from one box to another: (right, down) in box sides, then half the log of area and of w / h."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from numba.extending import register_jitable

from ..boxes import Box

Move = Sequence[float]
STILL: Move = (0.0, 0.0, 0.0, 0.0)


@register_jitable
def sides_after(box: Any, move: Any) -> tuple[float, float, float, float]:
    """`moved` as a plain tuple, which kernels can call too."""
    x, y, w, h = box[0], box[1], box[2], box[3]
    width, height = w * math.exp(move[2] + move[3]), h * math.exp(move[2] - move[3])
    return x + w * move[0] + (w - width) / 2, y + h * move[1] + (h - height) / 2, width, height


@register_jitable
def move_between(start: Any, end: Any) -> Move:
    wider, taller = math.log(end[2] / start[2]), math.log(end[3] / start[3])
    right = (end[0] - start[0] + (end[2] - start[2]) / 2) / start[2]
    down = (end[1] - start[1] + (end[3] - start[3]) / 2) / start[3]
    return right, down, (wider + taller) / 2, (wider - taller) / 2


def moved(box: Sequence[float], move: Move) -> Box:
    return Box(*sides_after(box, move))


def unmoved(box: Box, move: Move) -> Box:
    """The box that `move` takes to `box`."""
    right, down, size, ratio = move
    return moved(sides_after(box, (0.0, 0.0, -size, -ratio)), (-right, -down, 0.0, 0.0))


def partly(move: Move, shares: Sequence[float]) -> Move:
    return [part * share for part, share in zip(move, shares, strict=True)]

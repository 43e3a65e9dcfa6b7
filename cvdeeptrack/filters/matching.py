"""Where each cell of a 16x16 map lay in the first frame's map. A row of the map is one SIMD value."""

from __future__ import annotations

import numpy as np

from ..jit import inner, kernel
from ..simd import LANES, larger, load, splat, sqrt, store

SIDE = LANES
REACH = 3
"""In cells. It is also the margin of zeros around a plane."""
MATCH_CUES = 4
SHARPNESS = 20.0
ENERGY_FLOOR = 0.02
_SHIFTS = 2 * REACH + 1
_PADDED = SIDE + 2 * REACH
_INSIDE = np.pad(np.ones((SIDE // 2, SIDE // 2), np.float32), SIDE // 4 + REACH)


@inner
def _sum_neighbours(plane: np.ndarray) -> None:
    """Replace each cell of a padded plane by the sum of the 3x3 around it."""
    sums = np.empty((SIDE + 2, LANES), np.float32)
    for row in range(SIDE + 2):
        at = row + REACH - 1
        store(load(plane, at, REACH - 1) + load(plane, at, REACH) + load(plane, at, REACH + 1), sums, row)
    for row in range(SIDE):
        store(load(sums, row) + load(sums, row + 1) + load(sums, row + 2), plane, row + REACH, REACH)


@kernel
def to_planes(cells: np.ndarray) -> np.ndarray:
    """A padded plane for each channel less its mean, then one of the inverse length of each 3x3 block."""
    channels = cells.shape[2]
    planes = np.zeros((channels + 1, _PADDED, _PADDED), np.float32)
    for channel in range(channels):
        mean = np.float32(0)
        for row in range(SIDE):
            for column in range(SIDE):
                planes[channel, row + REACH, column + REACH] = cells[row, column, channel]
                mean += cells[row, column, channel]
        for row in range(REACH, REACH + SIDE):
            line = load(planes, channel, row, REACH) - mean / SIDE**2
            store(line, planes, channel, row, REACH)
            store(load(planes, channels, row, REACH) + line * line, planes, channels, row, REACH)
    _sum_neighbours(planes[channels])
    for row in range(REACH, REACH + SIDE):
        store(1.0 / sqrt(load(planes, channels, row, REACH) + ENERGY_FLOOR), planes, channels, row, REACH)
    return planes


@inner
def _shifted_products(planes: np.ndarray, row: int, first: np.ndarray, first_row: int) -> tuple:
    """Of two rows, summed over the channels, at each of the seven shifts across. One pass reads least."""
    left3 = left2 = left1 = level = right1 = right2 = right3 = splat(0.0)
    for channel in range(len(planes) - 1):
        seen = load(planes, channel, row, REACH)
        left3 += seen * load(first, channel, first_row, 0)
        left2 += seen * load(first, channel, first_row, 1)
        left1 += seen * load(first, channel, first_row, 2)
        level += seen * load(first, channel, first_row, 3)
        right1 += seen * load(first, channel, first_row, 4)
        right2 += seen * load(first, channel, first_row, 5)
        right3 += seen * load(first, channel, first_row, 6)
    return left3, left2, left1, level, right1, right2, right3


@kernel
def match(planes: np.ndarray, first: np.ndarray, out: np.ndarray) -> None:
    """Four cues from a soft maximum over shifts of the correlation between 3x3 blocks.

    They are the shift across and down, whether the match is on the first box, and its correlation.
    The first box is the middle half of its map.
    """
    channels = len(planes) - 1
    products = np.zeros((_SHIFTS, _PADDED, _PADDED), np.float32)
    scores = np.empty((SIDE, _SHIFTS, _SHIFTS, LANES), np.float32)
    for down in range(_SHIFTS):
        for row in range(SIDE):
            sums = _shifted_products(planes, row + REACH, first, row + down)
            for across in range(_SHIFTS):
                store(sums[across], products, across, row + REACH, REACH)
        for across in range(_SHIFTS):
            _sum_neighbours(products[across])
            for row in range(SIDE):
                scale = load(planes, channels, row + REACH, REACH) * load(first, channels, row + down, across)
                store(load(products, across, row + REACH, REACH) * scale, scores, row, down, across)
    for row in range(SIDE):
        best = splat(-1.0)
        for down in range(_SHIFTS):
            for across in range(_SHIFTS):
                best = larger(best, load(scores, row, down, across))
        weights = right = below = inside = splat(0.0)
        for down in range(_SHIFTS):
            for across in range(_SHIFTS):
                # (1 + x / 16) ** 16 stands in for exp(x). The floor keeps clear of slow denormal numbers.
                weight = larger(1.0 + (load(scores, row, down, across) - best) * (SHARPNESS / 16), 0.2)
                for _ in range(4):
                    weight *= weight
                weights += weight
                right += weight * (across - REACH)
                below += weight * (down - REACH)
                inside += weight * load(_INSIDE, row + down, across)
        inside /= weights
        store(right / weights * inside / REACH, out, 0, row)
        store(below / weights * inside / REACH, out, 1, row)
        store(inside, out, 2, row)
        store(best, out, 3, row)

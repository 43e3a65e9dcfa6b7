"""A small fixed network that reads cues, and says how far each edge of the box is from the target's.

`scripts/fit_edges.py` holds the same network in torch, and fits the weights.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..jit import inner, kernel
from ..simd import LANES, aligned_map, larger, load, splat, store
from .matching import SIDE
from .moves import Move, move_between

WEIGHTS_FILE = Path(__file__).with_name("edges.npz")
OUTPUT_SCALE, LARGEST_SHIFT = 0.2, 0.45
"""In box sides."""
_STRIDE = SIDE + 2


class Weights(NamedTuple):
    """Each layer is inputs x 16 outputs, or a stack of those."""

    mix: np.ndarray
    mix_bias: np.ndarray
    """One for each cell, which tells the network where the cell is."""
    taps: np.ndarray
    taps_bias: np.ndarray
    profile: np.ndarray
    profile_bias: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray


class Reading(NamedTuple):
    move: Move
    """From the box at the middle of the cues to the target."""
    presence: float | None
    """The log odds that the box is on the target at all."""


@functools.cache
def _weights(path: Path) -> Weights:
    with np.load(path) as stored:
        return Weights(*(np.ascontiguousarray(stored[name], np.float32) for name in Weights._fields))


class EdgeFitter:
    """What it says of the first frame is subtracted from then on, so that a still target keeps its box."""

    def __init__(self, first_cues: np.ndarray, path: Path | None = None) -> None:
        self.path = path or WEIGHTS_FILE
        self.first_shifts = edge_shifts(first_cues, self.weights)

    @property
    def weights(self) -> Weights:
        """Shared, and left out of a pickle."""
        return _weights(self.path)

    def measure(self, cues: np.ndarray) -> Reading:
        return Reading(*to_reading(edge_shifts(cues, self.weights), self.first_shifts))


@register_jitable
def to_reading(shifts: np.ndarray, first_shifts: np.ndarray) -> tuple[Move, float]:
    def shift(edge: int) -> float:
        return min(max(float(shifts[edge] - first_shifts[edge]), -LARGEST_SHIFT), LARGEST_SHIFT)

    left, top = shift(0), shift(2)
    edges = left, top, 1 + shift(1) - left, 1 + shift(3) - top
    return move_between((0.0, 0.0, 1.0, 1.0), edges), float(shifts[4])


@inner
def _add_product(inputs: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += inputs @ weights, for a multiple of 4 rows."""
    for row in range(0, len(out), 4):
        first, second, third, fourth = (
            load(out, row),
            load(out, row + 1),
            load(out, row + 2),
            load(out, row + 3),
        )
        at = np.uint32(row)
        for index in range(len(weights)):
            weight = load(weights, index)
            first += weight * inputs[at, index]
            second += weight * inputs[at + np.uint32(1), index]
            third += weight * inputs[at + np.uint32(2), index]
            fourth += weight * inputs[at + np.uint32(3), index]
        store(first, out, row)
        store(second, out, row + 1)
        store(third, out, row + 2)
        store(fourth, out, row + 3)


@inner
def _repeated(bias: np.ndarray, rows: int) -> np.ndarray:
    out = aligned_map(1, rows)[0]
    for row in range(rows):
        store(load(bias, 0), out, row)
    return out


@kernel
def edge_shifts(cues: np.ndarray, weights: Weights) -> np.ndarray:
    """Of the left, right, top and bottom edges, in box sides; then the log odds that the target is there.

    Two convolutions, a profile along each axis, then two layers that give the ends of the first profile.
    """
    # Rows of the padded map lie end to end, so that each tap of the 3x3 convolution is one product.
    mixed = np.zeros((_STRIDE * _STRIDE + 2, LANES), np.float32)
    for row in range(SIDE):
        for column in range(SIDE):
            cell = load(weights.mix_bias, row, column)
            for index in range(len(cues)):
                cell += load(weights.mix, index) * cues[index, row, column]
            store(larger(cell, 0.0), mixed, (row + 1) * _STRIDE + column + 1)
    convolved = _repeated(weights.taps_bias, SIDE * _STRIDE)
    for tap in range(9):
        _add_product(mixed[tap // 3 * _STRIDE + tap % 3 :], weights.taps[tap], convolved)

    means = np.empty((2 * SIDE, 2 * LANES), np.float32)
    for line in range(2 * SIDE):
        start, step = (line, _STRIDE) if line < SIDE else ((line - SIDE) * _STRIDE, 1)
        middle = whole = splat(0.0)
        for index in range(SIDE):
            cell = larger(load(convolved, start + index * step), 0.0)
            whole += cell
            if SIDE // 4 <= index < 3 * SIDE // 4:
                middle += cell
        store(middle * (2 / SIDE), means, line, 0)
        store(whole * (1 / SIDE), means, line, LANES)
    profiles = _repeated(weights.profile_bias, 2 * SIDE)
    _add_product(means, weights.profile, profiles)

    both_ways = np.zeros((4, 2 * SIDE * LANES), np.float32)
    for line in range(2 * SIDE):
        profile = larger(load(profiles, line), 0.0)
        store(profile, both_ways, 0, line * LANES)
        store(profile, both_ways, 1, (line + SIDE) % (2 * SIDE) * LANES)
    outputs = np.zeros(5)
    for block in range(len(weights.hidden)):
        hidden = _repeated(weights.hidden_bias[block], 4)
        _add_product(both_ways, weights.hidden[block], hidden)
        for axis in range(2):
            for unit in range(LANES):
                level, gains = max(hidden[axis, unit], 0), weights.output[block, unit]
                outputs[2 * axis] += level * gains[0] * OUTPUT_SCALE
                outputs[2 * axis + 1] += level * gains[1] * OUTPUT_SCALE
                outputs[4] += level * gains[2]
    return outputs

"""A particle filter over boxes. Each step returns new arrays, so a caller may drop a trial."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..boxes import Box
from ..jit import kernel
from .moves import move_between, sides_after


class Spread(NamedTuple):
    """Standard deviations of a Gaussian disturbance of a box."""

    across: float
    """In box widths."""
    down: float
    """In box heights."""
    size: float
    """Of the logarithm of both sides together."""
    shape: float
    """Of the logarithm of the width, the height changing the other way."""

    def times(self, factor: float) -> Spread:
        return Spread(*(factor * deviation for deviation in self))


@kernel
def _displace(boxes: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = sides_after(boxes[row], offsets[row])


@kernel
def _measure(boxes: np.ndarray, target: tuple[float, float, float, float], out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = move_between(boxes[row], target)


@kernel
def _weigh(log_likelihood: np.ndarray, out: np.ndarray) -> None:
    best = -math.inf
    for value in log_likelihood:
        if value > best:
            best = value
    total = 0.0
    for row in range(len(out)):
        if not math.isfinite(best):
            out[row] = 1.0
        elif math.isnan(log_likelihood[row]):
            out[row] = 0.0
        else:
            out[row] = math.exp(log_likelihood[row] - best)
        total += out[row]
    for row in range(len(out)):
        out[row] /= total


@kernel
def _comb(weights: np.ndarray, phase: float, out: np.ndarray) -> None:
    total, last = 0.0, 0
    for index in range(len(weights)):
        total += weights[index]
        if weights[index] > 0:
            last = index
    source, reached = 0, weights[0]
    for tooth in range(len(out)):
        while reached <= (tooth + phase) / len(out) * total and source < last:
            source += 1
            reached += weights[source]
        out[tooth] = source


def copies(box: Box, count: int) -> np.ndarray:
    """`count` particles, all on `box`: one (x, y, w, h) row each."""
    return np.full((count, 4), box, np.float64)


def displaced(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each box moved by its row of `offsets`, whose columns are those of `Spread`."""
    if offsets.shape != boxes.shape:
        raise ValueError(f"Cannot move boxes of shape {boxes.shape} by offsets of shape {offsets.shape}.")
    out = np.empty((len(boxes), 4))
    _displace(_doubles(boxes), _doubles(offsets), out)
    return out


def offsets_to(boxes: np.ndarray, target: Box) -> np.ndarray:
    """The offsets with which `displaced` puts each box on `target`."""
    out = np.empty((len(boxes), 4))
    x, y, w, h = map(float, target)
    _measure(_doubles(boxes), (x, y, w, h), out)
    return out


def carried(boxes: np.ndarray, start: Box, end: Box) -> np.ndarray:
    """The boxes under the shift and stretch that take `start` to `end`."""
    stretch = (end.w / start.w, end.h / start.h) * 2
    return (boxes - (start.x, start.y, 0.0, 0.0)) * stretch + (end.x, end.y, 0.0, 0.0)


def propagate(boxes: np.ndarray, spread: Spread, rng: np.random.Generator) -> np.ndarray:
    """One step of the motion model, a Gaussian random walk."""
    return displaced(boxes, rng.standard_normal(boxes.shape) * spread)


def weigh(log_likelihood: np.ndarray) -> np.ndarray:
    """Weights in proportion to the likelihood that sum to 1. NaN weighs nothing."""
    out = np.empty(len(log_likelihood))
    _weigh(_doubles(log_likelihood), out)
    return out


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: `count` indices, each drawn within one of `count` times its share."""
    if len(weights) == 0:
        raise ValueError("Cannot resample from no particles.")
    out = np.empty(count, np.int64)
    _comb(_doubles(weights), rng.random(), out)
    return out


def mean_box(boxes: np.ndarray, weights: np.ndarray) -> Box:
    """The weighted mean of the centres, with the geometric mean of the sides, which has no bias to grow."""
    centre = weights @ (boxes[:, :2] + boxes[:, 2:] / 2)
    return Box.around(*centre.tolist(), *np.exp(weights @ np.log(boxes[:, 2:])).tolist())


def _doubles(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)

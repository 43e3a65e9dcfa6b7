"""The default scale estimator: one neuron marks the target's cells, and the box's edges are fitted to them.

It is updated only on cells well inside or well outside the box, so it never learns the box's own errors.
"""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvdeeptrack.boxes import Box
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import Backbone

from .mask import ridge
from .moves import move_between, moved
from .scale import GRID, ScaleEstimator, ScaleMap

FIRST_MOVES = np.array(
    [
        (0, 0, 0, 0),
        (0.11, 0.06, 0.15, 0.05),
        (-0.06, 0.11, -0.12, -0.05),
        (-0.11, -0.06, 0.08, -0.12),
        (0.06, -0.11, -0.08, 0.12),
        (-0.05, 0.04, 0.25, 0.08),
        (0.05, -0.04, -0.22, -0.08),
    ]
)
DECAY = 1.5
RATE = 0.015
INNER, OUTER = 0.7, 1.3
NOISE, LARGEST_MOVE = 0.01, 0.25
LEVEL = 0.6
SHARPNESS = 4.0
_FINE = 32


class ExtentEstimator(ScaleEstimator):
    layers = ("conv4_3", "conv3_3")
    trust = (0.5, 0.5, 0.3, 0.2)

    def __init__(self, backbone: Backbone, channels: int, frame: Frame, box: Box) -> None:
        super().__init__(backbone)
        maps = self.learn_mask([self.look(frame, moved(box, move)) for move in FIRST_MOVES], box, channels)
        inputs = torch.cat([_inputs(seen) for seen in maps])
        inside = np.concatenate([_coverage(seen, box) for seen in maps])
        self.weights = ridge(inputs, inputs.new_tensor(inside), DECAY)
        self.first_fit = move_between(box, self._fit(maps[0], box))

    def measure(self, seen: ScaleMap, box: Box) -> np.ndarray:
        move = move_between(box, self._fit(seen, box)) - self.first_fit
        return (move - move.clip(-NOISE, NOISE)).clip(-LARGEST_MOVE, LARGEST_MOVE)

    def learn(self, frame: Frame, seen: ScaleMap, box: Box) -> None:
        inside = _coverage(seen, box.scaled(INNER)) > 0.5
        sure = np.flatnonzero(inside | (_coverage(seen, box.scaled(OUTER)) < 0.5))
        inputs = _inputs(seen)[sure.tolist()]
        errors = inputs.new_tensor(inside[sure]) - inputs @ self.weights
        self.weights = self.weights.add(ridge(inputs, errors, DECAY), alpha=RATE)

    def _fit(self, seen: ScaleMap, box: Box) -> Box:
        marks = (_inputs(seen) @ self.weights).cpu().numpy()
        # A changed appearance lowers the contrast, which must not shrink the box.
        target = np.average(marks, weights=_coverage(seen, box.scaled(INNER)))
        background = np.average(marks, weights=1 - _coverage(seen, box.scaled(OUTER)))
        marks = ((marks - background) / max(target - background, 0.1)).reshape(GRID, GRID)
        marks = cv2.resize(marks, (_FINE, _FINE)).clip(0, 1)
        x, y, w, h = seen.window
        for _ in range(2):
            rows = _spans(seen, box, _FINE)[1]
            left, right = _edges(rows @ marks / rows.sum())
            box = Box(x + left * w, box.y, (right - left) * w, box.h)
            columns = _spans(seen, box, _FINE)[0]
            top, bottom = _edges(marks @ columns / columns.sum())
            box = Box(box.x, y + top * h, box.w, (bottom - top) * h)
        return box


def _inputs(seen: ScaleMap) -> Tensor:
    return functional.pad(seen.cells, (0, 1), value=1.0)  # The neuron's bias.


def _spans(seen: ScaleMap, box: Box, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of each of the window's `count` columns and rows that the box covers."""
    across, down = (
        ((0.5 - np.abs(offsets)) / (offsets[1] - offsets[0]) + 0.5).clip(0, 1)
        for offsets in seen.offsets(box, count)
    )
    return across, down


def _coverage(seen: ScaleMap, box: Box) -> np.ndarray:
    across, down = _spans(seen, box, GRID)
    return np.outer(down, across).ravel()


def _edges(profile: np.ndarray) -> tuple[float, float]:
    """The ends, from 0 to 1, of the central run that gathers most above LEVEL; a soft maximum of each."""
    gathered = np.concatenate([[0], np.cumsum(profile - LEVEL)]) * SHARPNESS
    places, half = np.arange(_FINE + 1) / _FINE, _FINE // 2
    starts, ends = np.exp(-gathered[:half]), np.exp(gathered[half + 1 :])
    return float(starts @ places[:half] / starts.sum()), float(ends @ places[half + 1 :] / ends.sum())

"""The paper's scale estimator: fully connected neurons for size and aspect ratio (sections 3.3 and 3.5)."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvdeeptrack.boxes import Box
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import Backbone

from .mask import ridge
from .moves import moved
from .scale import GRID, ScaleEstimator, ScaleMap

# One step of 1.02 in size, and one in w / h.
_STEPS = np.array([[0, 0, 1, 0], [0, 0, 0, 0.5]]) * math.log(1.02)
RUNGS = 8
DECAY = 0.01
UPDATE_RUNG = 6
RATE = 0.3
_TAPER = np.hanning(GRID + 2)[1:-1] ** 0.5


class StepEstimator(ScaleEstimator):
    layers = ("conv4_3",)
    trust = (1.0, 1.0, 1.0, 1.0)

    def __init__(self, backbone: Backbone, channels: int, frame: Frame, box: Box) -> None:
        super().__init__(backbone)
        rungs = [sign * rung for rung in range(1, RUNGS + 1) for sign in (1, -1)]
        steps = np.array([(0, 0), *((rung, 0) for rung in rungs), *((0, rung) for rung in rungs)])
        maps = self.learn_mask(
            [self.look(frame, moved(box, -step @ _STEPS)) for step in steps], box, channels
        )
        inputs = _inputs(maps)
        self.mean = inputs.mean(0)
        self.weights = ridge(inputs - self.mean, inputs.new_tensor(steps), DECAY)
        self.rounds = 0

    def measure(self, seen: ScaleMap, box: Box) -> np.ndarray:
        steps = ((_inputs([seen])[0] - self.mean) @ self.weights).cpu().numpy()
        return steps.round().clip(-1, 1) @ _STEPS

    def learn(self, frame: Frame, seen: ScaleMap, box: Box) -> None:
        """A step towards fitting a crop on either side of the box; size and ratio take turns."""
        self.rounds += 1
        steps = np.outer((UPDATE_RUNG, -UPDATE_RUNG), np.eye(2)[self.rounds % 2])
        inputs = _inputs([self.look(frame, moved(box, -step @ _STEPS)) for step in steps]) - self.mean
        errors = inputs.new_tensor(steps) - inputs @ self.weights
        self.weights = self.weights.add(ridge(inputs, errors, DECAY), alpha=RATE)


def _inputs(maps: list[ScaleMap]) -> Tensor:
    cells = torch.stack([seen.cells for seen in maps])
    return functional.normalize(
        (cells * cells.new_tensor(np.outer(_TAPER, _TAPER).reshape(-1, 1))).flatten(1)
    )

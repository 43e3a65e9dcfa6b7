"""The paper's scale estimator: fully connected neurons for size and aspect ratio (sections 3.3 and 3.5)."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.edges import Reading
from cvdeeptrack.filters.moves import moved
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import Backbone

from .mask import ridge
from .scale import GRID, ScaleFeatures, ScaleMap

# One step of 1.02 in size, and one in w / h.
_STEPS = np.array([[0, 0, 1, 0], [0, 0, 0, 0.5]]) * math.log(1.02)
CONTEXT = 1.8
RUNGS = 8
DECAY = 0.01
UPDATE_RUNG = 6
RATE, LEAK = 0.3, 0.03
"""Of an update: towards the new crops, and back towards the first frame's weights."""
LEAST_STEPS = (1.0, 2.0)
"""A smaller estimate is noise. Acted on, it would be learnt too, and the box would drift."""
_TAPER = np.hanning(GRID + 2)[1:-1] ** 0.5


class StepEstimator:
    trust: ClassVar[tuple[float, ...]] = (1.0, 1.0, 1.0, 1.0)

    def __init__(self, backbone: Backbone, channels: int, frame: Frame, box: Box) -> None:
        self.features = ScaleFeatures(backbone, CONTEXT)
        rungs = [sign * rung for rung in range(1, RUNGS + 1) for sign in (1, -1)]
        steps = np.array([(0, 0), *((rung, 0) for rung in rungs), *((0, rung) for rung in rungs)])
        maps = self.features.learn_mask(
            [self.look(frame, moved(box, -step @ _STEPS)) for step in steps], box, channels
        )
        inputs = _inputs(maps)
        self.mean = inputs.mean(0)
        self.weights = self.first_weights = ridge(inputs - self.mean, inputs.new_tensor(steps), DECAY)
        self.rounds = 0

    def look(self, frame: Frame, box: Box) -> ScaleMap:
        return self.features.look(frame, box)

    def measure(self, seen: ScaleMap) -> Reading:
        steps = ((_inputs([seen])[0] - self.mean) @ self.weights).cpu().numpy()
        return Reading((np.sign(steps) * (np.abs(steps) > LEAST_STEPS) @ _STEPS).tolist(), None)

    def learn(self, frame: Frame, seen: ScaleMap, box: Box) -> None:
        """A step towards fitting a crop on either side of the box; size and ratio take turns."""
        self.rounds += 1
        steps = np.outer((UPDATE_RUNG, -UPDATE_RUNG), np.eye(2)[self.rounds % 2])
        inputs = _inputs([self.look(frame, moved(box, -step @ _STEPS)) for step in steps]) - self.mean
        errors = inputs.new_tensor(steps) - inputs @ self.weights
        self.weights = self.weights.lerp(self.first_weights, LEAK).add_(
            ridge(inputs, errors, DECAY), alpha=RATE
        )

    def adopt(self, frame: Frame, box: Box) -> None:
        """The neurons hold no box."""


def _inputs(maps: list[ScaleMap]) -> Tensor:
    cells = torch.stack([seen.cells for seen in maps])
    return functional.normalize(
        (cells * cells.new_tensor(np.outer(_TAPER, _TAPER).reshape(-1, 1))).flatten(1)
    )

"""The default scale estimator: one neuron marks the target's cells, and the box's edges are fitted to them.

It is updated only on cells well inside or well outside the box, so it never learns the box's own errors.
"""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.cues import CONTEXT, Cues, Glimpse
from cvdeeptrack.filters.edges import EdgeFitter, Reading
from cvdeeptrack.filters.matching import MATCH_CUES, SIDE, match, to_planes
from cvdeeptrack.filters.moves import moved
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import Backbone

from .mask import ridge
from .scale import GRID, ScaleFeatures, ScaleMap

WEIGHTS_FILE = Path(__file__).with_name("edges.npz")
FIRST_MOVES = (
    (0, 0, 0, 0),
    (0.11, 0.06, 0.15, 0.05),
    (-0.06, 0.11, -0.12, -0.05),
    (-0.11, -0.06, 0.08, -0.12),
    (0.06, -0.11, -0.08, 0.12),
    (-0.05, 0.04, 0.25, 0.08),
    (0.05, -0.04, -0.22, -0.08),
)
DECAY = 1.5
RATE = 0.025
LEAK = 0.004
"""Towards the first frame's weights, so that errors cannot add up over thousands of frames."""
INNER, OUTER = 0.7, 1.3


class DeepGlimpse(NamedTuple):
    maps: ScaleMap
    plain: Glimpse
    cues: np.ndarray


class DeepCues:
    """The correlation filter's cues, and those of VGG's maps."""

    def __init__(self, backbone: Backbone, channels: int, frame: Frame, box: Box) -> None:
        self.features, self.plain = ScaleFeatures(backbone, CONTEXT, "conv3_3"), Cues.anchored(frame, box)
        maps = [self.features.look(frame, moved(box, move)) for move in FIRST_MOVES]
        maps = self.features.learn_mask(maps, box, channels)
        inputs = torch.cat([_inputs(seen) for seen in maps])
        inside = np.concatenate([_coverage(seen, box) for seen in maps])
        self.weights = self.first_weights = ridge(inputs, inputs.new_tensor(inside), DECAY)
        self.first_planes = _planes(maps[0])

    def anchor(self, frame: Frame, box: Box) -> DeepGlimpse:
        """Compare with this box from now on. The mask and the neuron stay."""
        seen = self.features.look(frame, box)
        self.plain, self.first_planes = Cues.anchored(frame, box), _planes(seen)
        return self._glimpse(seen, self.plain.look(frame, box))

    def look(self, frame: Frame, box: Box) -> DeepGlimpse:
        return self._glimpse(self.features.look(frame, box), self.plain.look(frame, box))

    def _glimpse(self, seen: ScaleMap, plain: Glimpse) -> DeepGlimpse:
        (fine,), channels = seen.finer, seen.cells.shape[1]
        # The neuron is linear, so its part that reads conv3_3 can do so at full resolution.
        weights = torch.stack([self.weights, self.first_weights], 1)
        marks = _enlarged(seen.cells @ weights[:channels] + weights[-1]) + fine @ weights[channels:-1]
        energies = _enlarged(seen.cells.norm(dim=1, keepdim=True)), fine.norm(dim=1, keepdim=True)
        deep = torch.cat([marks, *energies], 1).T.reshape(-1, SIDE, SIDE).cpu().numpy()
        matches = np.empty((MATCH_CUES, SIDE, SIDE), np.float32)
        match(_planes(seen), self.first_planes, matches)
        return DeepGlimpse(seen, plain, np.concatenate([plain.cues, matches, deep]))

    def learn(self, seen: DeepGlimpse, box: Box, pace: float = 1.0) -> None:
        self.plain.learn(seen.plain, box, pace)
        inside = _coverage(seen.maps, box.scaled(INNER)) > 0.5
        sure = np.flatnonzero(inside | (_coverage(seen.maps, box.scaled(OUTER)) < 0.5))
        inputs = _inputs(seen.maps)[sure.tolist()]
        errors = inputs.new_tensor(inside[sure]) - inputs @ self.weights
        kept = self.weights.lerp(self.first_weights, LEAK * pace)
        self.weights = kept.add_(ridge(inputs, errors, DECAY), alpha=RATE * pace)


class ExtentEstimator:
    trust: ClassVar[tuple[float, ...]] = (0.5, 0.5, 0.5, 0.4)

    def __init__(self, backbone: Backbone, channels: int, frame: Frame, box: Box) -> None:
        self.cues = DeepCues(backbone, channels, frame, box)
        self.edges = EdgeFitter(self.look(frame, box).cues, WEIGHTS_FILE)

    def look(self, frame: Frame, box: Box) -> DeepGlimpse:
        return self.cues.look(frame, box)

    def measure(self, seen: DeepGlimpse) -> Reading:
        return self.edges.measure(seen.cues)

    def learn(self, frame: Frame, seen: DeepGlimpse, box: Box) -> None:
        self.cues.learn(seen, box)

    def adopt(self, frame: Frame, box: Box) -> None:
        self.edges = EdgeFitter(self.cues.anchor(frame, box).cues, WEIGHTS_FILE)


def _inputs(seen: ScaleMap) -> Tensor:
    pooled = seen.finer[0].view(GRID, 2, GRID, 2, -1).sum(1).sum(2).flatten(0, 1) / 4
    return functional.pad(torch.cat([seen.cells, pooled], 1), (0, 1), value=1.0)  # The neuron's bias.


def _planes(seen: ScaleMap) -> np.ndarray:
    return to_planes(seen.finer[0].view(SIDE, SIDE, -1).cpu().numpy())


def _enlarged(cells: Tensor) -> Tensor:
    maps = cells.T.reshape(1, -1, GRID, GRID)
    return functional.interpolate(maps, (SIDE, SIDE), mode="bilinear")[0].flatten(1).T


def _coverage(seen: ScaleMap, box: Box) -> np.ndarray:
    """The share of each cell that the box covers."""
    across, down = (
        ((0.5 - np.abs(offsets)) / (offsets[1] - offsets[0]) + 0.5).clip(0, 1)
        for offsets in seen.offsets(box)
    )
    return np.outer(down, across).ravel()

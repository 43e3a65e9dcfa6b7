"""The paper's search: particles that walk at random, weighed by the network (section 4.2)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.moves import move_between, moved, partly
from cvdeeptrack.filters.particles import Spread, carried, copies, propagate, resample
from cvdeeptrack.frames import Frame
from cvdeeptrack.recovery import Estimate

from .appearance import Appearance

NARROWING = 0.25
# How much of an averaged estimate's position, size and shape is believed. Errors in the last two add up.
TRUST = (1.0, 1.0, 0.35, 0.05)


@dataclass(kw_only=True)
class Posterior(Estimate):
    particles: np.ndarray
    motion: tuple[float, float]


class RandomWalk:
    def __init__(self, box: Box, appearance: Appearance) -> None:
        self.appearance, self.params, self.rng = appearance, appearance.params, appearance.rng
        self.last = self._certain(box)

    def adopt(self, frame: Frame, box: Box) -> None:
        self.last = self._certain(box)

    def _certain(self, box: Box) -> Posterior:
        return Posterior(box, 1.0, particles=copies(box, self.params.particles), motion=(0.0, 0.0))

    def locate(self, frame: Frame, around: Box, doubtful: bool) -> Posterior:
        params, last = self.params, self.last
        # Recovery passes another box when it has applied a motion of its own.
        across, down = last.motion if around == last.box else (0.0, 0.0)
        expected = around.centred(around.cx + params.momentum * across, around.cy + params.momentum * down)
        particles = carried(last.particles, last.box, expected)
        step = params.motion_spread * around.size
        # Equal parts of size and shape disturb the width and the height independently.
        disturbance = params.size_spread / math.sqrt(2)
        for _ in range(params.rounds):
            spread = Spread(step / around.w, step / around.h, disturbance, disturbance)
            judged = self.appearance.judge(frame, propagate(particles, spread, self.rng), around)
            particles = judged.particles[resample(judged.weights, params.particles, self.rng)]
            step *= NARROWING
        box = (
            moved(around, partly(move_between(around, judged.box), TRUST)) if params.averaging else judged.box
        )
        box = box.bounded(around, frame.width, frame.height)
        particles = copies(box, params.particles) if params.averaging else carried(particles, judged.box, box)
        motion = (box.cx - around.cx, box.cy - around.cy)
        return Posterior(box, judged.confidence, judged.confidence, particles=particles, motion=motion)

    def accept(self, estimate: Posterior) -> None:
        self.last = estimate

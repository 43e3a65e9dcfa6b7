"""The DSF tracker: locate, then estimate size and ratio, then update both (section 3.5)."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvdeeptrack import Box, Estimate, Frame, RecoveringTracker
from cvdeeptrack.errors import InputError
from cvdeeptrack.filters.follower import Follower, Sighting
from cvdeeptrack.networks.backbones import Backbone
from cvdeeptrack.networks.devices import resolve_device, torch_guard

from .extent import ExtentEstimator
from .fusion import fuse
from .locator import HeatMap, Locator
from .moves import move_between, moved, unmoved
from .params import DSFParams
from .scale import ScaleEstimator, ScaleMap
from .schedule import Schedule
from .steps import StepEstimator

GAIN = (0.45, 0.45, 0.5, 0.5)
LEAK = (0.35, 0.35, 0.13, 0.16)
DEAD = 0.01
OFTEN = 1
REBASE = 9
REL = 0.4
OWN = 0.5
TRAIN = 2
POW = 2
BLEED = 0.3
BDEAD = 0.2
PRIOR = 3.0
ALONE_GAIN = (0.5, 0.5, 0.3, 0.2)
_LEAST_CONFIDENCE = 1e-3
_MIN_SIDE = 4.0


@dataclass
class DSFEstimate(Estimate):
    sighting: Sighting | None = None
    heat: HeatMap | None = None
    scale: ScaleMap | None = None
    correction: Any = None


class TrackerDSF(RecoveringTracker):
    """A ResNet locator and a VGG scale estimator over a correlation filter: the most accurate tracker."""

    Params = DSFParams

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)
        resolve_device(self.params.device)
        if not (self.params.correlation or self.params.locator):
            raise InputError("correlation=False and locator=False leave nothing to find the target: keep one.")

    def _guard(self) -> contextlib.AbstractContextManager[Any]:
        return torch_guard()

    def _backbone(self, architecture: str) -> Backbone:
        return Backbone.choose(architecture, self.params.device, self.params.precision, self.params.weights)

    def _build(self, frame: Frame, box: Box) -> None:
        params = self.params
        self.follower = Follower(frame, box) if params.correlation else None
        self.locator = Locator(self._backbone("resnet50"), params, frame, box) if params.locator else None
        self.scale: ScaleEstimator | None = None
        if params.scale_estimator:
            method = ExtentEstimator if params.scale_method == "extent" else StepEstimator
            self.scale = method(self._backbone("vgg16"), params.mask_channels, frame, box)
        self.schedule = Schedule(params.key_interval if params.correlation else 1)
        self.confident = True
        self.owed = 0
        self.usual = 0.7
        self.correction = np.zeros(4)

    def _locate(self, frame: Frame, around: Box, doubtful: bool) -> DSFEstimate:
        around = unmoved(around, self.correction)
        estimate = DSFEstimate(around, 0.0, correction=self.correction)
        if self.follower:
            estimate.sighting = self.follower.look(frame, around)
            estimate.peak = estimate.sighting.peak
        if self.locator and (doubtful or self.schedule.locator_due(estimate.peak)):
            estimate.heat = self.locator.look(frame, around)
            if self.follower:
                estimate.sighting, estimate.peak = fuse(self.follower, frame, around, estimate.sighting, estimate.heat)
                estimate.verdict = max(estimate.heat.at(estimate.sighting.box), _LEAST_CONFIDENCE)
            else:
                estimate.box = estimate.heat.peak(around, PRIOR)
                estimate.peak = estimate.verdict = max(estimate.heat.at(estimate.box), _LEAST_CONFIDENCE)
        estimate.peak = max(estimate.peak, _LEAST_CONFIDENCE)
        if self.follower:
            self.follower.fit_shape(frame, estimate.sighting)
            estimate.box = estimate.sighting.box
        found = estimate.box
        estimate.box = box = moved(found, self.correction)
        if self.scale and (self.schedule.scale_due() or (OFTEN and doubtful and self.schedule.frames % 2 == 0)):
            estimate.scale = self.scale.look(frame, box)
            move = self.scale.measure(estimate.scale, box)
            if self.params.scale_method == "extent":
                move = (move - move.clip(-DEAD, DEAD)).clip(-0.25, 0.25)
            if self.follower:
                estimate.correction = self.correction + move * GAIN - self.correction * LEAK * min((self.schedule.usual_peak / 0.33) ** POW, 1.9)
                estimate.box = moved(found, estimate.correction)
            else:
                estimate.box = moved(found, move * (ALONE_GAIN if self.params.scale_method == "extent" else 1))
        estimate.box = estimate.box.bounded(box, frame.width, frame.height)
        return estimate

    def _learn(self, frame: Frame, estimate: DSFEstimate) -> None:
        self.correction = estimate.correction
        if self.follower:
            if BLEED and self.confident:
                part = (self.correction - self.correction.clip(-BDEAD, BDEAD)) * BLEED
                estimate.sighting.box = moved(estimate.sighting.box, part)
                self.correction = move_between(estimate.sighting.box, estimate.box)
            self.follower.learn(estimate.sighting)
            if np.abs(self.correction[2:]).sum() > REBASE and self.confident:
                self.follower, self.correction = Follower(frame, estimate.box), np.zeros(4)
        self.schedule.advance(estimate.peak, estimate.heat is not None)
        if estimate.heat:
            self.confident = estimate.verdict >= max(self.params.min_peak, REL * self.usual)
            self.usual += (estimate.verdict - self.usual) * 0.05
        if not self.confident or self.schedule.frames % self.params.update_interval:
            return
        if estimate.heat:
            box = unmoved(estimate.box, self.correction)
            if OWN:
                deep = estimate.heat.peak(box, 30)
                box = box.centred(box.cx + OWN * (deep.cx - box.cx), box.cy + OWN * (deep.cy - box.cy))
            self.locator.remember(estimate.heat, box)
            self.owed = TRAIN
        if self.owed:
            self.owed -= 1
            self.locator.train()
        if estimate.scale:
            self.scale.learn(frame, estimate.scale, estimate.box)

    def _adopt(self, frame: Frame, box: Box) -> None:
        self.correction = np.zeros(4)

"""The DSF tracker: locate, then estimate size and ratio, then update both (section 3.5)."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cvdeeptrack import Box, Estimate, Frame, RecoveringTracker
from cvdeeptrack.errors import InputError
from cvdeeptrack.filters.correction import Steering
from cvdeeptrack.filters.follower import Follower, Sighting
from cvdeeptrack.filters.moves import moved, partly
from cvdeeptrack.networks.backbones import Backbone
from cvdeeptrack.networks.devices import resolve_device, torch_guard
from cvdeeptrack.recovery.judge import ELSEWHERE, HOLDING, REGAINING, Deference

from .extent import ExtentEstimator
from .fusion import fuse
from .locator import HeatMap, Locator
from .params import DSFParams
from .scale import ScaleEstimator
from .schedule import Schedule
from .steps import StepEstimator

SCALE_METHODS: dict[str, Callable[..., ScaleEstimator]] = {"extent": ExtentEstimator, "steps": StepEstimator}
# The locator learns whatever is being held, so its praise counts for little until the learning stops.
# It also warms to any object on a plain background, hence the caps.
DEFERENCE = {
    HOLDING: Deference(1.0, 5.0, 0.25, 0.45),
    REGAINING: Deference(0.9, 7.0, 0.33, 0.5),
    ELSEWHERE: Deference(0.8, 4.5, 0.42, 0.7),
}
STEERING = Steering((0.6, 0.6, 0.8, 0.8), (0.35, 0.35, 0.18, 0.18))
_LEAST_CONFIDENCE = 1e-3


@dataclass(kw_only=True)
class DSFEstimate(Estimate):
    sighting: Sighting | None = None
    heat: HeatMap | None = None
    scale: Any = None


class TrackerDSF(RecoveringTracker):
    """A ResNet locator and a VGG scale estimator over a correlation filter: the most accurate tracker."""

    Params = DSFParams
    deference = DEFERENCE

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)
        resolve_device(self.params.device)
        if not (self.params.correlation or self.params.locator):
            raise InputError("correlation=False with locator=False leaves nothing to track with.")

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
            method = SCALE_METHODS[params.scale_method]
            self.scale = method(self._backbone("vgg16"), params.mask_channels, frame, box)
        self.schedule = Schedule(params)

    def _locate(self, frame: Frame, around: Box, doubtful: bool) -> DSFEstimate:
        follower = self.follower
        estimate = self._find_centre(frame, follower.uncorrected(around) if follower else around, doubtful)
        if self.scale and self.schedule.scale_due(doubtful, estimate.verdict):
            estimate.scale = self.scale.look(frame, estimate.box)
            move, presence = self.scale.measure(estimate.scale)
            # VGG warms to any object, and the filter's cues cool on a target that has changed.
            opinions = [odds for odds in (presence, estimate.presence) if odds is not None]
            estimate.presence = sum(opinions) / len(opinions) if opinions else None
            if follower and estimate.sighting:
                follower.steer(frame, estimate.sighting, move, STEERING)
                estimate.box = estimate.sighting.corrected
            else:
                box = moved(estimate.box, partly(move, self.scale.trust))
                estimate.box = box.bounded(around, frame.width, frame.height)
        return estimate

    def _find_centre(self, frame: Frame, around: Box, doubtful: bool) -> DSFEstimate:
        sighting = self.follower.look(frame, around) if self.follower else None
        box, peak, heat, verdict = around, sighting.peak if sighting else 0.0, None, None
        if self.locator and (doubtful or self.schedule.locator_due(peak)):
            heat = self.locator.look(frame, around)
            box = heat.peak(around)
        if self.follower and sighting:
            if heat:
                sighting, peak = fuse(self.follower, frame, around, sighting, heat, box)
            self.follower.fit_shape(frame, sighting, doubtful)
            box = sighting.box
        if heat:
            verdict = max(heat.at(box), _LEAST_CONFIDENCE)
            peak = peak if sighting else verdict
        peak = max(peak, _LEAST_CONFIDENCE)
        return DSFEstimate(
            sighting.corrected if sighting else box,
            peak,
            verdict,
            sighting.presence if sighting else None,
            sighting=sighting,
            heat=heat,
        )

    def _learn(self, frame: Frame, estimate: DSFEstimate) -> None:
        schedule, sighting = self.schedule, estimate.sighting
        schedule.advance(estimate.peak, estimate.verdict)
        if self.follower and sighting:
            self.follower.learn(sighting, schedule.confident)
        if not schedule.update_due():
            return
        if self.locator:
            if estimate.heat:
                box = sighting.box if sighting else estimate.box
                self.locator.remember(estimate.heat, estimate.heat.refined(box))
            self.locator.train()
        if self.scale and estimate.scale:
            self.scale.learn(frame, estimate.scale, estimate.box)

    def _adopt(self, frame: Frame, box: Box) -> None:
        if self.follower:
            self.follower.adopt(frame, box)
        if self.scale:
            self.scale.adopt(frame, box)
        if self.locator:
            self.locator.remember(self.locator.look(frame, box), box)
            self.locator.train()

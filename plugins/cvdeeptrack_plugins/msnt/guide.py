"""The default search: a correlation filter proposes particles (eq. 7), and the network weighs them."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.follower import Follower, Sighting
from cvdeeptrack.filters.particles import Spread, carried, copies, propagate, towards
from cvdeeptrack.frames import Frame
from cvdeeptrack.recovery import Estimate

from .appearance import Appearance, Judgement

PROPOSAL = Spread(0.09, 0.09, 0.07, 0.07)
# How far the box goes from the filter's position, size and shape to the network's, and how quickly.
TRUST = (0.5, 0.5, 0.7, 0.3)
SMOOTHING = 0.4
# A rival is another peak of at least this share of the highest. It wins by this much more confidence.
RIVAL_HEIGHT = 0.7
RIVAL_MARGIN = 0.2
RIVAL_PARTICLES = 8
MAX_RIVALS = 2


@dataclass(kw_only=True)
class GuidedEstimate(Estimate):
    sighting: Sighting


class Guide:
    """The filter keeps a box of its own, and the network's correction rides on it.

    Fed back, the correction would teach the filter the network's errors, and both would drift.
    """

    def __init__(self, frame: Frame, box: Box, appearance: Appearance | None) -> None:
        self.follower, self.appearance = Follower(frame, box), appearance
        self.frames = 0
        self.filter_box = self.box = box

    def adopt(self, frame: Frame, box: Box) -> None:
        self.follower.adopt(frame, box)
        self.filter_box = self.box = box

    def locate(self, frame: Frame, around: Box, doubtful: bool) -> GuidedEstimate:
        sighting = self.follower.look(frame, _carry(self.filter_box, self.box, around))
        judged = self._judge(frame, sighting, doubtful)
        self.follower.fit_shape(frame, sighting)
        box = self._corrected(sighting.box)
        if judged is None:
            return GuidedEstimate(box, sighting.peak, sighting=sighting)
        box = towards(box, towards(sighting.box, judged.box, TRUST), (SMOOTHING,) * 4)
        return GuidedEstimate(box, sighting.peak, judged.confidence, sighting=sighting)

    def accept(self, estimate: GuidedEstimate) -> None:
        self.frames += 1
        self.filter_box, self.box = estimate.sighting.box, estimate.box
        self.follower.learn(estimate.sighting)

    def _corrected(self, filter_box: Box) -> Box:
        return _carry(self.box, self.filter_box, filter_box)

    def _judge(self, frame: Frame, sighting: Sighting, doubtful: bool) -> Judgement | None:
        """The network's view, when one is due. The sighting moves to a rival peak that it prefers."""
        appearance = self.appearance
        if appearance is None:
            return None
        rivals = rival_peaks(sighting.response)
        if not (doubtful or rivals or self.frames % appearance.params.key_period == 0):
            return None

        def judge_at(peak: Box, count: int) -> Judgement:
            box = self._corrected(peak)
            return appearance.judge(frame, propagate(copies(box, count), PROPOSAL, appearance.rng), box)

        best = judge_at(sighting.box, appearance.params.guided_particles)
        to_beat = best.confidence + RIVAL_MARGIN
        for column, row in rivals:
            peak = sighting.box.centred(*sighting.point(column, row))
            judged = judge_at(peak, RIVAL_PARTICLES)
            if judged.confidence > to_beat:
                best, to_beat = judged, judged.confidence
                sighting.box, sighting.peak = peak, float(sighting.response[row, column])
        return best


def rival_peaks(response: np.ndarray) -> list[tuple[int, int]]:
    """The column and row of the high local maxima after the first, highest first."""
    tops = (response == cv2.dilate(response, np.ones((3, 3), np.uint8))) & (
        response > RIVAL_HEIGHT * response.max()
    )
    rows, columns = tops.nonzero()
    order = np.argsort(-response[rows, columns], kind="stable")[1 : 1 + MAX_RIVALS]
    return list(zip(columns[order].tolist(), rows[order].tolist(), strict=True))


def _carry(box: Box, start: Box, end: Box) -> Box:
    return box if start == end else Box(*carried(copies(box, 1), start, end)[0].tolist())

"""The default search: a correlation filter proposes particles (eq. 7), and the network weighs them."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.correction import Steering
from cvdeeptrack.filters.follower import Follower, Sighting
from cvdeeptrack.filters.moves import move_between, moved, partly
from cvdeeptrack.filters.particles import Spread, copies, propagate
from cvdeeptrack.frames import Frame
from cvdeeptrack.recovery import Estimate

from .appearance import Appearance, Judgement

PROPOSAL = Spread(0.09, 0.09, 0.07, 0.07)
STEERING = Steering((0.25, 0.25, 0.4, 0.3), (0.04, 0.04, 0.05, 0.02))
UNSURE, SURE = 0.4, 0.9
"""The confidences at which the network's move counts for nothing, and in full."""
# A rival is another peak of at least this share of the highest. It wins by this much more confidence.
RIVAL_HEIGHT = 0.55
RIVAL_MARGIN = 0.35
RIVAL_PARTICLES = 8
MAX_RIVALS = 2


@dataclass(kw_only=True)
class GuidedEstimate(Estimate):
    sighting: Sighting


class Guide:
    """The network's view of the box joins the correction that rides on the filter's."""

    def __init__(self, frame: Frame, box: Box, appearance: Appearance | None) -> None:
        self.follower, self.appearance = Follower(frame, box), appearance

    def adopt(self, frame: Frame, box: Box) -> None:
        self.follower.adopt(frame, box)

    def locate(self, frame: Frame, around: Box, doubtful: bool) -> GuidedEstimate:
        follower = self.follower
        sighting = follower.look(frame, follower.uncorrected(around))
        judged = self._judge(frame, sighting, doubtful)
        follower.fit_shape(frame, sighting, doubtful)
        if judged:
            belief = min(max((judged.confidence - UNSURE) / (SURE - UNSURE), 0.0), 1.0)
            move = partly(move_between(sighting.corrected, judged.box), [belief] * 4)
            follower.steer(frame, sighting, move, STEERING)
        verdict = judged.confidence if judged else None
        return GuidedEstimate(
            sighting.corrected, sighting.peak, verdict, sighting.presence, sighting=sighting
        )

    def accept(self, estimate: GuidedEstimate) -> None:
        self.follower.learn(estimate.sighting)

    def _judge(self, frame: Frame, sighting: Sighting, doubtful: bool) -> Judgement | None:
        """The network's view, when one is due. The sighting moves to a rival peak that it prefers."""
        appearance = self.appearance
        if appearance is None:
            return None
        rivals = rival_peaks(sighting.response)
        if not (doubtful or rivals or self.follower.frames % appearance.params.key_period == 0):
            return None

        def judge_at(peak: Box, count: int) -> Judgement:
            box = moved(peak, sighting.correction)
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

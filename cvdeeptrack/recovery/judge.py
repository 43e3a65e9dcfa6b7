"""How likely a box is to be on the target: a logistic model over the evidence.

`scripts/fit_judge.py` fits the weights. None is negative, so more of any evidence never counts against.
"""

from __future__ import annotations

import json
import math
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..boxes import Box
from ..frames import Frame
from .evidence import Circumstances, Evidence, Habits, Usual
from .memory import Memory, View
from .motion import Motion
from .scenery import Scenery

# Keeping a track takes less than resuming it, and that less than a jump, for which a frame has many offers.
SITUATIONS = HOLDING, REGAINING, ELSEWHERE = "holding", "regaining", "elsewhere"
WEIGHTS_FILE = Path(__file__).with_name("judge.json")
WEIGHTS = {
    situation: tuple(weights[term] for term in Evidence._fields)
    for situation, weights in json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")).items()
}
BIAS = (0, 0, 0)
VERDICT = 2.0
NEUTRAL_VERDICT = 0.7
SCENERY_PERIOD = 6
ORDINARY_SCENERY = 0.3
HOPELESS = -2.0
"""Log odds under which a box is not worth looking up in the scenery."""
FAIR_PEAK = 0.7


@dataclass
class Estimate:
    """Where a method puts the target. Subclass it to carry features from `_locate` to `_learn`.

    Both confidences are positive, on any scale: each is compared with its own running mean.
    """

    box: Box
    peak: float
    """The short-term model's confidence."""
    verdict: float | None = None
    """A network's confidence that this is the target, on the frames where one ran."""


class Assessment(NamedTuple):
    estimate: Estimate
    view: View
    evidence: Evidence
    situation: str
    verdict: float
    """The latest one, over the usual."""
    scenery: float
    odds: float

    @property
    def chance(self) -> float:
        return logistic(self.odds)

    @property
    def score(self) -> float:
        """The chance of being on the target, times the overlap that such a box has."""
        return self.chance * (0.5 + 0.3 * logistic(self.odds - 3))


class Judge:
    def __init__(self, frame: Frame, motion: Motion, verdict_weight: float) -> None:
        self.motion, self.verdict_weight = motion, verdict_weight
        self.memory, self.scenery, self.habits = Memory(frame, motion.box), Scenery(frame, motion.box), Habits()
        self.usual_verdict = Usual(rate=0.05)
        self.frames = 0
        self.last_verdict, self.last_scenery = 1.0, ORDINARY_SCENERY

    def assess(self, frame: Frame, estimate: Estimate, situation: str) -> Assessment:
        box, peak = estimate.box, estimate.peak
        view = self.memory.view(frame, box)
        verdict = self.last_verdict if estimate.verdict is None else self.usual_verdict.ratio(estimate.verdict)
        support = VERDICT * (verdict - NEUTRAL_VERDICT) if self.usual_verdict.count else 0.0
        scenery = self.last_scenery if situation == HOLDING else ORDINARY_SCENERY
        evidence, odds = self._weigh(frame, box, view, peak, scenery, situation)
        if odds + support > HOPELESS and (situation != HOLDING or self.frames % SCENERY_PERIOD == 1):
            scenery = self.scenery.match(box, view.rows, self.memory.shape)
            evidence, odds = self._weigh(frame, box, view, peak, scenery, situation)
        return Assessment(estimate, view, evidence, situation, verdict, scenery, odds + support)

    def glance(self, frame: Frame, box: Box) -> float:
        """A candidate's log odds, were the method's confidence in it fair."""
        view, peak = self.memory.view(frame, box), FAIR_PEAK * self.habits.peak.value
        return self._weigh(frame, box, view, peak, ORDINARY_SCENERY, ELSEWHERE)[1]

    def accept(self, frame: Frame, seen: Assessment, trusted: bool) -> None:
        self.frames += 1
        self.last_verdict, self.last_scenery = seen.verdict, seen.scenery
        self.memory.follow(seen.view, trusted)
        if trusted:
            self.habits.learn(seen.view.likeness, seen.estimate.peak)
            self.scenery.follow(frame, seen.estimate.box)
            if seen.estimate.verdict is not None:
                self.usual_verdict.add(seen.estimate.verdict)

    def adopt(self, frame: Frame, box: Box) -> None:
        """Take a box that is known to be right."""
        self.last_verdict, self.last_scenery = 1.0, ORDINARY_SCENERY
        self.memory.adopt(self.memory.view(frame, box))

    def _weigh(
        self, frame: Frame, box: Box, view: View, peak: float, scenery: float, situation: str
    ) -> tuple[Evidence, float]:
        last, size = self.motion.box, self.motion.box.size
        inside = box.share_inside(frame.width, frame.height)
        moves = box.distance(last) / size, math.log(box.size / size)
        given = Circumstances(peak, scenery, inside, *moves, self.motion.frames_lost)
        evidence = self.habits.evidence(view.likeness, given)
        odds = _log_odds(evidence, situation)
        if situation == REGAINING:  # A track that would be dropped again at once must not resume.
            odds = min(odds, _log_odds(evidence, HOLDING))
        return evidence, -math.inf if view.blank else odds


def _log_odds(evidence: Evidence, situation: str) -> float:
    return sum(map(operator.mul, evidence, WEIGHTS[situation])) + BIAS[SITUATIONS.index(situation)]


def logistic(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)

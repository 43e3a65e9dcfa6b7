"""How likely a box is to be on the target: a logistic model over the evidence.

`scripts/fit_judge.py` fits the weights. None is negative, so more of any evidence never counts against.
"""

from __future__ import annotations

import json
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..boxes import Box
from ..frames import Frame
from .evidence import Circumstances, Evidence, Habits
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
SCENERY_PERIOD = 6
ORDINARY_SCENERY, SUSPECT_SCENERY = 0.3, 0.36
HOPELESS = -2.0
"""Log odds under which a box is not worth looking up in the scenery."""
FAIR_PEAK = 0.7
FAIR_PRESENCE = 2.0


@dataclass
class Estimate:
    """Where a method puts the target. Subclass it to carry features from `_locate` to `_learn`."""

    box: Box
    peak: float
    """The short-term model's confidence: positive, on any scale, since it is compared with its own mean."""
    verdict: float | None = None
    """A network's confidence from 0 to 1, on the frames where one ran. See `RecoveringTracker.deference`."""
    presence: float | None = None
    """`Sighting.presence`, for a method that is built on `Follower`."""


class Deference(NamedTuple):
    """The log odds become `own_share` of the judge's own, plus `weight * (min(verdict, most) - neutral)`."""

    own_share: float
    weight: float
    neutral: float
    most: float = 1.0


class Assessment(NamedTuple):
    estimate: Estimate
    view: View
    evidence: Evidence
    situation: str
    verdict: float | None
    """The latest one."""
    presence: float
    scenery: float
    odds: float

    @property
    def suspect(self) -> bool:
        return _is_suspect(self.view, self.scenery)

    @property
    def chance(self) -> float:
        return logistic(self.odds)

    @property
    def score(self) -> float:
        """The chance of being on the target, times the overlap that such a box has."""
        return self.chance * (0.5 + 0.3 * logistic(self.odds - 3))


class Judge:
    def __init__(self, frame: Frame, motion: Motion, deference: Mapping[str, Deference]) -> None:
        self.motion, self.deference = motion, deference
        self.memory, self.scenery, self.habits = (
            Memory(frame, motion.box),
            Scenery(frame, motion.box),
            Habits(),
        )
        self.frames = self.frames_untrusted = 0
        self.last_presence = FAIR_PRESENCE
        self.last_verdict: float | None = None
        self.last_scenery = ORDINARY_SCENERY

    def assess(self, frame: Frame, estimate: Estimate, situation: str) -> Assessment:
        box, peak = estimate.box, estimate.peak
        view = self.memory.view(frame, box)
        verdict = self.last_verdict if estimate.verdict is None else estimate.verdict
        presence = self.last_presence if estimate.presence is None else estimate.presence
        scenery = self.last_scenery if situation == HOLDING else ORDINARY_SCENERY
        evidence = self._evidence(frame, view, peak, presence, scenery)
        odds = -math.inf if view.blank else self._odds(evidence, verdict, situation)
        if odds > HOPELESS and (situation != HOLDING or self.frames % SCENERY_PERIOD == 1):
            scenery = self.scenery.match(box, view.rows, self.memory.shape)
            evidence = self._evidence(frame, view, peak, presence, scenery)
            odds = self._odds(evidence, verdict, situation)
        return Assessment(estimate, view, evidence, situation, verdict, presence, scenery, odds)

    def glance(self, frame: Frame, box: Box) -> float:
        """A candidate's log odds, were the method's confidence in it fair."""
        view, peak = self.memory.view(frame, box), FAIR_PEAK * self.habits.peak.value
        evidence = self._evidence(frame, view, peak, FAIR_PRESENCE, ORDINARY_SCENERY)
        return -math.inf if view.blank else self._odds(evidence, None, ELSEWHERE)

    def accept(self, frame: Frame, seen: Assessment, trusted: bool) -> None:
        self.frames += 1
        self.last_verdict, self.last_scenery = seen.verdict, seen.scenery
        self.last_presence = seen.presence
        self.frames_untrusted = 0 if trusted or seen.situation != HOLDING else self.frames_untrusted + 1
        self.memory.follow(seen.view, trusted)
        if trusted:
            self.habits.learn(seen.view.likeness, seen.estimate.peak)
            self.scenery.follow(frame, seen.estimate.box)

    def adopt(self, frame: Frame, box: Box) -> None:
        """Take a box that is known to be right."""
        self.last_verdict, self.last_scenery = None, ORDINARY_SCENERY
        self.last_presence = FAIR_PRESENCE
        self.frames_untrusted = 0
        view = self.memory.view(frame, box)
        self.memory.adopt(view)
        # The pictures have the target down as scenery, and would reject it on the next frame.
        if _is_suspect(view, self.scenery.match(box, view.rows, self.memory.shape)):
            self.scenery = Scenery(frame, box)

    def _evidence(self, frame: Frame, view: View, peak: float, presence: float, scenery: float) -> Evidence:
        box, last, size = view.box, self.motion.box, self.motion.box.size
        inside = box.share_inside(frame.width, frame.height)
        moves = box.distance(last) / size, math.log(box.size / size)
        given = Circumstances(
            peak, presence, self.frames_untrusted, scenery, inside, *moves, self.motion.frames_lost
        )
        return self.habits.evidence(view.likeness, given)

    def _odds(self, evidence: Evidence, verdict: float | None, situation: str) -> float:
        odds = sum(map(operator.mul, evidence, WEIGHTS[situation]))
        if verdict is not None and situation in self.deference:
            own_share, weight, neutral, most = self.deference[situation]
            odds = own_share * odds + weight * (min(verdict, most) - neutral)
        # A track that would be dropped again at once must not resume.
        return min(odds, self._odds(evidence, verdict, HOLDING)) if situation == REGAINING else odds


def _is_suspect(view: View, scenery: float) -> bool:
    """Whether a view looks more like old scenery than like the target over its life."""
    return scenery > max(view.likeness.lifelong, SUSPECT_SCENERY)


def logistic(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)

"""How likely a box is to be on the target: a logistic model over the evidence.

`scripts/fit_judge.py` fits the weights. None is negative, so more of any evidence never counts against.
"""

from __future__ import annotations

import json
import math
import operator
from pathlib import Path
from typing import NamedTuple

from .memory import Likeness

WEIGHTS_FILE = Path(__file__).with_name("judge.json")
USUAL_RATE = 0.03
SITUATIONS = HOLDING, REGAINING, ELSEWHERE = "holding", "regaining", "elsewhere"
BIAS = (0, 0, 0)


class Evidence(NamedTuple):
    first: float
    mean: float
    latest: float
    best: float
    over_usual: float
    best_over_usual: float
    over_look_alikes: float
    over_scenery: float
    first_over_scenery: float
    first_colour: float
    mean_colour: float
    best_colour: float
    colour_over_usual: float
    colour_over_surroundings: float
    colour_lead_kept: float
    tone: float
    tone_over_usual: float
    peak: float
    inside: float
    nearness: float
    same_size: float
    recency: float
    lifelong: float
    lifelong_over_usual: float
    lifelong_over_look_alikes: float
    lifelong_colour: float
    lifelong_colour_lead: float
    first_colour_lead: float
    lifelong_tone: float
    not_scenery: float
    not_scenery2: float
    best_over_past: float
    lifelong_over_past: float
    first_over_past: float
    bias: float = 1.0


class Circumstances(NamedTuple):
    """What is known of a box apart from its look."""

    peak: float
    inside: float
    """The share of it that is in the frame."""
    distance: float
    """From where it was expected, in box sizes."""
    growth: float
    """The logarithm of its size over the last known one."""
    frames_lost: int
    scenery: float


WEIGHTS = {
    name: tuple(weights.get(term, 0.0) for term in Evidence._fields)
    for name, weights in json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")).items()
}


class Usual:
    """A mean that starts as a plain average, and then forgets slowly."""

    def __init__(self, value: float, count: int = 0) -> None:
        self.value, self.count = value, count

    def add(self, value: float, rate: float = USUAL_RATE) -> None:
        self.count += 1
        self.value += (value - self.value) * max(1 / self.count, rate)

    def ratio(self, value: float, most: float = 1.2) -> float:
        return min(max(value, 0.0) / max(self.value, 1e-6), most) if self.count else 1.0


class Judge:
    """Each measure is also compared with what is usual for this target."""

    def __init__(self) -> None:
        self.peak, self.verdict = Usual(1.0), Usual(1.0)
        self.mean, self.best, self.colour = Usual(0.7, 2), Usual(0.7, 2), Usual(0.9, 2)
        self.lifelong = Usual(0.7, 2)
        self.lead, self.tone = Usual(0.2), Usual(0.08, 2)
        self.scenery, self.first_scenery = Usual(0.4, 1), Usual(0.4, 1)

    def evidence(self, seen: Likeness, given: Circumstances) -> Evidence:
        lead = seen.mean_colour - seen.surroundings_colour
        return Evidence(
            seen.first,
            seen.mean,
            seen.latest,
            seen.best,
            self.mean.ratio(seen.mean),
            self.best.ratio(seen.best),
            min(max(seen.best, seen.mean) - seen.look_alike, 0.3),
            min(seen.mean - self.scenery.value, 0.4),
            min(seen.first - self.first_scenery.value, 0.4),
            seen.first_colour,
            seen.mean_colour,
            seen.best_colour,
            self.colour.ratio(seen.mean_colour, 1.0),
            lead,
            min(lead - self.lead.value, 0.0),
            -min(seen.tone_distance, 0.6),
            -min(seen.tone_distance / (self.tone.value + 0.02), 5.0),
            math.log(max(self.peak.ratio(given.peak), 0.1)),
            given.inside,
            -math.log1p(given.distance / math.sqrt(1 + given.frames_lost)),
            -min(abs(given.growth), 1.0),
            -math.log1p(min(given.frames_lost, 100)),
            seen.lifelong,
            self.lifelong.ratio(seen.lifelong, 1.0),
            min(seen.lifelong - seen.look_alike, 0.3),
            seen.lifelong_colour,
            seen.lifelong_colour - seen.surroundings_colour,
            seen.first_colour - seen.surroundings_colour,
            -min(seen.lifelong_tone_distance, 0.6),
            -max(given.scenery - 0.4, 0.0),
            -max(given.scenery - 0.65, 0.0),
            min(max(seen.best, seen.mean) - given.scenery, 0.3),
            min(seen.lifelong - given.scenery, 0.2),
            min(seen.first - given.scenery, 0.1),
        )

    def learn(self, seen: Likeness, peak: float, verdict: float | None) -> None:
        self.peak.add(peak)
        self.lifelong.add(seen.lifelong, 0.003)
        self.mean.add(seen.mean)
        self.best.add(seen.best)
        self.colour.add(seen.mean_colour)
        self.lead.add(seen.mean_colour - seen.surroundings_colour)
        self.tone.add(seen.tone_distance)
        if verdict is not None:
            self.verdict.add(verdict, 0.05)

    def note_scenery(self, seen: Likeness) -> None:
        """Take the likeness of the best match away from the target."""
        self.scenery.add(seen.mean, 0.1)
        self.first_scenery.add(seen.first, 0.1)


def log_odds(evidence: Evidence, situation: str) -> float:
    """Holding on to a track takes less than regaining one, for which a whole frame offers candidates."""
    return sum(map(operator.mul, evidence, WEIGHTS[situation])) + BIAS[SITUATIONS.index(situation)]


def logistic(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


def expected_overlap(odds: float) -> float:
    """The chance of being on the target, times the overlap that such a box has."""
    return logistic(odds) * (0.5 + 0.3 * logistic(odds - 3))

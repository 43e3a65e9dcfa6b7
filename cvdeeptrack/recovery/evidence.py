"""The measures by which a box is judged, many of them against what is usual for this target."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..filters.usual import Usual
from .memory import Likeness


class Evidence(NamedTuple):
    """More of each speaks for the target. Rivals are the best matches that surveys find elsewhere."""

    first: float
    latest: float
    over_look_alikes: float
    lifelong_over_look_alikes: float
    over_rivals: float
    unlike_scenery: float
    over_scenery: float
    first_over_scenery: float
    unlike_a_twin: float
    best_colour: float
    colour_over_usual: float
    colour_over_surroundings: float
    lifelong_colour_over_surroundings: float
    first_colour_over_surroundings: float
    tone: float
    lifelong_tone: float
    tone_over_usual: float
    peak: float
    presence: float
    steadiness: float
    inside: float
    nearness: float
    same_size: float
    recency: float
    bias: float = 1.0


class Circumstances(NamedTuple):
    """What is known of a box apart from its likeness to the target."""

    peak: float
    presence: float
    """The log odds from the edge network, which compares with the first frame."""
    frames_untrusted: int
    scenery: float
    """Its best match in older pictures of the scene."""
    inside: float
    """The share of it that is in the frame."""
    distance: float
    """From the last box, in box sizes."""
    growth: float
    """The logarithm of its size over the last box's."""
    frames_lost: int


class Habits:
    def __init__(self) -> None:
        self.peak, self.colour, self.tone = Usual(), Usual(0.9, 2), Usual(0.08, 2)
        self.rival = Usual(0.4, 1, 0.1)

    def evidence(self, seen: Likeness, given: Circumstances) -> Evidence:
        """The caps keep one ample measure from making up for all the others."""
        best = max(seen.best, seen.mean)
        return Evidence(
            seen.first,
            seen.latest,
            min(best - seen.look_alike, 0.3),
            min(seen.lifelong - seen.look_alike, 0.3),
            min(seen.mean - self.rival.value, 0.4),
            min(0.4 - given.scenery, 0.0),
            min(best - given.scenery, 0.3),
            min(seen.first - given.scenery + 0.45, 0.0),
            min(0.6 - max(given.scenery, seen.look_alike), 0.0),
            seen.best_colour,
            self.colour.ratio(seen.mean_colour, 1.0),
            seen.mean_colour - seen.surroundings_colour,
            seen.lifelong_colour - seen.surroundings_colour,
            seen.first_colour - seen.surroundings_colour,
            -min(seen.tone_distance, 0.6),
            -min(seen.lifelong_tone_distance, 0.6),
            -min(seen.tone_distance / (self.tone.value + 0.02), 5.0),
            math.log(max(self.peak.ratio(given.peak), 0.1)),
            min(max(given.presence, -5.0), 5.0) / 5,
            -math.log1p(min(given.frames_untrusted, 200) / 10),
            given.inside,
            -math.log1p(given.distance / math.sqrt(1 + given.frames_lost)),
            -min(abs(given.growth), 1.0),
            -math.log1p(min(given.frames_lost, 100)),
        )

    def learn(self, seen: Likeness, peak: float) -> None:
        self.peak.add(peak)
        self.colour.add(seen.mean_colour)
        self.tone.add(seen.tone_distance)

    def note_rival(self, seen: Likeness) -> None:
        self.rival.add(seen.mean)

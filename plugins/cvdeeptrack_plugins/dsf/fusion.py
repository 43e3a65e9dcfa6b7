"""Combining the locator's heat, which is coarse but robust, with the correlation filter's sharp response."""

from __future__ import annotations

import math

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.follower import Follower, Sighting
from cvdeeptrack.frames import Frame

from .locator import HeatMap

COARSE = 0.5
FINE = 0.25
FAR = 0.4
PRIOR = 4.0
NORM = 1.5
FLOOR = 0.25
GATE = 0.8


def fuse(follower: Follower, frame: Frame, around: Box, sighting: Sighting, seen: HeatMap) -> tuple[Sighting, float]:
    """The best sighting, moved to where both agree, and the filter's own response there."""
    deep = seen.peak(around, PRIOR)
    looks = [sighting]
    if _distance(deep, sighting.box) > FAR * around.size:
        looks.append(follower.look(frame, deep))  # The filter sees poorly away from its window's centre.
    scored = []
    gain = NORM * max(sighting.peak, 0.1) / max(seen.at(deep), FLOOR) if NORM else 1.0
    for look in looks:
        count = len(look.response)
        heat = seen.over(look.point(0, 0), (look.window.w / count, look.window.h / count), count)
        heat *= gain
        coarse = look.response * (1 - COARSE) + heat * COARSE
        look.move_to_peak(coarse)
        best = look.peak
        # The heat chooses among the response's peaks, but would blur the chosen one's place.
        look.move_to_peak(look.response * (1 - FINE) + heat * FINE - (GATE * best - coarse).clip(0) * 5)
        own = (look.peak - FINE * gain * seen.at(look.box)) / (1 - FINE)
        scored.append((best * math.exp(-PRIOR * (_distance(look.box, around) / seen.window.size) ** 2), look, own))
    return max(scored, key=lambda entry: entry[0])[1:]


def _distance(first: Box, second: Box) -> float:
    return math.hypot(first.cx - second.cx, first.cy - second.cy)

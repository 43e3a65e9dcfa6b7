"""Combining the locator's heat, which is coarse but robust, with the correlation filter's sharp response."""

from __future__ import annotations

import math

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.follower import Follower, Sighting
from cvdeeptrack.frames import Frame

from .locator import NEARNESS, HeatMap

# The heat's share in choosing a peak, and in placing it.
COARSE, FINE = 0.5, 0.3
FAR = 0.4
"""In box sizes. The filter sees poorly away from its window's centre, so it looks again at such a peak."""
# The heat's height falls as the filter's peak rises: a sure filter tells two people apart better.
PEAKS, HEATS = (0.22, 0.36), (0.45, 0.2)
LEAST_HEAT = 0.25
PLAUSIBLE = 0.55
"""With this share of the highest heat the filter's peak stands, and the hotter spot is a neighbour."""
GATE, GATE_STEEPNESS = 0.8, 5.0


def fuse(
    follower: Follower, frame: Frame, around: Box, sighting: Sighting, seen: HeatMap, hottest: Box
) -> tuple[Sighting, float]:
    """The best sighting, moved to where both agree, and the filter's own response there."""
    apart = hottest.distance(sighting.box)
    if apart > min(around.w, around.h) / 2 and seen.at(sighting.box) > PLAUSIBLE * seen.at(hottest):
        return sighting, sighting.peak
    looks = [sighting]
    if apart > FAR * around.size:
        looks.append(follower.look(frame, hottest))
    gain = float(np.interp(sighting.peak, PEAKS, HEATS)) / max(seen.at(hottest), LEAST_HEAT)
    scored = []
    for look in looks:
        count = len(look.response)
        heat = seen.over(look.point(0, 0), (look.window.w / count, look.window.h / count), count) * gain
        coarse = look.response * (1 - COARSE) + heat * COARSE
        look.move_to_peak(coarse)
        best = look.peak
        # The heat chooses among the response's peaks, but would blur the chosen one's place.
        outside = (GATE * best - coarse).clip(0) * GATE_STEEPNESS
        look.move_to_peak(look.response * (1 - FINE) + heat * FINE - outside)
        own = (look.peak - FINE * gain * seen.at(look.box)) / (1 - FINE)
        nearness = math.exp(-NEARNESS * (look.box.distance(around) / seen.window.size) ** 2)
        scored.append((best * nearness, look, own))
    return max(scored, key=lambda entry: entry[0])[1:]

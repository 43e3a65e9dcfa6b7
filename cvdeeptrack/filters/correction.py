"""A correction: a move that rides on the correlation filter's own box.

Fed back whole, it would teach the filter the errors of whatever measured it, and both would drift.
"""

from __future__ import annotations

from typing import NamedTuple

from ..boxes import Box
from .moves import Move, move_between, moved

SURE_PEAK, MOST_LEAK = 0.38, 1.5
LARGEST, HANDOVER = 0.15, 0.2
LOOSE_MATCH, CLOSE_MATCH = 0.65, 0.9


class Steering(NamedTuple):
    """For each part of a move: the share of a measurement that is added, and of the correction that fades."""

    gain: tuple[float, float, float, float]
    leak: tuple[float, float, float, float]

    def revised(self, correction: Move, measured: Move, usual_peak: float) -> Move:
        """The surer the filter is, the sooner the correction fades."""
        sureness = min((usual_peak / SURE_PEAK) ** 2, MOST_LEAK)
        parts = zip(correction, measured, *self, strict=True)
        return [old + new * gain - old * leak * sureness for old, new, gain, leak in parts]


def handed_over(filter_box: Box, correction: Move, first_match: float) -> tuple[Box, Move]:
    """The same corrected box, with part of a large correction moved into the filter's box.

    While the target looks as it did at first, the correction is exact, and a small one counts too.
    """
    kept = LARGEST * min(max((CLOSE_MATCH - first_match) / (CLOSE_MATCH - LOOSE_MATCH), 0.0), 1.0)
    if max(map(abs, correction)) <= kept:
        return filter_box, correction
    box = moved(filter_box, [(part - min(max(part, -kept), kept)) * HANDOVER for part in correction])
    return box, move_between(box, moved(filter_box, correction))

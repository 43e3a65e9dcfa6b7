"""The scale estimator's correction, a move that rides on the correlation filter's own box.

Fed back whole, it would teach the filter the estimator's errors, and both would drift.
"""

from __future__ import annotations

import numpy as np

from cvdeeptrack.boxes import Box

from .moves import move_between, moved

GAIN = (0.45, 0.45, 0.5, 0.5)
LEAK = (0.35, 0.35, 0.2, 0.22)
SURE_PEAK, MOST_LEAK = 0.33, 1.9
LARGEST, HANDOVER = 0.2, 0.3


def revised(correction: np.ndarray, measured: np.ndarray, usual_peak: float) -> np.ndarray:
    """Add part of a measured move. The surer the filter is, the sooner the correction fades."""
    return correction + measured * GAIN - correction * LEAK * min((usual_peak / SURE_PEAK) ** 2, MOST_LEAK)


def handed_over(filter_box: Box, correction: np.ndarray) -> tuple[Box, np.ndarray]:
    """The same corrected box, with part of a large correction moved into the filter's box."""
    box = moved(filter_box, (correction - correction.clip(-LARGEST, LARGEST)) * HANDOVER)
    return box, move_between(box, moved(filter_box, correction))

"""Deciding which detection belongs to which target."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..boxes import Box, iou_matrix


def match(tracked: Sequence[Box], detected: Sequence[Box], min_iou: float) -> dict[int, int]:
    """Indices of `tracked` to indices of `detected`."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only `sync` needs it.

    overlap = iou_matrix(tracked, detected)
    gain = np.where(overlap >= min_iou, overlap, 0.0)
    pairs = zip(*linear_sum_assignment(gain, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if gain[row, column] > 0}

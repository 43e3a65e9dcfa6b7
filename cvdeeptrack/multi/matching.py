"""Deciding which detection belongs to which target.

Overlap with the tracker's box is not enough: where targets cross, a tracker often leaves with the wrong one.
So each target also has a record that only detections write, and a tracker's drift cannot spoil.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..boxes import Box, iou_matrix
from ..features.patches import crop
from ..frames import Frame
from ..tracker import Result

# Weights of the cues, as log odds that a pair is one object. Fitted by logistic regression, then rounded.
PRIOR, OVERLAP, DISTANCE, COLOUR, HEIGHT, WIDTH, MISSED = 12.0, 5.0, 5.0, 7.0, 14.0, 5.0, 4.0
COLOUR_RATE = 0.3
CROWDED_IOU = 0.15
_BANDS, _BINS = 3, 8**3
_BAND_OFFSETS = np.repeat(np.arange(_BANDS) * _BINS, 8)[:, None]


def colours(frame: Frame, box: Box) -> np.ndarray:
    """A unit vector: the roots of the colour histograms of the top, middle and bottom of the box's core."""
    levels = crop(frame, box.scaled(0.6, 1.0), 10, len(_BAND_OFFSETS)) >> 5
    bins = levels @ np.array([64, 8, 1]) + _BAND_OFFSETS
    return np.sqrt(np.bincount(bins.ravel(), minlength=_BANDS * _BINS) / bins.size, dtype=np.float32)


def _crowded(boxes: np.ndarray | Sequence[Box]) -> np.ndarray:
    """Whether each box overlaps another."""
    return (iou_matrix(boxes, boxes) > CROWDED_IOU).sum(axis=1) > 1


class Detection(NamedTuple):
    box: Box
    time: int
    colours: np.ndarray
    crowded: bool
    """It overlaps another, so its colours may be the other's."""


def describe(frame: Frame, boxes: Sequence[Box], time: int) -> list[Detection]:
    crowded = _crowded(boxes) if len(boxes) > 1 else [False] * len(boxes)
    return [Detection(box, time, colours(frame, box), flag) for box, flag in zip(boxes, crowded, strict=True)]


class Record:
    """What detections have shown of one object, up to the one at frame `time`."""

    def __init__(self, first: Detection) -> None:
        self.box, self.time, self.colours, _ = first
        self.velocity: np.ndarray | None = None
        self.interval = 0
        self.missed = False

    def is_fresh(self, time: int) -> bool:
        """Whether its velocity is known, and recent enough to go by."""
        return not self.missed and 0 < time - self.time <= 2 * self.interval

    def predicted(self, time: int) -> Box:
        if self.velocity is None:
            return self.box
        across, down = (self.velocity * (time - self.time)).tolist()
        return self.box.centred(self.box.cx + across, self.box.cy + down)

    def likeness(self, frame: Frame, box: Box) -> float:
        """From 0 to 1: how well the colours in `box` agree with the object's."""
        return min(float(self.colours @ colours(frame, box)), 1.0)

    def extend(self, new: Detection) -> None:
        self.interval = new.time - self.time
        step = np.array([new.box.cx - self.box.cx, new.box.cy - self.box.cy]) / self.interval
        known = step if self.velocity is None else self.velocity
        # The shorter the interval, the more of the step is the detector's jitter.
        self.velocity = known + (step - known) * self.interval / (self.interval + 1)
        if not new.crowded:
            blend = self.colours + COLOUR_RATE * (new.colours - self.colours)
            self.colours = blend / np.linalg.norm(blend)
        self.box, self.time, self.missed = new.box, new.time, False


def match(
    frame: Frame,
    records: Sequence[Record],
    results: Sequence[Result],
    detections: Sequence[Detection],
    min_iou: float,
) -> dict[int, int]:
    """Pair targets, given by their records and their trackers' results, with detections, by index."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only `sync` needs it.

    if not records or not detections:
        return {}
    tracked = np.array([result.box for result in results])
    overlap = iou_matrix(tracked, [detection.box for detection in detections])
    overlapping = (overlap >= min_iou) & (overlap > 0)
    known = np.array([record.colours for record in records])
    likeness = known @ np.array([detection.colours for detection in detections]).T
    odds = PRIOR + OVERLAP * overlap - COLOUR * (1 - likeness) - _surprise(records, detections)

    # A tracker that is alone and sure of a box that no detection confirms keeps its target,
    # unless a detection looks more like that target.
    for row in np.flatnonzero(~overlapping.any(axis=1) & ~_crowded(tracked)).tolist():
        if results[row].found:
            odds[row] *= likeness[row] > records[row].likeness(frame, results[row].box)

    gain = np.maximum(odds, overlap * overlapping)
    pairs = zip(*linear_sum_assignment(gain, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if gain[row, column] > 0}


def _surprise(records: Sequence[Record], detections: Sequence[Detection]) -> np.ndarray:
    """The log odds against each pair, from where and how large each object should be by now."""
    now = detections[0].time
    x, y, w, h = np.array([record.predicted(now) for record in records]).T[..., None]
    new_x, new_y, new_w, new_h = np.array([detection.box for detection in detections]).T
    distance = np.hypot(x + w / 2 - new_x - new_w / 2, y + h / 2 - new_y - new_h / 2) / np.sqrt(w * h)
    # A prediction's error grows with its age, and is twice as large before any velocity is known.
    spread = np.array(
        [[(now - record.time + 5) / (5 if record.velocity is None else 10)] for record in records]
    )
    return (
        DISTANCE * distance / spread
        + HEIGHT * np.abs(np.log(new_h / h))
        + WIDTH * np.abs(np.log(new_w / w))
        + MISSED * np.array([[record.missed] for record in records])
    )

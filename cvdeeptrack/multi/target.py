"""One member of a MultiTracker: one of our trackers, or anything with OpenCV's `init` and `update`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..boxes import NO_BOX, Box
from ..errors import InputError
from ..tracker import Result, Tracker
from .matching import Detection, Record


class Target:
    row: Sequence[float]
    result: Result

    def __init__(self, tracker: Any, image: np.ndarray, first: Detection) -> None:
        self.tracker = _started(tracker, image, first.box)
        self.record = Record(first)
        self.parked = False
        self.report(image, first.box)

    def park(self) -> None:
        """Count as lost, at no cost, until the next `correct`."""
        self.parked = True
        self.update(None)

    def update(self, image: np.ndarray | None) -> None:
        # Set first, so that a tracker that raises counts as lost.
        self.row, self.result = NO_BOX, Result(False, 0.0, self.result.box)
        if self.parked:
            return
        if isinstance(self.tracker, Tracker):
            _, self.row = self.tracker.update(image)
            self.result = self.tracker.result
        elif image is not None:
            found, box = self.tracker.update(image)
            if found:
                self.row, self.result = box, Result(True, _score(self.tracker), Box(*map(float, box)))

    def correct(self, image: np.ndarray, detection: Detection) -> None:
        box = detection.box
        self.record.extend(detection)
        if isinstance(self.tracker, Tracker):
            self.tracker.correct(image, box)
        else:
            self.tracker = _started(_restartable(self.tracker), image, box)
        self.parked = False
        self.report(image, box)

    def report(self, image: np.ndarray, box: Box, score: float = 1.0) -> None:
        """Give `box` as this frame's outcome, whatever the tracker says."""
        self.row = box.pixels(image.shape[1], image.shape[0])
        self.result = Result(False, 0.0, box) if self.row == NO_BOX else Result(True, score, box)


def _started(tracker: Any, image: np.ndarray, box: Box) -> Any:
    if isinstance(tracker, type) or not (hasattr(tracker, "init") and hasattr(tracker, "update")):
        raise InputError(f"Not a tracker: got {tracker!r}; pass one such as cvdeeptrack.TrackerDCF_create().")
    # OpenCV's current trackers take whole pixels only. Its legacy ones refuse by returning False.
    takes_fractions = isinstance(tracker, Tracker) or type(tracker).__module__ == "cv2.legacy"
    start = box if takes_fractions else box.pixels(image.shape[1], image.shape[0])
    if tracker.init(image, start) is False:
        raise InputError(f"{type(tracker).__name__} refused to start on {tuple(box)}; was it used before?")
    return tracker


def _restartable(tracker: Any) -> Any:
    """A second `init` corrupts OpenCV's KCF and is ignored by its legacy trackers: they are built anew."""
    kind = type(tracker)
    starts_once = kind.__module__ == "cv2.legacy" or (kind.__module__, kind.__name__) == ("cv2", "TrackerKCF")
    return kind.create() if starts_once else tracker


def _score(tracker: Any) -> float:
    """OpenCV's trackers without a score lack the method or return -1."""
    score = tracker.getTrackingScore() if hasattr(tracker, "getTrackingScore") else -1.0
    return min(float(score), 1.0) if score >= 0 else 1.0

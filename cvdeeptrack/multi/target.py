"""One member of a MultiTracker: one of our trackers, or anything with OpenCV's `init` and `update`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..boxes import NO_BOX, Box
from ..errors import InputError
from ..tracker import Result, Tracker


class Target:
    def __init__(self, tracker: Any, image: np.ndarray, box: Box) -> None:
        self.tracker = _started(tracker, image, box)
        self._settle(image, box)

    def update(self, image: np.ndarray | None) -> None:
        # Set first, so that a tracker that raises counts as lost.
        self.row, self.result = NO_BOX, Result(False, 0.0, self.result.box)
        if isinstance(self.tracker, Tracker):
            _, self.row = self.tracker.update(image)
            self.result = self.tracker.result
        elif image is not None:
            found, box = self.tracker.update(image)
            if found:
                self.row, self.result = box, Result(True, _score(self.tracker), Box(*map(float, box)))

    def correct(self, image: np.ndarray, box: Box) -> None:
        if isinstance(self.tracker, Tracker):
            self.tracker.correct(image, box)
        else:
            self.tracker = _started(_restartable(self.tracker), image, box)
        self._settle(image, box)

    def _settle(self, image: np.ndarray, box: Box) -> None:
        self.row: Sequence[float] = box.pixels(image.shape[1], image.shape[0])
        self.result = Result(True, 1.0, box)


def _started(tracker: Any, image: np.ndarray, box: Box) -> Any:
    if isinstance(tracker, type) or not (hasattr(tracker, "init") and hasattr(tracker, "update")):
        raise InputError(f"Not a tracker: got {tracker!r}; pass one such as cvdeeptrack.TrackerDCF_create().")
    # OpenCV's current trackers take whole pixels only. Its legacy ones refuse by returning False.
    takes_fractions = isinstance(tracker, Tracker) or type(tracker).__module__ == "cv2.legacy"
    start = box if takes_fractions else box.pixels(image.shape[1], image.shape[0])
    if tracker.init(image, start) is False:
        raise InputError(
            f"{type(tracker).__name__} refused to start on {tuple(box)}. OpenCV's legacy trackers start only once."
        )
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

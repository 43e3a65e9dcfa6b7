"""A tracker that knows when it has lost the target, built on any short-term method."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..boxes import Box
from ..features.patches import crop
from ..frames import Frame
from ..params import Params, setting
from ..tracker import Result, Tracker


class RecoveryParams(Params):
    recovery: bool = setting(True, "Report a lost target and search for it. Off: only blank views are lost.")
    lost_threshold: float = setting(0.25, "The score under which the target counts as lost.", 0.0, 1.0)


@dataclass
class Estimate:
    """Where a method puts the target. Subclass it to carry features from `_locate` to `_learn`.

    Both confidences are positive, on any scale: each is compared with its own running mean.
    """

    box: Box
    peak: float
    """The short-term model's confidence."""
    verdict: float | None = None
    """A network's confidence that this is the target, on the frames where one ran."""


class RecoveringTracker(Tracker):
    """A plugin implements `_build`, `_locate` and `_learn`; this class decides when to call which."""

    Params = RecoveryParams

    @abstractmethod
    def _build(self, frame: Frame, box: Box) -> None:
        """Learn the target from the first frame, assigning all state afresh."""

    @abstractmethod
    def _locate(self, frame: Frame, around: Box, doubtful: bool) -> Estimate:
        """The best box near `around`, learning nothing. It may be called more than once on a frame.

        `doubtful` is True while the target is lost or nearly so: use the best judge there is.
        """

    @abstractmethod
    def _learn(self, frame: Frame, estimate: Any) -> None:
        """Accept an estimate that `_locate` returned for this frame."""

    def _adopt(self, frame: Frame, box: Box) -> None:
        """Accept a detector's box. The next `_locate` is around it whatever this does."""

    def _start(self, frame: Frame, box: Box) -> None:
        self._box = box
        self._build(frame, box)

    def _track(self, frame: Frame) -> Result:
        if np.ptp(crop(frame, self._box.scaled(2), 16, 16), axis=(0, 1)).max() < 2:
            return Result(False, 0.0, self._box)
        estimate = self._locate(frame, self._box, False)
        box = estimate.box
        self._box = box.centred(min(max(box.cx, 0), frame.width), min(max(box.cy, 0), frame.height))
        self._learn(frame, estimate)
        return Result(True, 1.0, self._box)

    def _correct(self, frame: Frame, box: Box) -> None:
        self._box = box
        self._adopt(frame, box)

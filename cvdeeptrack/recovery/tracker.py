"""A tracker that knows when it has lost the target, built on any short-term method."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from ..boxes import Box
from ..frames import Frame
from ..params import Params, setting
from ..tracker import Result, Tracker
from .judge import ELSEWHERE, HOLDING, REGAINING, Assessment, Deference, Estimate, Judge
from .lookout import Lookout
from .motion import Motion

# Chances of being on the target. Under ALARM the method is told to do its best, and under DOUBT the search
# runs. Only over TRUST does the memory learn: any lower, and it comes to vouch for scenery.
ALARM, DOUBT, TRUST = 0.8, 0.85, 0.87
JUMP, LEAD = 0.6, 0.07
"""A candidate elsewhere needs this chance, and this much more than the track has."""
PROMISING = 0.15
"""A rejected candidate with this chance gets a second look on the next frame."""
SHADOW = 0.2
"""While lost, the best guess moves along with a box of this chance."""
PROBATION = 3
"""Frames after a recovery that are judged as strictly as the recovery was."""


class RecoveryParams(Params):
    recovery: bool = setting(True, "Report a lost target and search for it. Off: only blank views are lost.")
    lost_threshold: float = setting(0.25, "The score under which the target counts as lost.", 0.0, 1.0)


class RecoveringTracker(Tracker):
    """A plugin implements `_build`, `_locate` and `_learn`; this class decides when to call which."""

    Params = RecoveryParams
    deference: ClassVar[Mapping[str, Deference]] = {}
    """How a verdict counts in each of the judge's situations. Where none is given it does not."""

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
        self._motion = Motion(box)
        self._judge = Judge(frame, self._motion, self.deference)
        self._lookout = Lookout(self._judge)
        self._doubtful, self._probation = False, 0
        self._build(frame, box)

    def _track(self, frame: Frame) -> Result:
        recovery, motion, judge = self.params.recovery, self._motion, self._judge
        if judge.memory.blank:  # Some cameras start with black frames; the first picture is then the start.
            if judge.memory.view(frame, motion.box).blank:
                return Result(False, 0.0, motion.box)
            self._start(frame, motion.box)
            return self._track(frame)
        estimate = self._locate(frame, motion.expected(frame, moving=recovery), self._doubtful)
        resuming = recovery and (motion.frames_lost or self._probation)
        best = home = judge.assess(frame, estimate, REGAINING if resuming else HOLDING)
        if recovery and (home.chance < DOUBT or home.suspect):
            best = self._search(frame, home)
        else:
            self._lookout.rest()
        self._doubtful = recovery and best.chance < ALARM
        if not best.view.blank and (best.score >= self.params.lost_threshold or not recovery):
            self._accept(frame, best, jumped=best is not home)
            return Result(True, best.score, best.estimate.box)
        judge.memory.interrupt()
        motion.lose(frame, estimate.box if home.chance > SHADOW else None)
        return Result(False, best.score, motion.box)

    def _correct(self, frame: Frame, box: Box) -> None:
        if self._judge.memory.blank:
            self._start(frame, box)
            return
        self._motion.move_to(box)
        self._judge.adopt(frame, box)
        self._lookout.rest()
        self._doubtful, self._probation = False, 0
        self._adopt(frame, box)

    def _search(self, frame: Frame, home: Assessment) -> Assessment:
        """`home`, or a clearly better candidate."""
        box = home.estimate.box
        match = self._lookout.search(frame, box)
        if match is None:
            return home
        estimate = self._locate(frame, match, True)
        if estimate.box.distance(box) < box.size / 4 and 0.8 < estimate.box.size / box.size < 1.25:
            return home
        rival = self._judge.assess(frame, estimate, ELSEWHERE)
        if rival.chance > max(JUMP, home.chance + LEAD):
            return rival
        if rival.chance > PROMISING:
            self._lookout.lead = estimate.box
        return home

    def _accept(self, frame: Frame, best: Assessment, jumped: bool) -> None:
        resumed = jumped or self._motion.frames_lost
        self._probation = PROBATION if resumed else max(self._probation - 1, 0)
        (self._motion.move_to if jumped else self._motion.advance)(best.estimate.box)
        trusted = best.chance > TRUST and not (self._probation or best.suspect)
        self._judge.accept(frame, best, trusted)
        if trusted:
            self._lookout.survey(frame, best)
        self._learn(frame, best.estimate)

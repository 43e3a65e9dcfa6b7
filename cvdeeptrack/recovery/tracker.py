"""A tracker that knows when it has lost the target, built on any short-term method."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ..boxes import Box
from ..frames import Frame
from ..params import Params, setting
from ..tracker import Result, Tracker
from .judge import ELSEWHERE, HOLDING, REGAINING, Circumstances, Evidence, Judge, expected_overlap, log_odds, logistic
from .lookout import Lookout
from .memory import Memory, View
from .motion import Motion
from .scenery import Scenery

# Chances of being on the target: under DOUBT the search runs, and over TRUST the memory learns.
DOUBT, TRUST = 0.88, 0.8
JUMP, LEAD = 0.6, 0.15
"""A candidate elsewhere needs this chance, and this much more than the track has."""
PROMISING = 0.15
"""A rejected candidate with this chance gets a second look on the next frame."""
SHADOW = 0.2
"""While lost, the best guess moves along with a box of this chance."""
PROBATION = 4
"""Frames after a recovery that are judged as strictly as the recovery was."""
WORTH_A_LOOK = -4.0
NEUTRAL_VERDICT = 0.7
VERDICT = 2.0
TILES = 2
SCENERY_PERIOD = 6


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


class Assessment(NamedTuple):
    estimate: Estimate
    view: View
    evidence: Evidence
    situation: str
    odds: float
    verdict: float
    """The latest one, over the usual."""
    scenery: float

    @property
    def chance(self) -> float:
        return logistic(self.odds)


class RecoveringTracker(Tracker):
    """A plugin implements `_build`, `_locate` and `_learn`; this class decides when to call which."""

    Params = RecoveryParams
    search_tiles: ClassVar[int] = 2
    """Tiles scanned on each frame of doubt."""
    verdict_weight: ClassVar[float] = 2.0
    """Log odds for each unit of the verdict over its usual value."""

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
        self._memory, self._judge, self._motion = Memory(frame, box), Judge(), Motion(box)
        self._lookout = Lookout(self._memory, self._judge, self._motion)
        self._scenery = Scenery(frame, box)
        self._settle()
        self._build(frame, box)

    def _settle(self) -> None:
        self._frames = self._frames_lost = self._probation = 0
        self._scenery_match = 0.3
        self._doubtful, self._verdict = False, 1.0
        self._lead: Box | None = None
        self._lookout.rest()

    def _track(self, frame: Frame) -> Result:
        if self._memory.blank:  # Some cameras start with black frames.
            self._start(frame, self._motion.box)
            return Result(not self._memory.blank, 0.0 if self._memory.blank else 0.5, self._motion.box)
        recovery, motion = self.params.recovery, self._motion
        around = motion.expected(frame, moving=recovery)
        situation = REGAINING if self._frames_lost or self._probation else HOLDING
        best = home = self._assess(frame, self._locate(frame, around, self._doubtful), situation)
        if recovery and home.chance < DOUBT:
            best = self._search(frame, home)
        else:
            self._lookout.rest()
        score = expected_overlap(best.odds)
        self._doubtful = recovery and best.chance < TRUST
        if not best.view.blank and (score >= self.params.lost_threshold or not recovery):
            self._accept(frame, best, jumped=best is not home)
            return Result(True, score, best.estimate.box)
        self._frames_lost += recovery
        self._memory.waiting = None
        if home.chance > SHADOW:
            motion.advance(motion.box.centred(home.estimate.box.cx, home.estimate.box.cy))
        else:
            motion.coast(frame)
        return Result(False, score, motion.box)

    def _correct(self, frame: Frame, box: Box) -> None:
        if self._memory.blank:
            self._start(frame, box)
            return
        view = self._memory.view(frame, box)
        self._memory.follow(view, trusted=not view.blank)
        self._motion.move_to(box)
        self._settle()
        self._adopt(frame, box)

    def _evidence(self, frame: Frame, box: Box, view: View, peak: float, scenery: float) -> Evidence:
        last = self._motion.box
        inside, growth = box.share_inside(frame.width, frame.height), math.log(box.size / last.size)
        given = Circumstances(peak, inside, box.distance(last) / last.size, growth, self._frames_lost, scenery)
        return self._judge.evidence(view.likeness, given)

    def _assess(self, frame: Frame, estimate: Estimate, situation: str) -> Assessment:
        view = self._memory.view(frame, estimate.box)
        scenery = self._scenery_match
        if situation != HOLDING or self._frames % SCENERY_PERIOD == 0:
            scenery = self._scenery.match(estimate.box, view.rows, self._memory.shape)
        evidence = self._evidence(frame, estimate.box, view, estimate.peak, scenery)
        verdict = self._verdict if estimate.verdict is None else self._judge.verdict.ratio(estimate.verdict)
        odds = log_odds(evidence, situation)
        if self._judge.verdict.count:
            odds += VERDICT * (verdict - NEUTRAL_VERDICT)
        return Assessment(estimate, view, evidence, situation, -math.inf if view.blank else odds, verdict, scenery)

    def _search(self, frame: Frame, home: Assessment) -> Assessment:
        """`home`, or a clearly better candidate. Only the likeliest match is worth the method's time."""
        matches = self._lookout.search(frame, home.estimate.box, TILES)
        lead, self._lead = self._lead, None
        odds, box = max((self._glance(frame, box), box) for box in ([*matches, lead] if lead else matches))
        if odds < WORTH_A_LOOK:
            return home
        rival = self._assess(frame, self._locate(frame, box, True), ELSEWHERE)
        if not self._frames_lost and rival.estimate.box.distance(home.estimate.box) < home.estimate.box.size / 4:
            return home
        if rival.chance > max(JUMP, home.chance + LEAD):
            return rival
        if rival.chance > PROMISING:
            self._lead = rival.estimate.box
        return home

    def _glance(self, frame: Frame, box: Box) -> float:
        """A candidate's log odds, were the method's confidence in it fair."""
        view = self._memory.view(frame, box)
        return log_odds(self._evidence(frame, box, view, 0.7 * self._judge.peak.value, 0.3), ELSEWHERE)

    def _accept(self, frame: Frame, best: Assessment, jumped: bool) -> None:
        estimate = best.estimate
        if jumped or self._frames_lost:
            self._probation = PROBATION
        elif self._probation:
            self._probation -= 1
        if jumped:
            self._motion.move_to(estimate.box)
        else:
            self._motion.advance(estimate.box)
        self._frames += 1
        self._frames_lost, self._verdict, self._scenery_match = 0, best.verdict, best.scenery
        trusted = best.chance > TRUST and not self._probation
        self._memory.follow(best.view, trusted)
        if trusted:
            self._judge.learn(best.view.likeness, estimate.peak, estimate.verdict)
            if self.params.recovery:
                self._scenery.follow(frame, estimate.box)
                self._lookout.survey(frame, estimate.box, best.view)
        self._learn(frame, estimate)

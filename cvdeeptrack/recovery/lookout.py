"""Looking beyond the tracker's window: for the target in doubt, and for look-alikes when sure."""

from __future__ import annotations

from ..boxes import Box
from ..frames import Frame
from .judge import Assessment, Judge
from .search import scan, tile_centre

SIZES = (1.0, 1.0, 0.72, 1.0, 1.4, 1.0, 1.0, 0.72, 1.0, 1.4, 0.5, 1.0, 2.0)
"""Of a view's own box, in turn."""
TILES = 2
NEAR_FRAMES = 6
WORTH_A_LOOK = -3.5
"""The log odds that a match needs before the method spends time on it."""
SURVEY_PERIOD = 12
FIRST_SURVEYS = 3
SURVEY_REACH = 6.0
SURROUNDINGS_RATE = 0.3


class Lookout:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.trusted_frames = 0
        self.rest()

    def rest(self) -> None:
        self.frames_in_doubt = self.turn = 0
        self.lead: Box | None = None
        """A candidate to look at again."""

    def search(self, frame: Frame, avoid: Box) -> Box | None:
        """The likeliest match in a few tiles, which lie further out the longer the doubt lasts."""
        motion, memory = self.judge.motion, self.judge.memory
        matches, self.lead = [self.lead] if self.lead else [], None
        for _ in range(TILES):
            # A third of the tiles stay near: most targets come back about where they went.
            frames = self.frames_in_doubt if self.turn % 3 else min(self.frames_in_doubt, NEAR_FRAMES)
            template, box = memory.template(self.turn)
            sized = box.scaled(SIZES[self.turn % len(SIZES)]).centred(motion.box.cx, motion.box.cy)
            near = tile_centre(frame, sized, motion.reach(frames), self.turn)
            matches.append(scan(frame, near, template, memory.shape, avoid)[1])
            self.turn += 1
        self.frames_in_doubt += 1
        odds, box = max((self.judge.glance(frame, box), box) for box in matches)
        return box if odds > WORTH_A_LOOK else None

    def survey(self, frame: Frame, trusted: Assessment) -> None:
        """Now and then, remember what else in the frame resembles the target."""
        self.trusted_frames += 1
        if self.trusted_frames > FIRST_SURVEYS and self.trusted_frames % SURVEY_PERIOD:
            return
        memory, target = self.judge.memory, trusted.estimate.box
        turn = min(self.trusted_frames, FIRST_SURVEYS) - 1 + self.trusted_frames // SURVEY_PERIOD
        near = tile_centre(frame, target, SURVEY_REACH * target.size * (1 + turn % 2), turn)
        _, box = scan(frame, near, memory.template(0)[0], memory.shape, target)
        other = memory.view(frame, box)
        # Something more like the first view than the track is may be the real target.
        if (
            box.distance(target) > target.size / 2
            and other.likeness.first < trusted.view.likeness.first + 0.1
        ):
            memory.note_look_alike(other)
            self.judge.habits.note_rival(other.likeness)
        memory.note_surroundings(frame, target, SURROUNDINGS_RATE)

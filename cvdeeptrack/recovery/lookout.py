"""Looking beyond the tracker's window: for the target in doubt, and for look-alikes when sure."""

from __future__ import annotations

from ..boxes import Box
from ..frames import Frame
from .judge import Judge
from .memory import Memory, View
from .motion import Motion
from .search import scan, tile_centre

SIZES = (1.0, 1.0, 0.7, 1.0, 1.4, 0.0, 1.0, 0.5, 1.0, 2.0, 0.0)
"""Of the last box, in turn; 0 stands for the first box's size."""
SURVEY_PERIOD = 12
FIRST_SURVEYS = 3
SURVEY_REACH = 6.0
SURROUNDINGS_RATE = 0.3


class Lookout:
    def __init__(self, memory: Memory, judge: Judge, motion: Motion) -> None:
        self.memory, self.judge, self.motion = memory, judge, motion
        self.frames_in_doubt = self.turn = self.trusted_frames = 0

    def search(self, frame: Frame, avoid: Box, tiles: int) -> list[Box]:
        """The best match in each of a few tiles, which lie further out the longer the doubt lasts."""
        motion, memory = self.motion, self.memory
        matches = []
        for _ in range(tiles):
            # A third of the tiles stay near: most targets come back about where they went.
            frames = self.frames_in_doubt if self.turn % 3 else min(self.frames_in_doubt, 6)
            factor = SIZES[self.turn % len(SIZES)]
            sized = motion.box.scaled(factor) if factor else motion.first.centred(motion.box.cx, motion.box.cy)
            near = tile_centre(frame, sized, motion.reach(frames), self.turn)
            matches.append(scan(frame, near, memory.template(self.turn), memory.shape, avoid)[1])
            self.turn += 1
        self.frames_in_doubt += 1
        return matches

    def rest(self) -> None:
        self.frames_in_doubt = self.turn = 0

    def survey(self, frame: Frame, target: Box, view: View) -> None:
        """Now and then, remember what else in the frame resembles a trusted target."""
        self.trusted_frames += 1
        if self.trusted_frames > FIRST_SURVEYS and self.trusted_frames % SURVEY_PERIOD:
            return
        memory = self.memory
        turn = min(self.trusted_frames, FIRST_SURVEYS) - 1 + self.trusted_frames // SURVEY_PERIOD
        near = tile_centre(frame, target, SURVEY_REACH * target.size * (1 + turn % 2), turn)
        _, box = scan(frame, near, memory.template(0), memory.shape, target)
        other = memory.view(frame, box)
        # Something more like the first view than the track is may be the real target.
        if box.distance(target) > target.size / 2 and other.likeness.first < view.likeness.first + 0.1:
            memory.note_look_alike(other)
            self.judge.note_scenery(other.likeness)
        memory.note_surroundings(frame, target, SURROUNDINGS_RATE)

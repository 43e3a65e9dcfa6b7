"""Where the target should be, and how far from there it may have gone."""

from __future__ import annotations

import math

from ..boxes import Box
from ..frames import Frame

MOMENTUM = 0.6
SMOOTHING = 0.6
COASTING = 0.9
WIDENING = 0.5
"""Box sizes that the search gains with each frame of doubt."""


class Motion:
    def __init__(self, box: Box) -> None:
        self.move_to(box)

    def move_to(self, box: Box) -> None:
        self.box, self.velocity, self.frames_lost = box, (0.0, 0.0), 0

    def expected(self, frame: Frame, moving: bool = True) -> Box:
        """The next box, with its centre in the frame."""
        box, (across, down) = self.box, self.velocity if moving else (0.0, 0.0)
        cx, cy = box.cx + MOMENTUM * across, box.cy + MOMENTUM * down
        inside = min(max(cx, 0.0), frame.width), min(max(cy, 0.0), frame.height)
        return box if inside == (box.cx, box.cy) else box.centred(*inside)

    def advance(self, box: Box) -> None:
        self._follow(box)
        self.frames_lost = 0

    def lose(self, frame: Frame, guess: Box | None) -> None:
        """Keep the size, and go with the guess or else coast."""
        self.frames_lost += 1
        if guess:
            self._follow(self.box.centred(guess.cx, guess.cy))
        else:
            self.box = self.expected(frame)
            self.velocity = (COASTING * self.velocity[0], COASTING * self.velocity[1])

    def reach(self, frames_in_doubt: int) -> float:
        return (WIDENING * self.box.size + math.hypot(*self.velocity)) * frames_in_doubt

    def _follow(self, box: Box) -> None:
        across, down = self.velocity
        self.velocity = (
            across + SMOOTHING * (box.cx - self.box.cx - across),
            down + SMOOTHING * (box.cy - self.box.cy - down),
        )
        self.box = box

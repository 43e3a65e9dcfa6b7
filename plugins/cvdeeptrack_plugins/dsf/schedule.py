"""Which network runs on which frame. Every budget is a count, so a run does not depend on the clock."""

from __future__ import annotations

WEAK = 0.7
CREDIT = 0.15
MAX_CREDIT = 8.0


class Schedule:
    """The two networks take turns, so that no frame pays for both. A weak peak buys extra locator runs."""

    def __init__(self, interval: int) -> None:
        self.interval = interval
        self.frames = 0
        self.usual_peak = 0.0
        self.credit = MAX_CREDIT

    def locator_due(self, peak: float) -> bool:
        return self.frames % self.interval == 0 or (peak < WEAK * self.usual_peak and self.credit >= 1)

    def scale_due(self) -> bool:
        return self.frames % self.interval == self.interval // 2

    def advance(self, peak: float, located: bool) -> None:
        extra = located and self.frames % self.interval != 0
        self.credit = min(max(self.credit + CREDIT - extra, 0), MAX_CREDIT)
        self.frames += 1
        self.usual_peak += (peak - self.usual_peak) * max(1 / self.frames, 0.05)

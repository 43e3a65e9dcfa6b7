"""Which network runs on which frame. Every budget is a count, so a run does not depend on the clock."""

from __future__ import annotations

from cvdeeptrack.filters.usual import Usual

from .params import DSFParams

WEAK_PEAK = 0.85
WEAK_VERDICT = 0.4
NOTHING_THERE = 0.15
CREDIT, MAX_CREDIT = 0.3, 8.0
"""Extra runs of the locator that each frame earns, and the most that can be saved."""


class Schedule:
    """The two networks take turns, so that few frames pay for both. A weak peak buys extra locator runs."""

    def __init__(self, params: DSFParams) -> None:
        self.params = params
        self.interval = params.key_interval if params.correlation else 1
        self.frames = 0
        self.usual_peak, self.usual_verdict = Usual(0.0, rate=0.05), Usual(0.7, 20, 0.05)
        self.credit = MAX_CREDIT
        self.confident = True

    def locator_due(self, peak: float) -> bool:
        weak = peak < WEAK_PEAK * self.usual_peak.value
        return self.frames % self.interval == 0 or (weak and self.credit >= 1)

    def scale_due(self, doubtful: bool, verdict: float | None) -> bool:
        """Doubt often means that the shape is changing, unless the locator sees nothing there."""
        if doubtful and verdict is not None and verdict < NOTHING_THERE:
            return False
        return self.frames % self.interval == self.interval // 2 or (doubtful and self.frames % 2 == 0)

    def update_due(self) -> bool:
        return self.confident and self.frames % self.params.update_interval == 0

    def advance(self, peak: float, verdict: float | None) -> None:
        extra = verdict is not None and self.frames % self.interval != 0
        self.credit = min(max(self.credit + CREDIT - extra, 0), MAX_CREDIT)
        self.frames += 1
        self.usual_peak.add(peak)
        if verdict is not None:
            self.confident = verdict >= max(self.params.min_peak, WEAK_VERDICT * self.usual_verdict.value)
            self.usual_verdict.add(verdict)

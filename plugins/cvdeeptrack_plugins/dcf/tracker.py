from __future__ import annotations

from dataclasses import dataclass

from cvdeeptrack import Box, Estimate, Frame, RecoveringTracker
from cvdeeptrack.filters.follower import Follower, Sighting


@dataclass(kw_only=True)
class FilterEstimate(Estimate):
    sighting: Sighting


class TrackerDCF(RecoveringTracker):
    """A Numba correlation filter that follows size and aspect ratio: the fastest tracker."""

    def _build(self, frame: Frame, box: Box) -> None:
        self.follower = Follower(frame, box)

    def _locate(self, frame: Frame, around: Box, doubtful: bool) -> FilterEstimate:
        sighting = self.follower.look(frame, self.follower.uncorrected(around))
        self.follower.fit_shape(frame, sighting, doubtful)
        return FilterEstimate(
            sighting.corrected, sighting.peak, presence=sighting.presence, sighting=sighting
        )

    def _learn(self, frame: Frame, estimate: FilterEstimate) -> None:
        self.follower.learn(estimate.sighting)

    def _adopt(self, frame: Frame, box: Box) -> None:
        self.follower.adopt(frame, box)

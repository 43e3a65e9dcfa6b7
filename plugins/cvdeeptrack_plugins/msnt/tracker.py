"""The MSNT tracker: the steps of Wang et al. 2017, table 1."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.errors import InputError
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.devices import resolve_device, torch_guard
from cvdeeptrack.recovery import Estimate, RecoveringTracker
from cvdeeptrack.recovery.judge import ELSEWHERE, HOLDING, REGAINING, Deference

from .appearance import Appearance
from .guide import Guide
from .params import MSNTParams
from .walk import RandomWalk

# A network that has drifted praises itself, so its verdict counts mostly against a box.
DEFERENCE = {
    HOLDING: Deference(1.0, 1.0, 0.55, 0.7),
    REGAINING: Deference(1.0, 3.0, 0.5),
    ELSEWHERE: Deference(1.0, 2.5, 0.7),
}


class TrackerMSNT(RecoveringTracker):
    """Sparse networks, trained as they track, weigh a particle filter. It needs no download."""

    Params = MSNTParams
    deference = DEFERENCE

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)
        if self.params.network == "none" and not self.params.correlation:
            raise InputError("network='none' with correlation=False leaves nothing to track with.")
        self._device = resolve_device(self.params.device)

    def _guard(self) -> AbstractContextManager[None]:
        return torch_guard()

    def _build(self, frame: Frame, box: Box) -> None:
        params = self.params
        rng = np.random.default_rng(params.seed)
        appearance = None if params.network == "none" else Appearance(frame, box, params, self._device, rng)
        self.appearance = appearance
        self.proposal: Guide | RandomWalk = (
            Guide(frame, box, appearance)
            if appearance is None or params.correlation
            else RandomWalk(box, appearance)
        )

    def _locate(self, frame: Frame, around: Box, doubtful: bool) -> Estimate:
        return self.proposal.locate(frame, around, doubtful)

    def _learn(self, frame: Frame, estimate: Any) -> None:
        self.proposal.accept(estimate)
        if self.appearance:
            self.appearance.follow(frame, estimate.box, estimate.verdict)

    def _adopt(self, frame: Frame, box: Box) -> None:
        self.proposal.adopt(frame, box)
        if self.appearance:
            self.appearance.remember(frame, box)

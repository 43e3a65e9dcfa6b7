"""The four networks, and the choice among them (Wang et al. 2017, section 4.1)."""

from __future__ import annotations

from typing import NamedTuple

from cvdeeptrack.boxes import Box

LOW_RESOLUTION_AREA = 400


class Architecture(NamedTuple):
    """The patch that a box is resampled to, and the widths of the hidden layers."""

    width: int
    height: int
    hidden: tuple[int, ...]

    @property
    def inputs(self) -> int:
        return self.width * self.height


ARCHITECTURES = {
    "small": Architecture(16, 16, (512, 256, 128, 64)),
    "square": Architecture(32, 32, (512, 256, 128, 64)),
    "vertical": Architecture(16, 32, (256, 128, 64)),
    "horizontal": Architecture(32, 16, (256, 128, 64)),
}


def choose_architecture(box: Box, name: str = "auto") -> Architecture:
    """The named network, or the one that suits the first box."""
    if name != "auto":
        return ARCHITECTURES[name]
    if box.w * box.h < LOW_RESOLUTION_AREA:
        return ARCHITECTURES["small"]
    if 3 * box.w < 2 * box.h:
        return ARCHITECTURES["vertical"]
    return ARCHITECTURES["horizontal" if 2 * box.w > 3 * box.h else "square"]

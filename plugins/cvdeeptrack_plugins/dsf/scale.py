"""The deep scale feature (section 3.3): masked VGG-16 maps, and the interface of what reads them."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.patches import crop_packed
from cvdeeptrack.filters.edges import Reading
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import SQRT_OFFSET, Backbone

from .mask import select_channels

GRID = 8
PIXELS = 8 * GRID
_MASK_CROPS = 4
_MASK_SIGMA = 0.35


class ScaleMap(NamedTuple):
    window: Box
    cells: Tensor
    """GRID * GRID rows of conv4_3's channels."""
    finer: list[Tensor]
    """Earlier layers, also a row for each cell."""

    def offsets(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """From the box's centre to the centres of the columns and rows of cells, in box sides."""
        x, y, w, h = self.window
        centres = (np.arange(GRID) + 0.5) / GRID
        return (x + centres * w - box.cx) / box.w, (y + centres * h - box.cy) / box.h


class ScaleFeatures:
    def __init__(self, backbone: Backbone, context: float, *finer_layers: str) -> None:
        self.backbone, self.context, self.layers = backbone, context, ("conv4_3", *finer_layers)
        self.kept: Tensor | None = None

    def look(self, frame: Frame, around: Box) -> ScaleMap:
        window = around.scaled(self.context)
        layers = []
        for maps in self.backbone(crop_packed(frame, window, PIXELS, PIXELS)[None], *self.layers):
            cells = maps.permute(0, 2, 3, 1).flatten(0, 2).contiguous()
            # Square roots, so that a few strong channels do not decide alone; then unit mean energy.
            layers.append((cells / (cells.sum() / len(cells) + 1e-6)).add_(SQRT_OFFSET).sqrt_())
        return self._masked(ScaleMap(window, layers[0], layers[1:]))

    def learn_mask(self, maps: list[ScaleMap], box: Box, channels: int) -> list[ScaleMap]:
        """Choose the channels from first-frame maps, and return those maps masked."""
        cells = torch.cat([seen.cells for seen in maps[:_MASK_CROPS]])
        offsets = [seen.offsets(box) for seen in maps[:_MASK_CROPS]]
        distances = np.concatenate([np.add.outer(down**2, across**2).ravel() for across, down in offsets])
        self.kept = select_channels(
            cells, cells.new_tensor(np.exp(-0.5 * distances / _MASK_SIGMA**2)), channels
        )
        return [self._masked(seen) for seen in maps]

    def _masked(self, seen: ScaleMap) -> ScaleMap:
        return seen if self.kept is None else seen._replace(cells=seen.cells.index_select(1, self.kept))


class ScaleEstimator(Protocol):
    trust: ClassVar[tuple[float, ...]]
    """The share of each part of a measured move that is made, without a correlation filter."""

    def look(self, frame: Frame, box: Box) -> Any: ...

    def measure(self, seen: Any) -> Reading: ...

    def learn(self, frame: Frame, seen: Any, box: Box) -> None:
        """Adapt to the target in `box`."""

    def adopt(self, frame: Frame, box: Box) -> None:
        """Take a box that is known to be right."""

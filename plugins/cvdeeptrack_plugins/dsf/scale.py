"""The deep scale feature (section 3.3): masked VGG-16 maps, and the interface of what reads them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.patches import crop_packed
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import SQRT_OFFSET, Backbone

from .mask import select_channels

GRID = 8
PIXELS = 8 * GRID
CONTEXT = 1.8
_CONV4_CHANNELS = 512
_MASK_CROPS = 4
_MASK_SIGMA = 0.35


class ScaleMap(NamedTuple):
    window: Box
    cells: Tensor
    """GRID * GRID rows of channels."""

    def offsets(self, box: Box, count: int = GRID) -> tuple[np.ndarray, np.ndarray]:
        """From the box's centre to the centres of `count` columns and rows of the window, in box sides."""
        x, y, w, h = self.window
        centres = (np.arange(count) + 0.5) / count
        return (x + centres * w - box.cx) / box.w, (y + centres * h - box.cy) / box.h


class ScaleEstimator(ABC):
    layers: ClassVar[tuple[str, ...]]
    """conv4_3, which is masked, then any others."""
    trust: ClassVar[tuple[float, ...]]
    """The share of each part of a measured move that is made, without a correlation filter."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.kept: Tensor | None = None

    def look(self, frame: Frame, around: Box) -> ScaleMap:
        window = around.scaled(CONTEXT)
        parts = []
        for maps in self.backbone(crop_packed(frame, window, PIXELS, PIXELS)[None], *self.layers):
            part = functional.avg_pool2d(maps, maps.shape[2] // GRID).permute(0, 2, 3, 1).flatten(0, 2)
            # Square roots, so that a few strong channels do not decide alone; then unit mean energy.
            parts.append((part / (part.sum(1).mean() + 1e-6)).add_(SQRT_OFFSET).sqrt_())
        cells = torch.cat(parts, 1)
        return ScaleMap(window, cells if self.kept is None else cells.index_select(1, self.kept))

    def learn_mask(self, maps: list[ScaleMap], box: Box, channels: int) -> list[ScaleMap]:
        """Choose the channels from first-frame maps, and return those maps masked."""
        cells = torch.cat([seen.cells for seen in maps[:_MASK_CROPS]])
        offsets = [seen.offsets(box) for seen in maps[:_MASK_CROPS]]
        distances = np.concatenate([np.add.outer(down**2, across**2).ravel() for across, down in offsets])
        heat = cells.new_tensor(np.exp(-0.5 * distances / _MASK_SIGMA**2))
        kept = select_channels(cells[:, :_CONV4_CHANNELS], heat, channels)
        self.kept = torch.cat([kept, torch.arange(_CONV4_CHANNELS, cells.shape[1], device=kept.device)])
        return [ScaleMap(seen.window, seen.cells.index_select(1, self.kept)) for seen in maps]

    @abstractmethod
    def measure(self, seen: ScaleMap, box: Box) -> np.ndarray:
        """The move from `box` towards the target."""

    @abstractmethod
    def learn(self, frame: Frame, seen: ScaleMap, box: Box) -> None:
        """Adapt to the target in `box`."""

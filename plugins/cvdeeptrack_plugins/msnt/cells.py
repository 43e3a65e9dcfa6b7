"""The default input: gradient and colour channels, interpolated for every box from one map."""

from __future__ import annotations

import math

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.features import channels
from cvdeeptrack.features.channels import CELL, CHANNELS, ORIENTATIONS, extract, pool
from cvdeeptrack.filters.colour import ColourModel
from cvdeeptrack.frames import Frame
from cvdeeptrack.jit import kernel
from cvdeeptrack.simd import load, splat, store, total

from .architectures import Architecture

# Map cells to each cell of a patch, and the most along a side of the map.
OVERSAMPLING = 1.5
MAX_CELLS = 64
COLOUR_WEIGHT = 1.3
COLOUR_RATE = 0.1
VARIANCE_FLOOR = 8e-4


@kernel
def _standardise(patches: np.ndarray) -> None:
    """Give each channel of a patch zero mean, and the patch about unit variance."""
    count = patches.shape[1]
    for row in range(len(patches)):
        mean = square = splat(0.0)
        for index in range(count):
            cell = load(patches, row, index)
            mean += cell
            square += cell * cell
        mean = mean / count
        gain = 1 / math.sqrt(max(total(square / count - mean * mean), 0.0) / CHANNELS + VARIANCE_FLOOR)
        for index in range(count):
            store((load(patches, row, index) - mean) * gain, patches, row, index)


def _describe(frame: Frame, window: Box, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    cells = np.empty((rows, columns, CHANNELS), np.float32)
    x, y, w, h = map(float, window)
    return cells, extract(frame.layout, (x, y, w, h), cells, channels.VOTES, channels.TUNING)


class CellSampler:
    """A 4x4-pixel cell has 16 channels, so each network keeps the paper's number of inputs."""

    def __init__(self, architecture: Architecture) -> None:
        self.columns, self.rows = architecture.width // CELL, architecture.height // CELL
        self.colour = ColourModel()
        self.colour_rate = 1.0

    def learn(self, frame: Frame, target: Box) -> None:
        _, pixels = _describe(frame, target.scaled(3), 18, 18)
        self.colour.learn(pixels, (6.0, 6.0, 6.0, 6.0), self.colour_rate)
        self.colour_rate = COLOUR_RATE

    def sample(self, frame: Frame, windows: np.ndarray, typical: Box) -> np.ndarray:
        """One row per window. The map's resolution suits a window of the `typical` size."""
        left, top = windows[:, :2].min(0).tolist()
        right, bottom = (windows[:, :2] + windows[:, 2:]).max(0).tolist()
        extent = Box(left, top, right - left, bottom - top)
        columns = min(max(round(extent.w / typical.w * self.columns * OVERSAMPLING), 4), MAX_CELLS)
        rows = min(max(round(extent.h / typical.h * self.rows * OVERSAMPLING), 4), MAX_CELLS)
        cells, pixels = _describe(frame, extent, columns, rows)
        # The orientations' sum is no news to a network. The colours' likelihood outlines a deforming target.
        cells[:, :, ORIENTATIONS] = COLOUR_WEIGHT * np.diff(np.diff(self.colour.project(pixels)), axis=0)
        patches = pool(cells, extent, windows, self.columns, self.rows).reshape(len(windows), -1, CHANNELS)
        _standardise(patches)
        return patches.reshape(len(windows), -1)

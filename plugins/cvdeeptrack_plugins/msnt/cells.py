"""The default input: gradient and colour channels, interpolated for every box from one map."""

from __future__ import annotations

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.channels import CELL, CHANNELS, ORIENTATIONS, describe, pool, standardise
from cvdeeptrack.filters.colour import ColourModel, count_colours, project
from cvdeeptrack.frames import Frame

from .architectures import Architecture

# Map cells to each cell of a patch, and the most along a side of the map.
OVERSAMPLING = 1.5
MAX_CELLS = 64
COLOUR_WEIGHT = 1.3
COLOUR_RATE = 0.1
VARIANCE_FLOOR = 8e-4


class CellSampler:
    """A 4x4-pixel cell has 16 channels, so each network keeps the paper's number of inputs."""

    def __init__(self, architecture: Architecture) -> None:
        self.columns, self.rows = architecture.width // CELL, architecture.height // CELL
        self.colour = ColourModel.empty()
        self.colour_rate = 1.0

    def learn(self, frame: Frame, target: Box) -> None:
        _, pixels = describe(frame, target.scaled(3), 18, 18)
        count_colours(self.colour, pixels, (6.0, 6.0, 6.0, 6.0), self.colour_rate)
        self.colour_rate = COLOUR_RATE

    def sample(self, frame: Frame, windows: np.ndarray, typical: Box) -> np.ndarray:
        """One row per window. The map's resolution suits a window of the `typical` size."""
        left, top = windows[:, :2].min(0).tolist()
        right, bottom = (windows[:, :2] + windows[:, 2:]).max(0).tolist()
        extent = Box(left, top, right - left, bottom - top)
        columns = min(max(round(extent.w / typical.w * self.columns * OVERSAMPLING), 4), MAX_CELLS)
        rows = min(max(round(extent.h / typical.h * self.rows * OVERSAMPLING), 4), MAX_CELLS)
        cells, pixels = describe(frame, extent, rows, columns)
        # The orientations' sum is no news to a network. The colours' likelihood outlines a deforming target.
        cells[:, :, ORIENTATIONS] = COLOUR_WEIGHT * np.diff(np.diff(project(self.colour, pixels)), axis=0)
        patches = pool(cells, extent, windows, self.columns, self.rows).reshape(len(windows), -1, CHANNELS)
        standardise(patches, VARIANCE_FLOOR)
        return patches.reshape(len(windows), -1)

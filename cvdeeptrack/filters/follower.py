"""The short-term model that all three trackers share: correlation, colour, size and aspect ratio."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..boxes import Box
from ..features.channels import describe
from ..frames import Frame
from .colour import ColourModel, mix_in
from .correlation import GRID, CorrelationFilter, find_peak
from .scale import Ladder, ScaleFilter

# The window's side is SEARCH_AREA box sizes, and leans a little towards the box's shape.
SEARCH_AREA = 4.2
ELONGATION = 0.2
LABEL_SPREAD = 0.09
STIFFNESS = 3.5
FIRST_STEPS, FIRST_STIFFNESS = 6, 0.5
COLOUR_SHARE, COLOUR_RATE = 0.25, 0.015
MOTION_SPREAD = 0.5
SIZE_STEP, SIZE_GAIN, SIZE_RATE = 1.07, 0.8, 0.015
RATIO_STEP, RATIO_GAIN, RATIO_RATE = 1.06, 0.5, 0.01
FAST_ZOOM = 0.3
"""After a size change of this many steps, the size is measured again instead of the ratio."""


@dataclass
class Sighting:
    """One look at a frame. A tracker may move `box` before passing this to `Follower.learn`."""

    window: Box
    patch: np.ndarray
    spectrum: np.ndarray
    response: np.ndarray
    """Square; `response[row, column]` scores the target centred on `point(column, row)`."""
    box: Box
    peak: float = 0.0
    ladder: Ladder | None = None
    steps: float = 0.0

    def point(self, column: float, row: float) -> tuple[float, float]:
        x, y, w, h = self.window
        return x + column * w / GRID, y + row * h / GRID

    def in_cells(self, box: Box) -> tuple[float, float, float, float]:
        x, y, w, h = self.window
        across, down = GRID / w, GRID / h
        return (box.x - x) * across, (box.y - y) * down, box.w * across, box.h * down

    def move_to_peak(self, response: np.ndarray) -> None:
        """Centre `box` on the peak of this float32 map: the response, or a blend with another."""
        column, row, self.peak = find_peak(response)
        self.box = self.box.centred(*self.point(column, row))


class Follower:
    """Each frame: `look`, then `fit_shape`, then `learn`. Only `learn` changes the model."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self.reach = tuple(
            max(SEARCH_AREA * (box.size / side) ** (1 - ELONGATION), 1.8) for side in (box.w, box.h)
        )
        columns, rows = GRID / self.reach[0], GRID / self.reach[1]
        self.filter = CorrelationFilter(max(columns, 2), max(rows, 2), GRID / SEARCH_AREA * LABEL_SPREAD)
        self.colour = ColourModel()
        self.size = ScaleFilter(frame, box, SIZE_STEP, SIZE_STEP)
        self.ratio = ScaleFilter(frame, box, RATIO_STEP, 1 / RATIO_STEP)
        self.size_is_due = True
        sighting = self.look(frame, box)
        self.filter.learn(sighting.spectrum, 0.0, 0.0, FIRST_STIFFNESS, FIRST_STEPS)
        self.colour.learn(sighting.patch, sighting.in_cells(box), 1.0)

    def look(self, frame: Frame, around: Box) -> Sighting:
        """Search the window around a box for the target at that box's size."""
        window = around.scaled(*self.reach)
        cells, patch = describe(frame, window, GRID, GRID)
        response = self.filter.respond(cells)
        colours = self.colour.project(patch)
        mix_in(response, colours, GRID / self.reach[0], GRID / self.reach[1], COLOUR_SHARE, MOTION_SPREAD)
        sighting = Sighting(window, patch, cells, response, around)
        sighting.move_to_peak(response)
        return sighting

    def fit_shape(self, frame: Frame, sighting: Sighting) -> None:
        """Fit the size or the aspect ratio of the sighting's box; they take turns."""
        scale, gain = (self.size, SIZE_GAIN) if self.size_is_due else (self.ratio, RATIO_GAIN)
        before = sighting.box
        sighting.ladder = scale.look(frame, before)
        sighting.steps = scale.measure(sighting.ladder)
        box = scale.moved(before, sighting.steps * gain)
        sighting.box = box.bounded(before, frame.width, frame.height)

    def learn(self, sighting: Sighting) -> None:
        """Adapt to the target in the sighting's box."""
        x, y, w, h = box = sighting.in_cells(sighting.box)
        self.filter.learn(sighting.spectrum, x + (w - GRID) / 2, y + (h - GRID) / 2, STIFFNESS, 1)
        self.colour.learn(sighting.patch, box, COLOUR_RATE)
        if sighting.ladder is not None:
            scale, rate = (self.size, SIZE_RATE) if self.size_is_due else (self.ratio, RATIO_RATE)
            scale.learn(sighting.ladder, sighting.box, rate)
            self.size_is_due = not self.size_is_due or abs(sighting.steps) > FAST_ZOOM

    def adopt(self, frame: Frame, box: Box) -> None:
        """Learn once from a box that is known to be right."""
        sighting = self.look(frame, box)
        sighting.box = box
        self.learn(sighting)

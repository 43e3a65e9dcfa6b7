"""The short-term model that all three trackers share: correlation, colour, size and aspect ratio."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..boxes import Box
from ..features import channels as ch
from ..features.channels import CHANNELS, extract
from ..frames import Frame
from . import correlation
from .colour import ColourModel, mix_in
from .correlation import CorrelationFilter, find_peak
from .scale import ScaleFilter

AREA = 4.0
ALPHA = 0.2
SIGMA = 1 / 12
STIFF = 3.0
STEPS = 2
FIRST = 6
FIRST_STIFF = 0.01
COLOUR = 0.25
COLOUR_RATE = 0.03
PRIOR = 0.5
SIZE_STEP = 1.05
RATIO_STEP = 1.05
SIZE_RATE = 0.03
RATIO_RATE = 0.03
SIZE_GAIN = 1.0
RATIO_GAIN = 1.0
MIN_SIDE = 4.0


@dataclass
class Sighting:
    """One look at a frame. A tracker may move `box` before passing this to `Follower.learn`."""

    window: Box
    patch: np.ndarray
    cells: np.ndarray
    """The window's channels."""
    spectrum: np.ndarray
    response: np.ndarray
    """Square; `response[row, column]` scores the target centred on `point(column, row)`."""
    colours: np.ndarray
    box: Box
    peak: float = 0.0
    ladders: list[tuple[ScaleFilter, np.ndarray, float]] = field(default_factory=list)

    def point(self, column: float, row: float) -> tuple[float, float]:
        x, y, w, h = self.window
        return x + column * w / len(self.response), y + row * h / len(self.response)

    def in_cells(self, box: Box) -> tuple[float, float, float, float]:
        x, y, w, h = self.window
        across, down = len(self.response) / w, len(self.response) / h
        return (box.x - x) * across, (box.y - y) * down, box.w * across, box.h * down

    def move_to_peak(self, response: np.ndarray) -> None:
        """Centre `box` on the peak of this float32 map: the response, or a blend with another."""
        column, row, self.peak = find_peak(response)
        self.box = self.box.centred(*self.point(column, row))


class Follower:
    """Each frame: `look`, then `fit_shape`, then `learn`. Only `learn` changes the model."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self.reach = tuple(max(AREA * (box.size / side) ** (1 - ALPHA), 1.8) for side in (box.w, box.h))
        grid = correlation.GRID
        columns, rows = grid / self.reach[0], grid / self.reach[1]
        self.filter = CorrelationFilter(max(columns, 2), max(rows, 2), grid / AREA * SIGMA)
        self.colour = ColourModel()
        self.size = ScaleFilter(box, SIZE_STEP, SIZE_STEP)
        self.ratio = ScaleFilter(box, RATIO_STEP, 1 / RATIO_STEP)
        self.frames = 0
        sighting = self.look(frame, box)
        self.filter.learn(sighting.spectrum, 0.0, 0.0, FIRST_STIFF, FIRST)
        self.colour.learn(sighting.patch, sighting.in_cells(box), 1.0)
        for ladder in (self.size, self.ratio):
            ladder.learn(ladder.measure(frame, box)[0], 0.0, 1.0)

    def look(self, frame: Frame, around: Box) -> Sighting:
        """Search the window around a box for the target at that box's size."""
        window = around.scaled(*self.reach)
        grid = correlation.GRID
        cells = np.empty((grid, grid, CHANNELS), np.float32)
        patch = extract(frame.layout, tuple(window), cells, ch.VOTES, ch.TUNING)
        spectrum, response = self.filter.respond(cells)
        colours = self.colour.project(patch)
        mix_in(response, colours, grid / self.reach[0], grid / self.reach[1], COLOUR, PRIOR)
        sighting = Sighting(window, patch, cells, spectrum, response, colours, around)
        sighting.move_to_peak(response)
        return sighting

    def fit_shape(self, frame: Frame, sighting: Sighting) -> None:
        """Fit the size or the aspect ratio of the sighting's box; they take turns."""
        ladder, gain = (self.ratio, RATIO_GAIN) if self.frames % 2 else (self.size, SIZE_GAIN)
        spectrum, steps = ladder.measure(frame, sighting.box)
        box = ladder.moved(sighting.box, steps * gain)
        if (
            min(box.w, box.h) >= min(MIN_SIDE, sighting.box.w, sighting.box.h)
            and box.w <= max(1.5 * frame.width, sighting.box.w)
            and box.h <= max(1.5 * frame.height, sighting.box.h)
        ):
            sighting.box = box
        sighting.ladders.append((ladder, spectrum, steps))

    def learn(self, sighting: Sighting) -> None:
        """Adapt to the target in the sighting's box."""
        self.frames += 1
        x, y, w, h = box = sighting.in_cells(sighting.box)
        centre = len(sighting.response) / 2
        self.filter.learn(sighting.spectrum, x + w / 2 - centre, y + h / 2 - centre, STIFF, STEPS)
        self.colour.learn(sighting.patch, box, COLOUR_RATE)
        for ladder, spectrum, steps in sighting.ladders:
            ladder.learn(spectrum, steps, SIZE_RATE if ladder is self.size else RATIO_RATE)

"""Maps that hint at where the target's edges are. They compare, so they mean the same for any target."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..boxes import Box
from ..features.channels import CHANNELS, ORIENTATIONS, describe, extract
from ..frames import Frame, Layout
from ..jit import brief_kernel, kernel
from .colour import ColourModel, count_colours, project
from .matching import MATCH_CUES, SIDE, match, to_planes

CONTEXT = 2.0
COLOUR_RATE = 0.04
# The cues that follow the match's. STRETCH is the change of aspect ratio since the first frame.
STRETCH, COLOUR, FIRST_COLOUR, TEXTURE, OUTSIDE, CUES = range(MATCH_CUES, MATCH_CUES + 6)


class Glimpse(NamedTuple):
    """The window of CONTEXT times a box."""

    box: Box
    patch: np.ndarray
    cues: np.ndarray
    """Cues x SIDE x SIDE."""


class Cues:
    """Only the colours are learnt. The rest is measured against the first frame, and so cannot drift."""

    def __init__(self, frame: Frame, box: Box) -> None:
        cells, patch = describe(frame, box.scaled(CONTEXT), SIDE, SIDE)
        self.first, self.first_ratio = to_planes(cells), box.w / box.h
        self.colour = ColourModel.empty()
        count_colours(self.colour, patch, (SIDE / 4, SIDE / 4, SIDE / 2, SIDE / 2), 1.0)
        self.first_colour = ColourModel(*(array.copy() for array in self.colour))

    def look(self, frame: Frame, box: Box) -> Glimpse:
        cues = np.empty((CUES, SIDE, SIDE), np.float32)
        stretch = min(max(math.log(box.w / box.h / self.first_ratio), -1.0), 1.0)
        colours = self.colour, self.first_colour
        return Glimpse(
            box, _look(frame.layout, tuple(box.scaled(CONTEXT)), self.first, colours, stretch, cues), cues
        )

    def learn(self, seen: Glimpse, target: Box, pace: float = 1.0) -> None:
        in_cells = target.in_cells(seen.box.scaled(CONTEXT), SIDE)
        _recount(self.colour, seen.patch, in_cells, COLOUR_RATE * pace)


@brief_kernel
def _recount(colour: ColourModel, patch: np.ndarray, box: tuple, rate: float) -> None:
    count_colours(colour, patch, box, rate)


@kernel
def _look(
    layout: Layout, window: tuple, first: np.ndarray, colours: tuple, stretch: float, cues: np.ndarray
) -> np.ndarray:
    cells = np.empty((SIDE, SIDE, CHANNELS), np.float32)
    patch = extract(layout, window, cells)
    match(to_planes(cells), first, cues)
    for index in range(2):
        sums = project(colours[index], patch)
        for row in range(SIDE):
            for column in range(SIDE):
                cues[COLOUR + index, row, column] = (
                    sums[row + 1, column + 1]
                    - sums[row + 1, column]
                    - sums[row, column + 1]
                    + sums[row, column]
                )
    for row in range(SIDE):
        y = window[1] + (row + 0.5) * window[3] / SIDE
        for column in range(SIDE):
            x = window[0] + (column + 0.5) * window[2] / SIDE
            cues[STRETCH, row, column] = stretch
            cues[TEXTURE, row, column] = cells[row, column, ORIENTATIONS]
            cues[OUTSIDE, row, column] = not (0 <= x < layout[2] and 0 <= y < layout[1])
    return patch

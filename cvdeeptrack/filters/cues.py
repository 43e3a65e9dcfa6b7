"""Maps that hint at where the target's edges are. They compare, so they mean the same for any target."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..boxes import Box
from ..features.channels import CELL, ORIENTATIONS, describe, extract
from ..frames import Frame, Layout
from ..jit import inner, kernel
from ..simd import LANES, absolute, aligned_map, load, load_byte, splat, sqrt, store, total
from .colour import ColourModel, count_colours, project
from .matching import MATCH_CUES, SIDE, match, to_planes

CONTEXT = 2.0
COLOUR_RATE = 0.04
SLOPE_FLOOR = 48.0
"""A cell's contrast at half a grey level per pixel. It keeps noise from passing for an outline."""
# The cues that follow the match's. STRETCH is the change of aspect ratio since the first frame.
STRETCH, COLOUR, FIRST_COLOUR, TEXTURE, OUTSIDE, SLOPE_ACROSS, SLOPE_DOWN, CUES = range(
    MATCH_CUES, MATCH_CUES + 8
)


class Glimpse(NamedTuple):
    window: Box
    """CONTEXT times a box."""
    patch: np.ndarray
    cues: np.ndarray
    """Cues x SIDE x SIDE."""
    first_match: float
    """The mean correlation of the box's cells with their matches in the first frame."""


class Cues(NamedTuple):
    """Only the colours are learnt. The rest is measured against the first frame, and so cannot drift."""

    first: np.ndarray
    first_ratio: float
    colour: ColourModel
    first_colour: ColourModel

    @classmethod
    def anchored(cls, frame: Frame, box: Box) -> Cues:
        cells, patch = describe(frame, box.scaled(CONTEXT), SIDE, SIDE)
        colour = ColourModel.empty()
        count_colours(colour, patch, (SIDE / 4, SIDE / 4, SIDE / 2, SIDE / 2), 1.0)
        frozen = ColourModel(np.empty((2, 0), np.float32), colour.likelihood.copy())
        return cls(to_planes(cells), box.w / box.h, colour, frozen)

    def look(self, frame: Frame, box: Box) -> Glimpse:
        window = box.scaled(CONTEXT)
        return Glimpse(window, *draw_cues(self, frame.layout, tuple(window)))

    def learn(self, seen: Glimpse, target: Box, pace: float = 1.0) -> None:
        count_colours(self.colour, seen.patch, target.in_cells(seen.window, SIDE), COLOUR_RATE * pace)


@kernel
def draw_cues(source: Cues, layout: Layout, window: tuple) -> tuple[np.ndarray, np.ndarray, float]:
    """What a glimpse holds besides its window."""
    cells, cues = aligned_map(SIDE, SIDE), np.empty((CUES, SIDE, SIDE), np.float32)
    stretch = min(max(math.log(window[2] / window[3] / source.first_ratio), -1.0), 1.0)
    patch = extract(layout, window, cells)
    match(to_planes(cells), source.first, cues)
    for index in range(2):
        sums = project(source.first_colour if index else source.colour, patch)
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
    _draw_slopes(patch, cues[SLOPE_ACROSS:])
    first_match = 0.0
    for row in range(SIDE // 4, 3 * SIDE // 4):
        for column in range(SIDE // 4, 3 * SIDE // 4):
            first_match += cues[MATCH_CUES - 1, row, column] / (SIDE // 2) ** 2
    return patch, cues, first_match


@inner
def _contrast(patch: np.ndarray, row: int, column: int, other_row: int, other_column: int) -> Any:
    """Between two runs of 16 pixels, summed over the colours."""
    return (
        absolute(load_byte(0, patch, row, column) - load_byte(0, patch, other_row, other_column))
        + absolute(load_byte(1, patch, row, column) - load_byte(1, patch, other_row, other_column))
        + absolute(load_byte(2, patch, row, column) - load_byte(2, patch, other_row, other_column))
    )


@inner
def _draw_slopes(patch: np.ndarray, out: np.ndarray) -> None:
    """Each cell's contrast across and down, against the window's mean. TEXTURE is against its neighbours'."""
    lines = np.empty((2, CELL * SIDE), np.float32)
    mean = SLOPE_FLOOR
    for row in range(SIDE):
        for at in range(0, CELL * SIDE, LANES):
            across = down = splat(0.0)
            for top in range(CELL * row, CELL * row + CELL):
                across += _contrast(patch, top + 1, at, top + 1, at + 2)
                down += _contrast(patch, top, at + 1, top + 2, at + 1)
            store(across, lines, 0, at)
            store(down, lines, 1, at)
            mean += total(across + down) / (2 * SIDE**2)
        for axis in range(2):
            for column in range(SIDE):
                out[axis, row, column] = 0
                for pixel in range(CELL):
                    out[axis, row, column] += lines[axis, CELL * column + pixel]
    for axis in range(2):
        for row in range(SIDE):
            store(sqrt(load(out, axis, row) / (4 * mean)), out, axis, row)

"""The short-term model that all three trackers share: correlation, colour, size and edges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from ..boxes import Box
from ..features.channels import extract
from ..frames import Frame, Layout
from ..jit import kernel
from ..simd import LANES, aligned_map
from .colour import ColourModel, count_colours, mix_in, project
from .correction import Steering, handed_over
from .correlation import GRID, CorrelationFilter, find_peak, fit_filter, respond
from .cues import CONTEXT, Cues, Glimpse, draw_cues
from .edges import EdgeFitter, Weights, edge_shifts, to_reading
from .moves import STILL, Move, move_between, moved, unmoved
from .scale import Ladder, ScaleFilter, climb
from .usual import Usual

# The window's side is SEARCH_AREA box sizes, and leans a little towards the box's shape.
SEARCH_AREA = 4.2
ELONGATION = 0.2
LABEL_SPREAD = 0.09
# The filter's stiffness and steps, and the colours' learning rate.
FIRST_FIT, LATER_FIT = (0.5, 6, 1.0), (3.5, 1, 0.015)
COLOUR_SHARE = 0.25
MOTION_SPREAD = 0.5
SIZE_STEP, SIZE_GAIN, SIZE_RATE = 1.07, 0.8, 0.012
EDGE_STEERING = Steering((0.4, 0.4, 0.6, 0.8), (0.25, 0.25, 0.15, 0.1))
CLEAR_PEAK = 0.8
"""Under this share of its usual peak the target may be partly hidden, and the filter keeps its own box."""
FAST_ZOOM = 0.3
"""After a size change of this many steps, the size is measured on the next frame too."""
_NO_LESSON = np.empty((0, 0, LANES), np.float32), 0.0, 0.0, 0.0, 0


@dataclass
class Sighting:
    """One look at a frame. A tracker may move `box` before passing this to `Follower.learn`."""

    window: Box
    patch: np.ndarray
    spectrum: np.ndarray
    response: np.ndarray
    """Square; `response[row, column]` scores the target centred on `point(column, row)`."""
    box: Box
    """The filter's own."""
    correction: Move
    peak: float = 0.0
    ladder: Ladder | None = None
    glimpse: Glimpse | None = None
    presence: float | None = None
    """The edge network's log odds that this is the target, on the frames where it ran."""

    @property
    def corrected(self) -> Box:
        """The box to report."""
        return moved(self.box, self.correction)

    def point(self, column: float, row: float) -> tuple[float, float]:
        return _point(self.window, column, row)

    def move_to_peak(self, response: np.ndarray) -> None:
        """Centre `box` on the peak of this float32 map: the response, or a blend with another."""
        column, row, self.peak = find_peak(response)
        self.box = self.box.centred(*self.point(column, row))


class Follower:
    """Each frame: `look`, then `fit_shape`, then `learn`. Only `learn` teaches the model."""

    def __init__(self, frame: Frame, box: Box) -> None:
        sides = box.w, box.h
        self.reach = tuple(max(SEARCH_AREA * (box.size / side) ** (1 - ELONGATION), 1.8) for side in sides)
        columns, rows = (max(GRID / reach, 2) for reach in self.reach)
        self.filter = CorrelationFilter.empty(columns, rows, GRID / SEARCH_AREA * LABEL_SPREAD)
        self.colour = ColourModel.empty()
        self.lesson = _NO_LESSON
        """A fit of the filter, which waits to share the next look's kernel."""
        self.size = ScaleFilter(frame, box, SIZE_STEP)
        self.size_is_due = True
        self.usual_peak, self.frames = Usual(0.0, rate=0.05), 0
        self._anchor(frame, box)
        self._fit(self.look(frame, box), box, FIRST_FIT)

    def uncorrected(self, box: Box) -> Box:
        """The filter's own box for a reported one."""
        return unmoved(box, self.correction)

    def look(self, frame: Frame, around: Box) -> Sighting:
        """Search the window around a box for the target at that box's size."""
        window = around.scaled(*self.reach)
        models = self.filter, self.colour, self.size.plan(around)
        (patch, spectrum, response), centre, peak, climbed = _look(
            frame.layout, tuple(window), self.reach, *models, self.lesson, self.size_is_due
        )
        self.lesson = _NO_LESSON
        box = around.centred(*centre)
        ladder = Ladder(box, *climbed) if self.size_is_due else None
        return Sighting(window, patch, spectrum, response, box, self.correction, peak, ladder)

    def fit_shape(self, frame: Frame, sighting: Sighting, doubtful: bool = False) -> None:
        """Fit the box's size and its edges in turn. In doubt, the edges are fitted every time."""
        if sighting.ladder:
            box = sighting.box
            if sighting.ladder.box != box:  # The tracker has moved the sighting.
                sighting.ladder = self.size.look(frame, box)
            box = box.scaled(SIZE_STEP ** (sighting.ladder.steps * SIZE_GAIN))
            sighting.box = box.bounded(sighting.box, frame.width, frame.height)
        if doubtful or self.frames % 2:
            window, edges = sighting.corrected.scaled(CONTEXT), self.edges
            seen, (move, sighting.presence) = _read_edges(
                frame.layout, tuple(window), self.cues, edges.weights, edges.first_shifts
            )
            sighting.glimpse = Glimpse(window, *seen)
            self.steer(frame, sighting, move, EDGE_STEERING)

    def steer(self, frame: Frame, sighting: Sighting, measured: Move, steering: Steering) -> None:
        """Revise the sighting's correction by a measured move from its corrected box to the target."""
        correction = steering.revised(sighting.correction, measured, self.usual_peak.value)
        box = moved(sighting.box, correction).bounded(sighting.corrected, frame.width, frame.height)
        sighting.correction = move_between(sighting.box, box)

    def learn(self, sighting: Sighting, confident: bool = True) -> None:
        """Adapt to the sighting. The filter takes over part of a large correction only if `confident`."""
        self.frames += 1
        self.usual_peak.add(sighting.peak)
        if sighting.glimpse:
            self.first_match = sighting.glimpse.first_match
        if confident and self.usual_peak.ratio(sighting.peak) > CLEAR_PEAK:
            sighting.box, sighting.correction = handed_over(
                sighting.box, sighting.correction, self.first_match
            )
        self.correction = sighting.correction
        if sighting.glimpse:
            self.cues.learn(sighting.glimpse, sighting.corrected)
        self._fit(sighting, sighting.box, LATER_FIT)
        if sighting.ladder:
            self.size.learn(sighting.ladder, sighting.box, SIZE_RATE)
        self.size_is_due = not sighting.ladder or abs(sighting.ladder.steps) > FAST_ZOOM

    def adopt(self, frame: Frame, box: Box) -> None:
        """Learn once from a box that is known to be right."""
        self._anchor(frame, box)
        self._fit(self.look(frame, box), box, LATER_FIT)

    def _anchor(self, frame: Frame, box: Box) -> None:
        """Measure edges against this box from now on."""
        self.cues, self.correction, self.first_match = Cues.anchored(frame, box), STILL, 0.0
        self.edges = EdgeFitter(self.cues.look(frame, box).cues)

    def _fit(self, seen: Sighting, target: Box, pace: tuple[float, int, float]) -> None:
        (stiffness, steps, colour_rate), in_cells = pace, target.in_cells(seen.window, GRID)
        count_colours(self.colour, seen.patch, in_cells, colour_rate)
        x, y, w, h = in_cells
        self.lesson = seen.spectrum, x + (w - GRID) / 2, y + (h - GRID) / 2, stiffness, steps


# Steps that belong together share a kernel. Another thread needs a long one to take the GIL and use it.
@kernel
def _look(
    layout: Layout,
    window: tuple,
    reach: tuple,
    correlation: CorrelationFilter,
    colour: ColourModel,
    ladder_plan: tuple,
    lesson: tuple,
    size_is_due: bool,
) -> tuple:
    fit_filter(correlation, *lesson)
    spectrum, response = aligned_map(GRID, GRID), np.empty((GRID, GRID), np.float32)
    patch = extract(layout, window, spectrum)
    respond(correlation, spectrum, response)
    mix_in(response, project(colour, patch), GRID / reach[0], GRID / reach[1], COLOUR_SHARE, MOTION_SPREAD)
    column, row, peak = find_peak(response)
    cx, cy = _point(window, column, row)
    ladder = climb(layout, cx, cy, ladder_plan) if size_is_due else (np.empty((0, 0, 0, 0), np.float32), 0.0)
    return (patch, spectrum, response), (cx, cy), peak, ladder


@register_jitable
def _point(window: tuple, column: float, row: float) -> tuple[float, float]:
    x, y, w, h = window
    return x + column * w / GRID, y + row * h / GRID


@kernel
def _read_edges(
    layout: Layout, window: tuple, source: Cues, weights: Weights, first_shifts: np.ndarray
) -> tuple:
    seen = draw_cues(source, layout, window)
    return seen, to_reading(edge_shifts(seen[1], weights), first_shifts)

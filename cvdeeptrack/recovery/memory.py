"""What the target has looked like, and what else looks like it. It learns slowly, and keeps frame 1."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..boxes import Box
from ..features.channels import extract, grid_for
from ..frames import Frame, Layout
from ..jit import brief_kernel, inner, kernel
from ..simd import LANES, load, splat, sqrt, store, total

CELLS = 49
CONTEXT = 1.15
VARIANCE_FLOOR = 0.004
"""Per cell. It keeps a flat patch's noise from being stretched into a pattern."""
COLOUR_ROWS = 8**3 // LANES
MEAN_RATE, LIFELONG_RATE, ADOPTION_RATE = 0.03, 0.001, 0.3
KEY_VIEWS, LOOK_ALIKES = 20, 20
FAMILIAR = 0.85
QUARANTINE = 8
"""Trusted frames that a new view waits, so that the start of an occlusion is never kept."""

FIRST, MEAN, LIFELONG, LATEST, SURROUNDINGS, _KEYS = range(6)
_OTHERS = _KEYS + KEY_VIEWS
_NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))


class Likeness(NamedTuple):
    """Correlations of pattern, Bhattacharyya coefficients of colour, and distances of the mean cell."""

    first: float
    mean: float
    latest: float
    best: float
    look_alike: float
    first_colour: float
    mean_colour: float
    best_colour: float
    surroundings_colour: float
    tone_distance: float
    lifelong: float
    lifelong_colour: float
    lifelong_tone_distance: float


class View(NamedTuple):
    box: Box
    rows: np.ndarray
    """Rows of 16: the cells less their mean and of unit length, that mean, then a histogram's roots."""
    blank: bool
    likeness: Likeness


class Memory:
    def __init__(self, frame: Frame, box: Box) -> None:
        self.shape = rows, columns = grid_for(box, CELLS)
        self.views = np.zeros((_OTHERS + LOOK_ALIKES, rows * columns + 1 + COLOUR_ROWS, LANES), np.float32)
        self.keys = self.others = self.waited = self.age = 0
        self.boxes = {FIRST: box, MEAN: box}
        self.waiting: View | None = None
        first = self.view(frame, box)
        self.blank = first.blank
        self.views[:SURROUNDINGS] = first.rows
        self.note_surroundings(frame, box, 1.0)

    def view(self, frame: Frame, box: Box) -> View:
        rows = np.empty(self.views.shape[1:], np.float32)
        counts = min(self.keys, KEY_VIEWS), min(self.others, LOOK_ALIKES)
        blank, likeness = _view(
            frame.layout, tuple(box.scaled(CONTEXT)), self.shape, self.views, counts, rows
        )
        return View(box, rows, blank, Likeness(*likeness))

    def template(self, turn: int) -> tuple[np.ndarray, Box]:
        """A view to search for, and its box: mostly the mean, and in turn the first and the key views."""
        keys, index = min(self.keys, KEY_VIEWS), MEAN
        if turn % 2:
            index = _KEYS + turn // 2 % keys if keys and turn % 6 != 1 else FIRST
        return self.views[index], self.boxes[index]

    def follow(self, view: View, trusted: bool) -> None:
        _blend(self.views[LATEST], view.rows, 1.0)  # NumPy's copy would give up the GIL.
        if not trusted:
            self.interrupt()
            return
        self.age += 1
        self.waited += 1
        self.boxes[MEAN] = view.box
        _blend(self.views[MEAN], view.rows, MEAN_RATE)
        _blend(self.views[LIFELONG], view.rows, max(1 / (self.age + 10), LIFELONG_RATE))
        if self.waiting is not None and self.waited >= QUARANTINE:
            self._keep(self.waiting)
            self.waiting = None
        elif self.waiting is None and view.likeness.best < FAMILIAR:
            self.waiting, self.waited = view, 0

    def interrupt(self) -> None:
        self.waiting = None

    def adopt(self, view: View) -> None:
        """Take a view that is known to be right, with no wait."""
        self.interrupt()
        if not view.blank:
            self.views[LATEST], self.boxes[MEAN] = view.rows, view.box
            _blend(self.views[MEAN], view.rows, ADOPTION_RATE)
            if view.likeness.best < FAMILIAR:
                self._keep(view)
            if view.likeness.look_alike > max(view.likeness.best, FAMILIAR):
                self.others = 0  # The target is among them.

    def note_look_alike(self, view: View) -> None:
        if view.likeness.look_alike < FAMILIAR:
            self.views[_OTHERS + _slot(self.others, LOOK_ALIKES)] = view.rows
            self.others += 1

    def note_surroundings(self, frame: Frame, box: Box, rate: float) -> None:
        sides = [box.centred(box.cx + x * box.w, box.cy + y * box.h) for x, y in _NEIGHBOURS]
        windows = tuple(tuple(map(float, side.scaled(CONTEXT))) for side in sides)
        _blend_surroundings(frame.layout, windows, self.shape, self.views, rate)

    def _keep(self, view: View) -> None:
        index = _KEYS + _slot(self.keys, KEY_VIEWS)
        self.views[index], self.boxes[index] = view.rows, view.box
        self.keys += 1


def _slot(count: int, capacity: int) -> int:
    """Once full, a scattered slot: some old views then outlive many new ones."""
    return count if count < capacity else count * count * 2654435761 % 1000003 % capacity


@inner
def _dot(first: np.ndarray, second: np.ndarray, start: int, stop: int) -> float:
    product = splat(0.0)
    for row in range(start, stop):
        product += load(first, row) * load(second, row)
    return total(product)


@inner
def _cosine(seen: np.ndarray, known: np.ndarray, start: int, stop: int) -> float:
    """A mean of unit vectors is shorter than one, and is stretched back."""
    return _dot(seen, known, start, stop) / math.sqrt(_dot(known, known, start, stop) + 1e-6)


@brief_kernel
def _blend(kept: np.ndarray, new: np.ndarray, rate: float) -> None:
    for row in range(len(kept)):
        # The offset keeps unseen colours from decaying into slow denormal numbers.
        store(load(kept, row) * (1 - rate) + load(new, row) * rate + 1e-15, kept, row)


@inner
def _count_colours(patch: np.ndarray, out: np.ndarray) -> bool:
    """The roots of a histogram weighted towards the centre, and whether all pixels are alike."""
    for row in range(len(out)):
        store(splat(0.0), out, row)
    height, width = patch.shape
    differing, weights = np.int64(0), 1e-9
    for row in range(height):
        down = (2 * row + 1) / height - 1
        for column in range(row % 2, width, 2):
            pixel, across = np.int64(patch[row, np.uint32(column)]), (2 * column + 1) / width - 1
            if differing < 2:
                for shift in (0, 8, 16):
                    differing |= abs((pixel >> shift & 255) - (np.int64(patch[0, 0]) >> shift & 255))
            weight = 0.8 - across * across - down * down
            if weight > 0:
                index = (pixel >> 5 & 7) | (pixel >> 10 & 0x38) | (pixel >> 15 & 0x1C0)
                out[index // LANES, index % LANES] += weight
                weights += weight
    for row in range(len(out)):
        store(sqrt(load(out, row) / weights), out, row)
    return bool(differing < 2)


@kernel
def _view(
    layout: Layout, window: tuple, shape: tuple, views: np.ndarray, counts: tuple, out: np.ndarray
) -> tuple:
    cells, end = shape[0] * shape[1], len(out)
    blank = _count_colours(extract(layout, window, out[:cells].reshape(*shape, LANES)), out[cells + 1 :])
    tone = splat(0.0)
    for row in range(cells):
        tone += load(out, row) / cells
    store(tone, out, cells)
    for row in range(cells):
        store(load(out, row) - tone, out, row)
    length = math.sqrt(_dot(out, out, 0, cells) + VARIANCE_FLOOR * cells)
    for row in range(cells):
        store(load(out, row) / length, out, row)

    first, mean = _cosine(out, views[FIRST], 0, cells), _cosine(out, views[MEAN], 0, cells)
    first_colour = _cosine(out, views[FIRST], cells + 1, end)
    best, best_colour, look_alike = first, first_colour, 0.0
    for index in range(_KEYS, _KEYS + counts[0]):
        best = max(best, _cosine(out, views[index], 0, cells))
        best_colour = max(best_colour, _dot(out, views[index], cells + 1, end))
    for index in range(_OTHERS, _OTHERS + counts[1]):
        look_alike = max(look_alike, _cosine(out, views[index], 0, cells))
    change, drift = tone - load(views[MEAN], cells), tone - load(views[LIFELONG], cells)
    return blank, (
        first, mean, _cosine(out, views[LATEST], 0, cells), best, look_alike,
        first_colour, _cosine(out, views[MEAN], cells + 1, end), best_colour,
        _cosine(out, views[SURROUNDINGS], cells + 1, end), math.sqrt(total(change * change)),
        _cosine(out, views[LIFELONG], 0, cells), _cosine(out, views[LIFELONG], cells + 1, end),
        math.sqrt(total(drift * drift)),
    )  # fmt: skip


@kernel
def _blend_surroundings(layout: Layout, windows: tuple, shape: tuple, views: np.ndarray, rate: float) -> None:
    """Blend in the root mean square of the windows' views."""
    rows, squares = np.empty_like(views[FIRST]), np.zeros_like(views[FIRST])
    none = np.int64(0)  # A literal 0 would have `_view` compiled a second time.
    for window in windows:
        _view(layout, window, shape, views, (none, none), rows)
        for row in range(len(rows)):
            store(load(squares, row) + load(rows, row) * load(rows, row), squares, row)
    for row in range(len(rows)):
        store(sqrt(load(squares, row) / len(windows)), squares, row)
    _blend(views[SURROUNDINGS], squares, rate)

"""Scanning the frame for the target, one tile of fixed cost at a time."""

from __future__ import annotations

import math

import numpy as np

from ..boxes import Box
from ..features.channels import extract
from ..frames import Frame, Layout
from ..jit import kernel
from ..simd import LANES, aligned_map, load, splat, store, total
from .memory import CONTEXT, VARIANCE_FLOOR

TILE = 44
TONE_WEIGHT = 0.4
# Roberts' R2 sequence: however many of its points are taken, they cover a square evenly.
_R2 = (0.7548776662466927, 0.5698402909980532)


def tile_centre(frame: Frame, around: Box, reach: float, turn: int) -> Box:
    """`around`, moved to the turn-th of the places in the frame within `reach` pixels of it."""
    places = []
    for centre, limit, step in zip((around.cx, around.cy), (frame.width, frame.height), _R2, strict=True):
        low, high = max(centre - reach, 0.0), min(centre + reach, limit)
        places.append(low + (0.5 + turn * step) % 1 * (high - low))
    return around.centred(*places)


def scan(
    frame: Frame, near: Box, template: np.ndarray, shape: tuple[int, int], avoid: Box, tile: int = TILE
) -> tuple[float, Box]:
    """The best match for a view, at the size of `near` and in the tile around it, that is not on `avoid`."""
    rows, columns = shape
    left, width, tile_columns = _span(near.cx, near.w * CONTEXT / columns, columns, frame.width, tile)
    top, height, tile_rows = _span(near.cy, near.h * CONTEXT / rows, rows, frame.height, tile)
    window = float(left), float(top), width * tile_columns, height * tile_rows
    avoided = ((avoid.cx - left) / width - columns / 2, (avoid.cy - top) / height - rows / 2)
    match, column, row = _scan(frame.layout, window, (tile_rows, tile_columns), template, shape, avoided)
    return match, near.centred(left + (column + columns / 2) * width, top + (row + rows / 2) * height)


def _span(centre: float, cell: float, pattern: int, limit: int, tile: int) -> tuple[float, float, int]:
    """Along one axis: a tile's start, cell size and cell count. It overhangs the frame by little."""
    overhang = cell * pattern / 4
    count = min(max(math.ceil((limit + 2 * overhang) / cell), pattern + 3), max(tile, pattern + 3))
    last_start = limit + overhang - count * cell
    start = min(max(centre - count * cell / 2, -overhang), last_start)
    start = start if last_start > -overhang else (limit - count * cell) / 2
    # One of the shifts is then exactly none.
    return start + math.remainder(centre - pattern * cell / 2 - start, cell), cell, count


@kernel
def _scan(
    layout: Layout, window: tuple, tile: tuple, template: np.ndarray, shape: tuple, avoid: tuple
) -> tuple[float, int, int]:
    cells = aligned_map(tile[0], tile[1])
    extract(layout, window, cells)
    return _best_match(cells, template, shape, avoid)


@kernel
def _best_match(
    cells: np.ndarray, template: np.ndarray, shape: tuple, avoid: tuple
) -> tuple[float, int, int]:
    """Normalised correlation at every shift, less a penalty for a different mean cell."""
    rows, columns = shape
    count, shifts = rows * columns, cells.shape[1] - columns + 1
    energy = splat(0.0)
    for index in range(count):
        energy += load(template, index) * load(template, index)
    length = math.sqrt(total(energy) + 1e-6)
    # Running sums along the row of each column's cells, and of their squares.
    sums = np.empty((2, cells.shape[1] + 1, LANES), np.float32)
    products = np.empty(shifts, np.float32)
    best, best_column, best_row = -1e9, 0, 0
    for top in range(cells.shape[0] - rows + 1):
        linear = square = splat(0.0)
        for column in range(cells.shape[1] + 1):
            store(linear, sums, 0, column)
            store(square, sums, 1, column)
            for row in range(top, top + rows):
                cell = load(cells, row, min(column, cells.shape[1] - 1))
                linear += cell
                square += cell * cell
        for block in range(0, shifts, 4):
            left = min(block, shifts - 4)
            first = second = third = fourth = splat(0.0)
            for row in range(rows):
                for column in range(columns):
                    known = load(template, row * columns + column)
                    first += load(cells, top + row, left + column) * known
                    second += load(cells, top + row, left + column + 1) * known
                    third += load(cells, top + row, left + column + 2) * known
                    fourth += load(cells, top + row, left + column + 3) * known
            products[left], products[left + 1] = total(first), total(second)
            products[left + 2], products[left + 3] = total(third), total(fourth)
        for left in range(shifts):
            tone = (load(sums, 0, left + columns) - load(sums, 0, left)) / count
            variance = total((load(sums, 1, left + columns) - load(sums, 1, left)) / count - tone * tone)
            tone -= load(template, count)
            match = products[left] / length / math.sqrt((max(variance, 0.0) + VARIANCE_FLOOR) * count)
            match -= TONE_WEIGHT * math.sqrt(total(tone * tone))
            if match > best and (abs(left - avoid[0]) > columns / 2 or abs(top - avoid[1]) > rows / 2):
                best, best_column, best_row = match, left, top
    return best, best_column, best_row

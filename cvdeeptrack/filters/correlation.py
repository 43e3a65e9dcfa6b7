"""A correlation filter confined to the target's box and tied to its past (after STRCF, Li et al. 2018)."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from ..features.channels import standardise
from ..jit import brief_kernel, inner
from ..simd import LANES, aligned_map, load, store, total
from .fourier import (
    analysis_factors,
    analysis_matrix,
    conjugate_product,
    correlate,
    forward,
    inverse,
    synthesis_factors,
    synthesis_matrix,
)

GRID = 40
SUPPORT = 1.2
"""The filter's sides, in the target's: its outline is part of its look."""
_VARIANCE_FLOOR = 0.01 / LANES


def _positions(count: int) -> np.ndarray:
    """Cell centres, measured from the centre of a run of cells."""
    return np.arange(count) - (count - 1) / 2


@functools.cache
def _window_matrices(grid: int) -> tuple[np.ndarray, np.ndarray]:
    # A Hann window, scaled so that a standardised map has unit energy before it.
    taper = np.cos(np.pi * _positions(grid) / grid) ** 2 / math.sqrt(grid * math.sqrt(LANES))
    analysis = analysis_factors(analysis_matrix(grid, _positions(grid)) * taper)
    return analysis, synthesis_matrix(grid, np.arange(grid) - grid // 2)


@functools.cache
def _support_matrices(grid: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    analysis, synthesis = analysis_matrix(grid, _positions(count)), synthesis_matrix(grid, _positions(count))
    return analysis_factors(analysis), synthesis_factors(synthesis)


def _support_profile(cells: float) -> np.ndarray:
    offsets = np.abs(_positions(min(4 * math.ceil(cells / 4), GRID)))
    return np.clip(cells / 2 - offsets + 0.5, 0, 1).astype(np.float32)


class CorrelationFilter(NamedTuple):
    """Scores every shift of a target in a GRID x GRID map. Shift (0, 0) is response[GRID // 2, GRID // 2]."""

    template: np.ndarray
    """The filter's spectrum."""
    mask: np.ndarray
    sigma: float
    window_matrices: tuple[np.ndarray, ...]
    support_matrices: tuple[np.ndarray, ...]

    @classmethod
    def empty(cls, columns: float, rows: float, sigma: float) -> CorrelationFilter:
        """From the target's size and the label's spread, in cells."""
        mask = np.outer(_support_profile(rows * SUPPORT), _support_profile(columns * SUPPORT))
        matrices = (*_support_matrices(GRID, mask.shape[0]), *_support_matrices(GRID, mask.shape[1]))
        template = aligned_map(GRID, GRID)
        template[:] = 0
        return cls(template, mask, sigma, _window_matrices(GRID), matrices)


@inner
def respond(model: CorrelationFilter, cells: np.ndarray, response: np.ndarray) -> None:
    """Fill in the response to a map. The map is overwritten by its spectrum, for `fit_filter`."""
    analysis, synthesis = model.window_matrices
    # One energy for every map makes the stiffness mean the same in every scene.
    standardise(cells.reshape(1, -1, LANES), _VARIANCE_FLOOR)
    forward(analysis, analysis, cells, cells)
    correlate(cells, model.template, synthesis, response)


@inner
def fit_filter(
    model: CorrelationFilter, spectrum: np.ndarray, across: float, down: float, stiffness: float, steps: int
) -> None:
    """Fit a map whose target is that many cells off centre. `stiffness` resists the change.

    Each step solves every frequency by Sherman-Morrison, then confines the result to the mask.
    """
    template, mask, sigma = model.template, model.mask, model.sigma
    analysis_down, synthesis_down, analysis_across, synthesis_across = model.support_matrices
    grid = len(spectrum)
    label = np.empty((2, grid), np.complex64)
    for index in range(grid):
        omega = 2 * math.pi * (index // 2) / grid * (-1 if index % 2 else 1)
        height = math.sqrt(2 * math.pi) * sigma * math.exp(-0.5 * (omega * sigma) ** 2)
        label[0, index] = complex(height * math.cos(omega * down), -height * math.sin(omega * down))
        label[1, index] = complex(height * math.cos(omega * across), -height * math.sin(omega * across))
    support = aligned_map(mask.shape[0], mask.shape[1])
    for _ in range(steps):
        for row in range(grid):
            for column in range(0, grid, 2):
                real, imag = load(spectrum, row, column), load(spectrum, row, column + 1)
                output_real, output_imag = conjugate_product(spectrum, template, row, column)
                wanted = label[0, row] * label[1, column]
                rate = np.float32(1) / (total(real * real + imag * imag) + np.float32(stiffness))
                error_real = (wanted.real - total(output_real)) * rate
                error_imag = (wanted.imag - total(output_imag)) * rate
                solved_real = load(template, row, column) + real * error_real + imag * error_imag
                solved_imag = load(template, row, column + 1) + imag * error_real - real * error_imag
                store(solved_real, template, row, column)
                store(solved_imag, template, row, column + 1)
        inverse(synthesis_down, synthesis_across, template, support)
        for row in range(mask.shape[0]):
            for column in range(mask.shape[1]):
                store(load(support, row, column) * mask[row, column], support, row, column)
        forward(analysis_down, analysis_across, support, template)


@inner
def vertex(before: float, peak: float, after: float) -> float:
    """Where a Gaussian through three evenly spaced values peaks, from the middle one."""
    if not peak > 0:
        return 0.0
    fall_before, fall_after = -math.log(max(before / peak, 0.05)), -math.log(max(after / peak, 0.05))
    return min(max(0.5 * (fall_before - fall_after) / max(fall_before + fall_after, 1e-6), -0.5), 0.5)


@brief_kernel
def find_peak(response: np.ndarray) -> tuple[float, float, float]:
    """The highest point's column and row, refined between cells by fitting a Gaussian, and its height."""
    rows, columns = response.shape
    best, top, left = response[rows // 2, columns // 2], rows // 2, columns // 2
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            if response[row, column] > best:
                best, top, left = response[row, column], row, column
    across = vertex(response[top, left - 1], best, response[top, left + 1])
    down = vertex(response[top - 1, left], best, response[top + 1, left])
    return left + across, top + down, float(best)

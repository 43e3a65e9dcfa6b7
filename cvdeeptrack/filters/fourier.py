"""Two-dimensional Fourier transforms of 16-channel maps, as small matrix products.

At 40x40 cells these beat library FFTs: all channels go through at once, a window folds into the matrix,
and a filter's small support makes its transforms cheaper still.

The spectrum of an NxN map is another NxN map. Columns 2k and 2k+1 hold the real and imaginary parts of
horizontal frequency k; rows 2k and 2k+1 hold vertical frequencies +k and -k. Nyquist is left out.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..jit import inner
from ..simd import LANES, load, splat, store, total


def analysis_matrix(size: int, positions: np.ndarray) -> np.ndarray:
    """Rows of cosines and sines, for samples at `positions` (in cells from the origin)."""
    angles = 2 * np.pi * np.arange(size // 2)[:, None] * positions / size
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(size, -1).astype(np.float32)


def synthesis_matrix(size: int, positions: np.ndarray) -> np.ndarray:
    """The inverse of `analysis_matrix`, evaluated at `positions`."""
    weights = np.where(np.arange(size) < 2, 1, 2) / size
    return np.ascontiguousarray(analysis_matrix(size, positions).T * weights, np.float32)


@inner
def _multiply_transposing(matrix: np.ndarray, source: np.ndarray, out: np.ndarray) -> None:
    """out[m, row] = sum over n of matrix[m, n] * source[row, n]. The matrix has a multiple of 4 rows."""
    for row in range(source.shape[0]):
        for block in range(0, matrix.shape[0], 4):
            first = second = third = fourth = splat(0.0)
            at = np.uint32(block)
            for inner_index in range(matrix.shape[1]):
                cell = load(source, row, inner_index)
                first += cell * matrix[at, inner_index]
                second += cell * matrix[at + np.uint32(1), inner_index]
                third += cell * matrix[at + np.uint32(2), inner_index]
                fourth += cell * matrix[at + np.uint32(3), inner_index]
            store(first, out, block, row)
            store(second, out, block + 1, row)
            store(third, out, block + 2, row)
            store(fourth, out, block + 3, row)


@inner
def _separable(down: np.ndarray, across: np.ndarray, source: np.ndarray, out: np.ndarray) -> None:
    halfway = np.empty((across.shape[0], source.shape[0], LANES), np.float32)
    _multiply_transposing(across, source, halfway)
    _multiply_transposing(down, halfway, out)


@inner
def forward(down: np.ndarray, across: np.ndarray, cells: np.ndarray, spectrum: np.ndarray) -> None:
    """Transform `cells` with two analysis matrices."""
    _separable(down, across, cells, spectrum)
    for row in range(0, spectrum.shape[0], 2):
        for column in range(0, spectrum.shape[1], 2):
            cos_cos, cos_sin = load(spectrum, row, column), load(spectrum, row, column + 1)
            sin_cos, sin_sin = load(spectrum, row + 1, column), load(spectrum, row + 1, column + 1)
            store(cos_cos - sin_sin, spectrum, row, column)
            store(0.0 - cos_sin - sin_cos, spectrum, row, column + 1)
            store(cos_cos + sin_sin, spectrum, row + 1, column)
            store(sin_cos - cos_sin, spectrum, row + 1, column + 1)


@inner
def inverse(down: np.ndarray, across: np.ndarray, spectrum: np.ndarray, cells: np.ndarray) -> None:
    """Transform back with two synthesis matrices. This overwrites `spectrum`."""
    for row in range(0, spectrum.shape[0], 2):
        for column in range(0, spectrum.shape[1], 2):
            plus_real, plus_imag = load(spectrum, row, column), load(spectrum, row, column + 1)
            minus_real, minus_imag = load(spectrum, row + 1, column), load(spectrum, row + 1, column + 1)
            store((plus_real + minus_real) * 0.5, spectrum, row, column)
            store((plus_imag + minus_imag) * -0.5, spectrum, row, column + 1)
            store((minus_imag - plus_imag) * 0.5, spectrum, row + 1, column)
            store((minus_real - plus_real) * 0.5, spectrum, row + 1, column + 1)
    _separable(down, across, spectrum, cells)


@inner
def correlate(spectrum: np.ndarray, template: np.ndarray, synthesis: np.ndarray, out: np.ndarray) -> None:
    """The correlation of two maps, summed over channels, from their spectra."""
    size = spectrum.shape[0]
    product = np.empty((size, size), np.float32)
    for row in range(0, size, 2):
        for column in range(0, size, 2):
            plus_real, plus_imag = conjugate_product(spectrum, template, row, column)
            minus_real, minus_imag = conjugate_product(spectrum, template, row + 1, column)
            product[row, column] = total(plus_real + minus_real) * np.float32(0.5)
            product[row, column + 1] = total(plus_imag + minus_imag) * np.float32(-0.5)
            product[row + 1, column] = total(minus_imag - plus_imag) * np.float32(0.5)
            product[row + 1, column + 1] = total(minus_real - plus_real) * np.float32(0.5)
    halfway = np.empty((size, size), np.float32)
    _scalar_product(synthesis, product, halfway)
    _scalar_product(synthesis, halfway, out)


@inner
def conjugate_product(spectrum: np.ndarray, template: np.ndarray, row: int, column: int) -> tuple[Any, Any]:
    """spectrum * conj(template) at one frequency, channel by channel."""
    real, imag = load(spectrum, row, column), load(spectrum, row, column + 1)
    template_real, template_imag = load(template, row, column), load(template, row, column + 1)
    return real * template_real + imag * template_imag, imag * template_real - real * template_imag


@inner
def _scalar_product(matrix: np.ndarray, source: np.ndarray, out: np.ndarray) -> None:
    """out = (matrix @ source).T for square arrays of 16 to 48 a side."""
    size = len(matrix)
    middle, last = min(LANES, size - LANES), size - LANES
    line = np.empty(size, np.float32)
    for row in range(size):
        first = second = third = splat(0.0)
        for index in range(size):
            first += load(source, index, 0) * matrix[row, index]
            second += load(source, index, middle) * matrix[row, index]
            third += load(source, index, last) * matrix[row, index]
        store(first, line, 0)
        store(second, line, middle)
        store(third, line, last)
        for column in range(size):
            out[column, row] = line[column]

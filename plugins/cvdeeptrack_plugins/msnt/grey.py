"""The paper's input: a box's grey pixels."""

from __future__ import annotations

import math

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.patches import resample
from cvdeeptrack.frames import Frame, Layout
from cvdeeptrack.jit import inner, kernel

from .architectures import Architecture

# How much of a pixel's surroundings is taken from it, and how slowly they fade with distance.
SHADING = 0.9
FADE = 0.7
# In grey levels squared. It keeps a flat patch's noise from being stretched into a pattern.
VARIANCE_FLOOR = 2.0
# In standard deviations. Beyond it contrast counts for little more, so a highlight cannot decide alone.
KNEE, GAIN = 0.6, 1.5


@inner
def _smooth_transposing(source: np.ndarray, fade: float, out: np.ndarray) -> None:
    """Exponential smoothing down and then up the columns of `source`, which it overwrites."""
    rows, columns = source.shape
    for row in range(1, rows):
        for column in range(columns):
            source[row, column] += (source[row - 1, column] - source[row, column]) * np.float32(fade)
    for row in range(rows - 2, -1, -1):
        for column in range(columns):
            source[row, column] += (source[row + 1, column] - source[row, column]) * np.float32(fade)
    for row in range(rows):
        for column in range(columns):
            out[column, row] = source[row, column]


@kernel
def _sample(layout: Layout, windows: np.ndarray, taper: np.ndarray, out: np.ndarray) -> None:
    rows, columns = out.shape[1], out.shape[2]
    patch = np.empty((rows, columns), np.uint32)
    blurred, halfway = np.empty((rows, columns), np.float32), np.empty((columns, rows), np.float32)
    for index in range(len(windows)):
        resample(layout, (windows[index, 0], windows[index, 1], windows[index, 2], windows[index, 3]), patch)
        grey = out[index]
        for row in range(rows):
            for column in range(columns):
                pixel = patch[row, column]
                level = np.int32(29 * (pixel & 255) + 150 * (pixel >> 8 & 255) + 77 * (pixel >> 16 & 255))
                grey[row, column] = blurred[row, column] = np.float32(level) / np.float32(256)
        _smooth_transposing(blurred, FADE, halfway)
        _smooth_transposing(halfway, FADE, blurred)
        total = squares = np.float32(0)
        for row in range(rows):
            for column in range(columns):
                grey[row, column] -= blurred[row, column] * np.float32(SHADING)
                total += grey[row, column]
                squares += grey[row, column] * grey[row, column]
        mean = total / np.float32(grey.size)
        gain = np.float32(1 / math.sqrt(squares / grey.size - mean * mean + VARIANCE_FLOOR))
        for row in range(rows):
            for column in range(columns):
                value = (grey[row, column] - mean) * gain
                grey[row, column] = value / np.sqrt(np.float32(KNEE**2) + value * value) * taper[row, column]


class GreySampler:
    """Shading is taken out: broad light and dark areas match too much of any background."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        # A patch's rim is mostly background, so it counts for less.
        hann = np.outer(*(np.hanning(side + 2)[1:-1] for side in (architecture.height, architecture.width)))
        self.taper = (GAIN * np.sqrt(hann / hann.mean())).astype(np.float32)

    def learn(self, frame: Frame, target: Box) -> None:
        """Grey levels do not depend on the target."""

    def sample(self, frame: Frame, windows: np.ndarray, typical: Box) -> np.ndarray:
        """One row per window, with about zero mean and unit variance."""
        out = np.empty((len(windows), self.architecture.height, self.architecture.width), np.float32)
        _sample(frame.layout, windows, self.taper, out)
        return out.reshape(len(windows), -1)

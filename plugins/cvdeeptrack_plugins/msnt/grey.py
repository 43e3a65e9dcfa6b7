"""The paper's input: a box's grey pixels."""

from __future__ import annotations

import math

import numpy as np

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.patches import resample
from cvdeeptrack.frames import Frame, Layout
from cvdeeptrack.jit import kernel

from .architectures import Architecture

# In grey levels squared. It keeps a flat patch's noise from being stretched into a pattern.
VARIANCE_FLOOR = 25.0


@kernel
def _sample(layout: Layout, windows: np.ndarray, patch: np.ndarray, out: np.ndarray) -> None:
    pixels = patch.reshape(-1)
    for row in range(len(windows)):
        resample(layout, (windows[row, 0], windows[row, 1], windows[row, 2], windows[row, 3]), patch)
        total = squares = 0
        for index in range(len(pixels)):
            pixel = pixels[index]
            grey = np.int32(29 * (pixel & 255) + 150 * (pixel >> 8 & 255) + 77 * (pixel >> 16 & 255))
            out[row, index] = grey
            total += grey
            squares += grey * grey
        mean = total / len(pixels)
        gain = np.float32(1 / math.sqrt(squares / len(pixels) - mean * mean + VARIANCE_FLOOR * 256**2))
        for index in range(len(pixels)):
            out[row, index] = (out[row, index] - np.float32(mean)) * gain


class GreySampler:
    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture

    def learn(self, frame: Frame, target: Box) -> None:
        """Grey levels do not depend on the target."""

    def sample(self, frame: Frame, windows: np.ndarray, typical: Box) -> np.ndarray:
        """One row per window, with zero mean and about unit variance."""
        patch = np.empty((self.architecture.height, self.architecture.width), np.uint32)
        out = np.empty((len(windows), patch.size), np.float32)
        _sample(frame.layout, windows, patch, out)
        return out

"""A one-dimensional correlation filter over a ladder of box sizes (DSST, Danelljan et al. 2014)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..boxes import Box
from ..features.channels import extract, grid_for
from ..frames import Frame, Layout
from ..jit import brief_kernel, inner, kernel
from ..simd import LANES, load, splat, store, total

RUNGS = 9
CELLS = 42
CONTEXT = 1.05
_SIGMA = 0.8


class Ladder(NamedTuple):
    """Views of a box at each rung, as a spectrum along the rungs."""

    box: Box
    spectrum: np.ndarray
    steps: float
    """From the box to the target."""


class ScaleFilter:
    """Finds how many steps a box has changed by; one step multiplies its sides by `step`."""

    def __init__(self, frame: Frame, box: Box, step: float) -> None:
        self.step = math.log(step)
        self.shape = rows, columns = grid_for(box, CELLS)
        self.numerator = np.zeros((RUNGS // 2 + 1, 2, rows * columns, LANES), np.float32)
        self.denominator = np.zeros(RUNGS // 2 + 1)
        self.learn(self.look(frame, box), box, 1.0)

    def plan(self, box: Box) -> tuple:
        """What `climb` needs for a box of this size."""
        return box.w * CONTEXT, box.h * CONTEXT, self.step, self.shape, self.numerator, self.denominator

    def look(self, frame: Frame, box: Box) -> Ladder:
        return Ladder(box, *climb(frame.layout, box.cx, box.cy, self.plan(box)))

    def learn(self, ladder: Ladder, target: Box, rate: float) -> None:
        steps = math.log(target.size / ladder.box.size) / self.step
        _learn(ladder.spectrum, steps, rate, self.numerator, self.denominator)


@kernel
def climb(layout: Layout, cx: float, cy: float, plan: tuple) -> tuple[np.ndarray, float]:
    """The spectrum of a ladder around this centre, and the target's steps on it."""
    width, height, step, (rows, columns), numerator, denominator = plan
    spectrum = np.empty(numerator.shape, np.float32)
    half = len(spectrum) - 1
    rungs = 2 * half + 1
    ladder = np.empty((rungs, rows, columns, LANES), np.float32)
    for rung in range(rungs):
        w, h = width * math.exp(step * (rung - half)), height * math.exp(step * (rung - half))
        extract(layout, (cx - w / 2, cy - h / 2, w, h), ladder[rung])
    basis = np.empty((half + 1, 2, rungs), np.float32)
    for frequency in range(half + 1):
        for rung in range(rungs):
            taper = math.cos(math.pi * (rung - half) / (rungs + 1)) ** 2
            angle = 2 * math.pi * frequency * (rung - half) / rungs
            basis[frequency, 0, rung] = taper * math.cos(angle)
            basis[frequency, 1, rung] = -taper * math.sin(angle)
    for row in range(rows):
        for column in range(columns):
            for frequency in range(half + 1):
                real = imag = splat(0.0)
                for rung in range(rungs):
                    cell = load(ladder, rung, row, column)
                    real += cell * basis[frequency, 0, rung]
                    imag += cell * basis[frequency, 1, rung]
                store(real, spectrum, frequency, 0, row * columns + column)
                store(imag, spectrum, frequency, 1, row * columns + column)
    return spectrum, _best_step(spectrum, numerator, denominator)


@inner
def _best_step(spectrum: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> float:
    half = len(spectrum) - 1
    output = np.empty((half + 1, 2))
    for frequency in range(1, half + 1):
        real = imag = splat(0.0)
        for cell in range(spectrum.shape[2]):
            seen_real, seen_imag = load(spectrum, frequency, 0, cell), load(spectrum, frequency, 1, cell)
            known_real, known_imag = load(numerator, frequency, 0, cell), load(numerator, frequency, 1, cell)
            real += seen_real * known_real + seen_imag * known_imag
            imag += seen_imag * known_real - seen_real * known_imag
        output[frequency, 0] = total(real) / (denominator[frequency] + 0.01)
        output[frequency, 1] = total(imag) / (denominator[frequency] + 0.01)
    best, best_value = 0.0, -1e30
    for spacing, reach in ((0.5, 2 * half - 2), (0.1, 4), (0.02, 4)):
        centre = best
        for index in range(2 * reach + 1):
            # Outwards from the centre, so that a tie changes nothing.
            steps = centre + spacing * ((index + 1) // 2) * (1 if index % 2 else -1)
            value = 0.0
            for frequency in range(1, half + 1):
                angle = 2 * math.pi * frequency * steps / (2 * half + 1)
                value += output[frequency, 0] * math.cos(angle) - output[frequency, 1] * math.sin(angle)
            if value > best_value:
                best, best_value = steps, value
    return best


@brief_kernel
def _learn(
    spectrum: np.ndarray, steps: float, rate: float, numerator: np.ndarray, denominator: np.ndarray
) -> None:
    for frequency in range(len(spectrum)):
        omega = 2 * math.pi * frequency / (2 * len(spectrum) - 1)
        height = rate * math.exp(-0.5 * (omega * _SIGMA) ** 2)
        cosine, sine = height * math.cos(omega * steps), height * math.sin(omega * steps)
        energy = splat(0.0)
        for cell in range(spectrum.shape[2]):
            real, imag = load(spectrum, frequency, 0, cell), load(spectrum, frequency, 1, cell)
            energy += real * real + imag * imag
            # The offset keeps an empty channel from decaying into slow denormal numbers.
            kept_real = load(numerator, frequency, 0, cell) * (1 - rate) + 1e-20
            kept_imag = load(numerator, frequency, 1, cell) * (1 - rate) + 1e-20
            store(kept_real + real * cosine - imag * sine, numerator, frequency, 0, cell)
            store(kept_imag + real * sine + imag * cosine, numerator, frequency, 1, cell)
        denominator[frequency] += rate * (total(energy) - denominator[frequency])

"""The locator's trainable layers: a 1x1 convolution, a ReLU and a 3x3 convolution (section 3.4)."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

HIDDEN = 24
LEAK = 0.1
# For the first layer and the second.
FIRST_SPREADS = (0.002, 0.03)
ADAM_RATES = (0.002, 0.005)
SGD_RATE, SGD_CLIP = 0.002, 10.0
_TAPS = 9


class Head:
    """Features are N x cells x channels, and heat maps N x cells, on a square grid.

    At this size autograd and torch's convolutions cost more than the arithmetic, so both layers are matrix
    products and the gradients are written out.
    """

    def __init__(self, features: Tensor, rng: np.random.Generator) -> None:
        _, cells, channels = features.shape
        layers = zip(FIRST_SPREADS, ((channels, HIDDEN), (HIDDEN, _TAPS)), strict=True)
        self.weights = [features.new_tensor(rng.normal(0, spread, shape)) for spread, shape in layers]
        side = round(cells**0.5)
        numbers = np.pad(np.arange(cells).reshape(side, side), 1, constant_values=cells)
        windows = np.lib.stride_tricks.sliding_window_view(numbers, (3, 3))
        # Each cell's nine neighbours. Those outside the map name one more cell, which holds zeros.
        self.neighbours = torch.tensor(windows.reshape(cells, _TAPS), device=features.device)

    def __call__(self, features: Tensor) -> Tensor:
        return self._forward(features)[1]

    def gradients(self, features: Tensor, labels: Tensor) -> list[Tensor]:
        """Of half the squared error in eq. 3, per sample."""
        hidden, heat = self._forward(features)
        error = (heat - labels) / len(features)
        by_tap = functional.pad(error, (0, 1))[:, self.neighbours.flip(1)].flatten(0, 1)
        hidden = hidden.flatten(0, 1)
        by_hidden = (by_tap @ self.weights[1].T) * torch.where(hidden > 0, 1.0, LEAK)
        return [(by_hidden.T @ features.flatten(0, 1)).T, hidden.T @ by_tap]

    def _forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = functional.leaky_relu_(features @ self.weights[0], LEAK)
        by_tap = functional.pad(hidden @ self.weights[1], (0, 0, 0, 1))
        return hidden, by_tap.gather(1, self.neighbours.expand(len(features), -1, -1)).sum(2)


class Optimiser:
    """Adam, or SGD with the paper's momentum of 0.9.

    No tensor changes in place: multiprocessing shares a tensor's memory between a tracker and its copy.
    """

    def __init__(self, head: Head, adaptive: bool, weight_decay: float) -> None:
        self.head, self.adaptive, self.weight_decay = head, adaptive, weight_decay
        self.means = [torch.zeros_like(weight) for weight in head.weights]
        self.squares = list(self.means)
        self.steps = 0

    def step(self, features: Tensor, labels: Tensor, pace: float) -> None:
        """`pace` scales the learning rate."""
        self.steps += 1
        weights = self.head.weights
        for index, gradient in enumerate(self.head.gradients(features, labels)):
            gradient = weights[index] * self.weight_decay + gradient
            if self.adaptive:
                self.means[index] = self.means[index].lerp(gradient, 0.3)
                self.squares[index] = self.squares[index].lerp(gradient.square().add_(1e-16), 0.02)
                rate = ADAM_RATES[index] * pace * (1 - 0.98**self.steps) ** 0.5
                weights[index] = weights[index].addcdiv(
                    self.means[index], self.squares[index].sqrt(), value=-rate
                )
            else:
                # Clipped, so that one odd frame cannot make a long run diverge.
                gradient /= (gradient.norm() / SGD_CLIP).clamp(min=1)
                self.means[index] = gradient.add_(self.means[index], alpha=0.9)
                weights[index] = weights[index].add(self.means[index], alpha=-SGD_RATE * pace)

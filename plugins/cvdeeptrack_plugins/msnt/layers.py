"""A fully connected layer, and the optimiser that trains a list of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

# Little momentum: an update is often one step, and should follow its own batch.
ADAM_BETAS = (0.5, 0.99)
SGD_MOMENTUM = 0.9
# Longer gradients are shortened to this: unlike Adam, SGD can diverge on one odd batch.
SGD_GRADIENT_LIMIT = 10.0
_FLUSH_PERIOD = 128


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, device: torch.device) -> Layer:
        weight = torch.from_numpy(rng.random((inputs, outputs), np.float32)).to(device)
        weight.sub_(0.5).div_(math.sqrt(outputs))  # Wang et al. 2017, eq. 11
        return cls(weight.requires_grad_(), torch.zeros(outputs, device=device, requires_grad=True))

    def __call__(self, values: Tensor) -> Tensor:
        return torch.addmm(self.bias, values, self.weight)


class Optimiser:
    """Fused SGD or Adam through torch's functions: its optimiser classes take a second to import."""

    def __init__(self, layers: Sequence[Layer], method: str) -> None:
        self.method = method
        self.tensors = [tensor for layer in layers for tensor in layer]
        self.velocities = [torch.zeros_like(tensor) for tensor in self.tensors]
        self.powers = [torch.zeros_like(tensor) for tensor in self.tensors if method == "adam"]
        self.counts = [power.new_zeros(()) for power in self.powers]
        self.steps = 0

    def step(self, cost: Tensor, rate: float, decay: float = 0.0) -> None:
        """Descend `cost`, and shrink the weights in proportion to `rate * decay`."""
        gradients = list(torch.autograd.grad(cost, self.tensors))
        with torch.no_grad():
            if self.method == "adam":
                adam(
                    self.tensors, gradients, self.velocities, self.powers, [], self.counts,
                    fused=True, decoupled_weight_decay=True, amsgrad=False, maximize=False,
                    beta1=ADAM_BETAS[0], beta2=ADAM_BETAS[1], eps=1e-8, lr=rate, weight_decay=decay,
                )  # fmt: skip
            else:
                length = torch.stack([gradient.norm() for gradient in gradients]).norm()
                excess = (length / SGD_GRADIENT_LIMIT).clamp_min(1.0)
                sgd(
                    self.tensors, gradients, list(self.velocities),
                    fused=True, grad_scale=excess, nesterov=False, maximize=False,
                    momentum=SGD_MOMENTUM, dampening=0.0, lr=rate, weight_decay=decay,
                )  # fmt: skip
            self.steps += 1
            if self.steps % _FLUSH_PERIOD == 0:
                # A dead unit's values decay into subnormal numbers, which many CPUs multiply slowly.
                for moment in (*self.velocities, *self.powers):
                    torch.hardshrink(moment, 1e-24, out=moment)
                for tensor in self.tensors:
                    tensor.copy_(torch.hardshrink(tensor, 1e-12))

"""The deep sparse network: the autoencoders' encoders under a logistic output."""

from __future__ import annotations

import itertools
import math
import pickle

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from .architectures import Architecture
from .autoencoder import pretrain
from .layers import Layer, Optimiser
from .params import MSNTParams

# The output learns offsets this many times their size, which puts them on the scale of the logit.
OFFSET_GAIN = 8.0
LARGEST_OFFSET = 0.7
# The length of an input. One length for every target and network lets one learning rate suit them all.
INPUT_LENGTH = 10.0


class SparseNetwork:
    """Rates a patch, and says how far its box is from the target. NumPy in and out."""

    def __init__(
        self,
        architecture: Architecture,
        patches: np.ndarray,
        params: MSNTParams,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        """Train the hidden layers on unlabelled `patches`."""
        self.params, self.device = params, device
        self.centre = torch.from_numpy(patches).to(device).mean(0)
        self.gain = INPUT_LENGTH / math.sqrt(architecture.inputs)
        widths = itertools.pairwise((architecture.inputs, *architecture.hidden))
        self.hidden = [Layer.random(below, above, rng, device) for below, above in widths]
        self.output = Layer.random(architecture.hidden[-1], 5 if params.regression else 1, rng, device)
        pretrain(self.hidden, self._standardised(patches), params, rng)
        self.optimiser = Optimiser([*self.hidden, self.output], params.optimiser)

    def __getstate__(self) -> bytes:
        """As bytes, or multiprocessing would share the tensors, and a copy would train its original too."""
        return pickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def score(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's confidence, and its offsets to the target (0 without `regression`)."""
        outputs = self._forward(patches)
        confidence = outputs[:, 0].double().sigmoid().cpu().numpy()  # Wang et al. 2017, eq. 4
        if not self.params.regression:
            return confidence, np.zeros((len(patches), 4))
        return confidence, (outputs[:, 1:].cpu().numpy() / OFFSET_GAIN).clip(-LARGEST_OFFSET, LARGEST_OFFSET)

    def fit(self, patches: np.ndarray, labels: np.ndarray, rate: float) -> None:
        """One step. A row of `labels` is a confidence, four offsets and the offsets' weight."""
        wanted = torch.from_numpy(labels).to(self.device)
        with torch.enable_grad():
            outputs = self._forward(patches)
            cost = binary_cross_entropy_with_logits(outputs[:, 0], wanted[:, 0])
            if self.params.regression:
                errors = (outputs[:, 1:] - wanted[:, 1:5] * OFFSET_GAIN).square()
                cost = cost + (errors * (wanted[:, 5:] * self.params.regression)).mean()
        self.optimiser.step(cost, rate, self.params.weight_decay)

    def _standardised(self, patches: np.ndarray) -> Tensor:
        return (torch.from_numpy(patches).to(self.device) - self.centre).mul_(self.gain)

    def _forward(self, patches: np.ndarray) -> Tensor:
        values = self._standardised(patches)
        for layer in self.hidden:
            values = layer(values).relu_()
        return self.output(values)

"""Stacked sparse autoencoders, trained greedily (Wang et al. 2017, section 3)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from .layers import Layer, Optimiser
from .params import MSNTParams

# ReLU means can be 0 or pass 1, where eq. 2 has no value.
ACTIVITY_MARGIN = 1e-3


def sparsity_cost(codes: Tensor, target: float) -> Tensor:
    activity = codes.mean(0).clamp(ACTIVITY_MARGIN, 1 - ACTIVITY_MARGIN)  # eq. 3
    return -(target * activity.log() + (1 - target) * (1 - activity).log()).sum()  # eq. 2


def autoencoder_cost(encoder: Layer, decoder: Layer, inputs: Tensor, params: MSNTParams) -> Tensor:
    """Eq. 1, with the reconstruction error averaged over the samples."""
    codes = encoder(inputs).relu()
    error = mse_loss(decoder(codes), inputs, reduction="sum") / len(inputs)
    cost = error + params.sparsity_weight * sparsity_cost(codes, params.sparsity_target)
    if params.weight_penalty:
        cost = cost + params.weight_penalty * (encoder.weight.square().sum() + decoder.weight.square().sum())
    return cost


def pretrain(layers: Sequence[Layer], inputs: Tensor, params: MSNTParams, rng: np.random.Generator) -> None:
    """Train each layer in turn to reconstruct the codes of the one below."""
    for encoder in layers if params.autoencoder_steps else ():
        width, units = encoder.weight.shape
        decoder = Layer.random(units, width, rng, inputs.device)
        optimiser = Optimiser([encoder, decoder], params.optimiser)
        for _ in range(params.autoencoder_steps):
            batch = inputs[rng.permutation(len(inputs))[: params.batch]]
            with torch.enable_grad():
                cost = autoencoder_cost(encoder, decoder, batch, params)
            optimiser.step(cost, params.autoencoder_rate)
        inputs = encoder(inputs).relu()

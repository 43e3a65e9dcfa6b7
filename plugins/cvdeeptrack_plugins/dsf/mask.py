"""The deep feature mask: the channels that matter to a heat-map regressor on frame 1 (section 3.2)."""

from __future__ import annotations

import torch
from torch import Tensor

_DECAY = 0.5
"""Lambda in eq. 1, for cells of unit mean energy."""


def ridge(inputs: Tensor, targets: Tensor, decay: float) -> Tensor:
    """The W that minimises |inputs W - targets|^2 + decay |W|^2, for fewer samples than inputs."""
    gram = inputs @ inputs.T
    gram.diagonal().add_(decay)
    factor = torch.linalg.cholesky_ex(gram).L
    solution = torch.cholesky_solve(targets.reshape(len(inputs), -1), factor)
    return inputs.T @ solution.reshape(targets.shape)


def importances(cells: Tensor, heat: Tensor, weights: Tensor) -> Tensor:
    """Eq. 2 for every channel at once: masking channel i takes w_i f_i from the regressor's output."""
    error = cells @ weights - heat
    return error.square().sum() - 2 * weights * (error @ cells) + weights.square() * cells.square().sum(0)


def select_channels(cells: Tensor, heat: Tensor, count: int) -> Tensor:
    """The `count` most important channels of cells x channels features, given each cell's wanted heat."""
    weights = ridge(cells, heat, _DECAY)  # eq. 1, with a 1x1 convolution
    return importances(cells, heat, weights).argsort(descending=True, stable=True)[:count].sort().values

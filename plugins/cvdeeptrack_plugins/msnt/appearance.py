"""Online training, and the rule for when to update (Wang et al. 2017, section 4.3)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch

from cvdeeptrack.boxes import Box, iou_matrix
from cvdeeptrack.filters.particles import displaced, mean_box, weigh
from cvdeeptrack.frames import Frame

from .architectures import choose_architecture
from .cells import CellSampler
from .grey import GreySampler
from .network import SparseNetwork
from .params import MSNTParams
from .samples import Memory, Samples, draw_negatives, draw_positives, label
from .views import first_views

SAMPLERS: dict[str, type[CellSampler | GreySampler]] = {"channels": CellSampler, "grey": GreySampler}
# Were a training map always cut to the target's size, its sharpness would give a sample's size away.
RESOLUTION_JITTER = 0.15
SAME_MODE_OVERLAP = 0.5


class Judgement(NamedTuple):
    """Particles after the network has seen them, and the state that they point to."""

    particles: np.ndarray
    weights: np.ndarray
    box: Box
    confidence: float


class Appearance:
    """The network, with the samples that it learns from."""

    def __init__(
        self, frame: Frame, box: Box, params: MSNTParams, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.params, self.rng = params, rng
        architecture = choose_architecture(box, params.network)
        self.sampler = SAMPLERS[params.features](architecture)
        self.sampler.learn(frame, box)
        collected = [
            self._collect(view, target, params.first_positives, params.first_negatives)
            for view, target in first_views(frame, box, params.views, rng)
        ]
        near, far = (Samples.joined(*parts) for parts in zip(*collected, strict=True))
        self.positives = Memory(near, params.positives * params.positive_memory)
        self.negatives = Memory(far, params.negatives * params.negative_memory)
        self.network = SparseNetwork(architecture, Samples.joined(near, far).patches, params, device, rng)
        for remaining in range(params.first_steps, 0, -1):
            self._step(
                params.learning_rate * remaining / max(params.first_steps * params.cooldown, remaining)
            )
        self.frames_since_update = 0

    def judge(self, frame: Frame, particles: np.ndarray, around: Box) -> Judgement:
        """Weigh particles of about the size of `around`, and move each by the network's offsets."""
        confidence, offsets = self.network.score(self._patches(frame, particles, around))
        particles = displaced(particles, offsets)
        weights = weigh(confidence / self.params.temperature)  # eq. 8, 9
        best = confidence.argmax()  # eq. 5
        box = Box(*particles[best].tolist())
        if self.params.averaging:
            mode = weights * (iou_matrix(particles, box)[:, 0] > SAME_MODE_OVERLAP)
            box = mean_box(particles, mode / mode.sum())
        return Judgement(particles, weights, box, float(confidence[best]))

    def follow(self, frame: Frame, box: Box, confidence: float | None) -> None:
        """Take a frame's result, and train on it if an update is due."""
        params = self.params
        self.frames_since_update += 1
        unsure = confidence is not None and confidence < params.update_threshold
        if unsure or self.frames_since_update >= params.update_period:  # eq. 10
            self.frames_since_update = 0
            self.remember(frame, box)
            for _ in range(params.update_steps):
                self._step(params.update_rate)

    def remember(self, frame: Frame, box: Box) -> None:
        near, far = self._collect(frame, box, self.params.positives, self.params.negatives)
        self.positives.add(near)
        self.negatives.add(far)
        # Colours come last: a sample must show how a frame looks before anything is learnt from it.
        self.sampler.learn(frame, box)

    def _patches(self, frame: Frame, boxes: np.ndarray, typical: Box) -> np.ndarray:
        context = self.params.context
        windows = displaced(boxes, np.full(boxes.shape, (0.0, 0.0, math.log(context), 0.0)))
        return self.sampler.sample(frame, windows, typical.scaled(context))

    def _collect(self, frame: Frame, target: Box, positives: int, negatives: int) -> tuple[Samples, Samples]:
        params, rng = self.params, self.rng
        boxes = np.concatenate(
            [draw_positives(target, positives, params, rng), draw_negatives(target, negatives, params, rng)]
        )
        typical = target.scaled(*rng.lognormal(0, RESOLUTION_JITTER, 2).tolist())
        samples = Samples(self._patches(frame, boxes, typical), label(boxes, target, params))
        return samples.rows(slice(positives)), samples.rows(slice(positives, None))

    def _step(self, rate: float) -> None:
        params, rng = self.params, self.rng
        positives = min(max(round(params.batch * params.positive_share), 1), params.batch - 1)
        patches, labels = Samples.joined(
            self.positives.draw(positives, params.first_share, rng),
            self.negatives.draw(params.batch - positives, 0.0, rng),
        )
        if params.blend:
            # Clutter over the target teaches the network to ignore what it has not seen before.
            clutter = self.negatives.draw(params.batch, 0.5, rng).patches
            patches += (clutter - patches) * (params.blend * rng.random((params.batch, 1), np.float32))
        self.network.fit(patches, labels, rate)

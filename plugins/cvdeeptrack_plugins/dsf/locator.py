"""The locator: a heat map of the target's centre from ResNet-50's res4a features (section 3.4)."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from cvdeeptrack.boxes import Box
from cvdeeptrack.features.patches import crop_packed
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import SQRT_OFFSET, Backbone

from .head import Head, Optimiser
from .params import DSFParams

STRIDE = 16
SIGMA = 0.3
"""Of the wanted heat, in box sides."""
FIRST_STEPS = 30
RECENT, OLDER = 8, 24
STEPS_PER_SAMPLE = 2
RIVAL, HASTE = 0.5, 2.0
"""Training is this much faster while something else has this share of the highest heat."""
NEARNESS = 4.0
"""A peak counts exp(-NEARNESS d^2) times, at d window sides from where the target was."""
OWN_SHARE, OWN_NEARNESS = 0.5, 30.0
_ENLARGEMENT = 8
_BACKGROUND_HEAT = 0.05
# Of the first frame: the target's offset in cells, mirroring, a turn in degrees, and a blur in pixels.
VIEWS = (
    (0.0, 0.0, False, 0, 0.0),
    (0.5, -0.5, True, 0, 0.0),
    (-0.75, 0.5, False, 0, 1.5),
    (-0.5, -1.0, False, 20, 0.0),
    (1.0, 0.5, False, -20, 0.0),
    (0.3, 0.3, False, 60, 0.0),
    (-0.3, 0.2, False, -60, 0.0),
    (0.2, -0.4, False, 180, 0.0),
)


@dataclass
class HeatMap:
    window: Box
    features: Tensor
    heat: np.ndarray
    """Square. Its cells divide the window evenly."""

    def over(self, origin: tuple[float, float], step: tuple[float, float], count: int) -> np.ndarray:
        """The heat at count x count points of the frame, `step` apart from `origin`."""
        x, y, w, h = self.window
        across, down = len(self.heat) / w, len(self.heat) / h
        to_cells = np.array(
            [
                [step[0] * across, 0, (origin[0] - x) * across - 0.5],
                [0, step[1] * down, (origin[1] - y) * down - 0.5],
            ]
        )
        return cv2.warpAffine(
            self.heat, to_cells, (count, count), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        )

    def at(self, box: Box) -> float:
        return float(self.over((box.cx, box.cy), (1, 1), 1)[0, 0])

    def peak(self, around: Box, nearness: float = NEARNESS) -> Box:
        """`around` moved to the peak."""
        x, y, w, h = self.window
        count = len(self.heat) * _ENLARGEMENT
        heat = cv2.resize(self.heat, (count, count), interpolation=cv2.INTER_LANCZOS4)
        xs, ys = x + (np.arange(count) + 0.5) * w / count, y + (np.arange(count) + 0.5) * h / count
        near = np.outer(*np.exp(-nearness * np.square([(ys - around.cy) / h, (xs - around.cx) / w])))
        row, column = divmod(int(np.argmax(heat * near)), count)
        return around.centred(float(xs[column]), float(ys[row]))

    def refined(self, box: Box) -> Box:
        """Part of the way to the nearest peak, so that the locator does not learn the filter's drift."""
        own = self.peak(box, OWN_NEARNESS)
        return box.centred(box.cx + OWN_SHARE * (own.cx - box.cx), box.cy + OWN_SHARE * (own.cy - box.cy))


Sample = tuple[Tensor, Tensor]


class Locator:
    def __init__(self, backbone: Backbone, params: DSFParams, frame: Frame, box: Box) -> None:
        self.backbone, self.params, self.rng = backbone, params, np.random.default_rng(params.seed)
        self.pixels = params.locator_pixels // STRIDE * STRIDE
        patches, windows = zip(*self._first_views(frame, box), strict=True)
        features = torch.cat([self._features(patch) for patch in patches])
        labels = torch.stack([self._label(window, box) for window in windows])
        self.head = Head(features, self.rng)
        self.optimiser = Optimiser(self.head, params.locator_training == "adam", params.weight_decay)
        for step in range(FIRST_STEPS):
            self.optimiser.step(features, labels, min(1, (step + 1) / 3, 2.1 - 2 * step / FIRST_STEPS))
        self.first: list[Sample] = [
            (view.half(), label) for view, label in zip(features, labels, strict=True)
        ]
        self.recent: deque[Sample] = deque(self.first[:1], RECENT)
        self.older: list[Sample] = self.first[:1]
        self.seen = self.steps_owed = 0
        self.haste = 1.0

    def window(self, box: Box) -> Box:
        context = self.params.locator_context
        if not self.params.square_window:
            return box.scaled(context)
        return box.scaled(*(max(context * box.size / side, 1.5) for side in (box.w, box.h)))

    def look(self, frame: Frame, around: Box) -> HeatMap:
        window = self.window(around)
        features = self._features(self._crop(frame, window))
        heat = self.head(features).reshape(self.pixels // STRIDE, -1).cpu().numpy()
        return HeatMap(window, features[0], heat)

    def remember(self, seen: HeatMap, box: Box) -> None:
        sample = seen.features.half(), self._label(seen.window, box)
        self.recent.append(sample)
        self.seen += 1
        self.steps_owed = STEPS_PER_SAMPLE
        away = (sample[1] < _BACKGROUND_HEAT).cpu().numpy()
        self.haste = HASTE if seen.heat.ravel()[away].max(initial=0) > RIVAL * seen.heat.max() else 1.0
        if len(self.older) < OLDER:
            self.older.append(sample)
        elif self.rng.random() < max(OLDER / self.seen, 0.1):
            self.older[self.rng.integers(OLDER)] = sample

    def train(self) -> None:
        """One step, if any is owed, on the newest sample and one each of the first, recent and older ones."""
        if not self.steps_owed:
            return
        self.steps_owed -= 1
        batch = [self.recent[-1]]
        batch += [group[self.rng.integers(len(group))] for group in (self.first, self.recent, self.older)]
        features, labels = (torch.stack(column) for column in zip(*batch, strict=True))
        self.optimiser.step(features.float(), labels, self.params.update_pace * self.haste)

    def _crop(self, frame: Frame, window: Box) -> np.ndarray:
        # A cell's receptive field is centred on its first pixel, so the crop starts nearly half a cell later.
        shift = (STRIDE - 1) / 2 / self.pixels
        x, y, w, h = window
        return crop_packed(frame, Box(x + shift * w, y + shift * h, w, h), self.pixels, self.pixels)

    def _features(self, patch: np.ndarray) -> Tensor:
        (maps,) = self.backbone(patch[None], "res4a")
        features = maps.permute(0, 2, 3, 1).flatten(1, 2).add_(SQRT_OFFSET).sqrt_()
        features -= features.mean(1, keepdim=True)
        return features.div_(features.square().mean().sqrt() + 1e-4)

    def _label(self, window: Box, box: Box) -> Tensor:
        cells = self.pixels // STRIDE
        centres = (np.arange(cells) + 0.5) / cells
        sigma = SIGMA / max(self.params.locator_context, 3)
        across = np.exp(-0.5 * ((centres - (box.cx - window.x) / window.w) / sigma) ** 2)
        down = np.exp(-0.5 * ((centres - (box.cy - window.y) / window.h) / sigma) ** 2)
        return torch.tensor(
            np.outer(down, across).ravel().round(6), dtype=torch.float32, device=self.backbone.device
        )

    def _first_views(self, frame: Frame, box: Box) -> list[tuple[np.ndarray, Box]]:
        """Plain, mirrored, blurred and turned crops, with the target at different places within a cell."""
        centred = self.window(box)
        cell = centred.w * STRIDE / self.pixels, centred.h * STRIDE / self.pixels
        views = []
        for across, down, mirror, degrees, blur in VIEWS:
            window = centred.centred(box.cx + across * cell[0], box.cy + down * cell[1])
            image: np.ndarray = self._crop(frame, window)[..., None].view(np.uint8)
            target = (
                (self.pixels - STRIDE) / 2 - across * STRIDE,
                (self.pixels - STRIDE) / 2 - down * STRIDE,
            )
            warp = cv2.getRotationMatrix2D(target, degrees, 1)
            if mirror:
                warp[0] = -warp[0] + (0, 0, 2 * target[0])
            image = cv2.warpAffine(image, warp, image.shape[:2], borderMode=cv2.BORDER_REPLICATE)
            if blur:
                image = cv2.GaussianBlur(image, (0, 0), blur)
            views.append((image.view(np.uint32)[..., 0], window))
        return views

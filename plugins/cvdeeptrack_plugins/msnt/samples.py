"""Training samples: drawing them around the target, labelling them and remembering them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvdeeptrack.boxes import Box, iou_matrix
from cvdeeptrack.filters.particles import Spread, copies, offsets_to, propagate

from .params import MSNTParams

POSITIVE_JITTER = Spread(1.0, 1.0, 1.2, 0.7)
NEGATIVE_SIZE, NEGATIVE_SHAPE = 0.15, 0.075
# A box that overlaps the target less has a graded label of 0, and its offsets are not learnt.
LEAST_OVERLAP = 0.3


class Samples(NamedTuple):
    patches: np.ndarray
    labels: np.ndarray
    """For each patch: the confidence to learn, its four offsets to the target, and their weight."""

    @classmethod
    def joined(cls, *parts: Samples) -> Samples:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def rows(self, chosen: slice | np.ndarray) -> Samples:
        return Samples(self.patches[chosen], self.labels[chosen])


def draw_positives(target: Box, count: int, params: MSNTParams, rng: np.random.Generator) -> np.ndarray:
    return propagate(copies(target, count), POSITIVE_JITTER.times(params.positive_spread), rng)


def draw_negatives(target: Box, count: int, params: MSNTParams, rng: np.random.Generator) -> np.ndarray:
    spread = Spread(params.negative_spread, params.negative_spread, NEGATIVE_SIZE, NEGATIVE_SHAPE)
    boxes = propagate(copies(target, 4 * count), spread, rng)
    # Should too few be far enough, the rest are the least near; `label` goes by overlap anyway.
    excess = np.maximum(iou_matrix(boxes, target)[:, 0], params.negative_overlap)
    return boxes[np.argsort(excess, kind="stable")[:count]]


def label(boxes: np.ndarray, target: Box, params: MSNTParams) -> np.ndarray:
    overlap = iou_matrix(boxes, target)[:, 0]
    labels = np.empty((len(boxes), 6), np.float32)
    if params.graded:
        labels[:, 0] = np.maximum(overlap - LEAST_OVERLAP, 0) / (1 - LEAST_OVERLAP)
    else:
        labels[:, 0] = overlap > params.negative_overlap
    labels[:, 1:5] = offsets_to(boxes, target)
    labels[:, 5] = overlap > LEAST_OVERLAP
    return labels


class Memory:
    """The first frame's samples for good, and the latest `capacity` of the others."""

    def __init__(self, first: Samples, capacity: int) -> None:
        self.first, self.capacity, self.added = len(first.patches), capacity, 0
        self.samples = Samples(*(np.pad(array, ((0, capacity), (0, 0))) for array in first))

    def add(self, new: Samples) -> None:
        rows = self.first + (self.added + np.arange(len(new.patches))) % self.capacity
        self.samples.patches[rows], self.samples.labels[rows] = new
        self.added += len(rows)

    def draw(self, count: int, first_share: float, rng: np.random.Generator) -> Samples:
        """A copy of `count` random samples, about `first_share` of them from the first frame."""
        source, place = rng.random((2, count))
        later = min(self.added, self.capacity)
        from_first = source < (first_share if later else 1.0)
        rows = np.where(from_first, place * self.first, self.first + place * later)
        return self.samples.rows(rows.astype(np.intp))

"""Checking trackers against what detections have shown of their targets."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..boxes import Box, iou_matrix, iou_pairs
from ..frames import Frame
from .matching import CROWDED_IOU, Record
from .target import Target

STAYING_SHARE = 0.8
TAKEN_IOU = 0.4
AGREEING_IOU = 0.7
LEAST_LIKENESS = 0.7
CROSSING_ALLOWANCE, LEAST_LEAD = 0.15, 0.02


def has_left(record: Record, frame: Frame, time: int) -> bool:
    """Whether an undetected object's last motion has taken it across the frame's edge."""
    size = frame.width, frame.height
    return record.predicted(time).share_inside(*size) < STAYING_SHARE * record.box.share_inside(*size)


def has_strayed(target: Target, frame: Frame, detected: Sequence[Box]) -> bool:
    """Whether an undetected target's tracker is on another's detection, or on the wrong colours."""
    box = target.result.box
    taken = iou_matrix(box, detected).max(initial=0) > TAKEN_IOU
    return bool(taken) or target.record.likeness(frame, box) < LEAST_LIKENESS


def carry_past_occluders(targets: Sequence[Target], frame: Frame, time: int) -> None:
    """Report a target where its detections' motion puts it, if something has drawn its tracker off.

    The trackers are not touched, and neither is a target that no recent detection has confirmed.
    """
    moving = [target for target in targets if target.record.is_fresh(time)]
    if not moving:
        return
    predicted = [target.record.predicted(time) for target in moving]
    agreement = iou_pairs(predicted, [target.result.box for target in moving])
    visible = [target for target in targets if target.result.found]
    boxes = np.array([target.result.box for target in visible])
    places = {target: index for index, target in enumerate(visible)}
    for target, expected, overlap in zip(moving, predicted, agreement, strict=True):
        found, _, box = target.result
        if found and overlap >= AGREEING_IOU:
            continue
        touching = iou_matrix([expected, box], boxes).max(axis=0) > CROWDED_IOU
        if found:
            touching[places[target]] = False
        likeness = target.record.likeness(frame, expected)
        lead = likeness - target.record.likeness(frame, box)
        # Near another target the colours mislead, so there the prediction needs less support from them.
        if (not found or lead > -CROSSING_ALLOWANCE) if touching.any() else (found and lead > LEAST_LEAD):
            target.report(frame.pixels, expected, likeness)

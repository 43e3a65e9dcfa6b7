"""supervision's Detections in and out of a MultiTracker."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from supervision import Detections

from ...boxes import iou_matrix
from ...multi import MultiTracker


class DetectionTracker:
    """Follows detections through the frames on which the detector does not run."""

    def __init__(self, targets: MultiTracker | None = None) -> None:
        self.targets = MultiTracker() if targets is None else targets
        self._classes: dict[int, tuple[Any, Any]] = {}

    def update(self, image: Any, detections: Detections | None = None) -> Detections:
        """The targets now found, each with its id, its score, and the class of its last detection.

        Pass None on a frame without a detector's opinion; empty detections say that it saw nothing.
        """
        if detections is None:
            self.targets.update(image)
        else:
            corners = detections.xyxy.astype(float)
            boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
            self.targets.sync(image, boxes)
            self._remember_classes(detections, boxes)
        return self._found()

    def _remember_classes(self, detections: Detections, boxes: Any) -> None:
        results = self.targets.results
        ids = list(results)
        unknown = [None] * len(detections)
        class_ids = unknown if detections.class_id is None else detections.class_id
        names = detections.data.get("class_name", unknown)
        self._classes = {identity: self._classes[identity] for identity in ids if identity in self._classes}
        # `sync` has moved each matched or new target onto its detection.
        overlaps = iou_matrix([result.box for result in results.values()], boxes)
        for row, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[row, column] > 0.5:
                self._classes[ids[row]] = class_ids[column], names[column]

    def _found(self) -> Detections:
        results = self.targets.results
        found = np.array([result.found for result in results.values()], bool)
        ids, boxes = np.array(list(results), int)[found], self.targets.getObjects()[found]
        classes = [self._classes.get(identity, (None, None)) for identity in ids]
        class_ids, names = [class_id for class_id, _ in classes], [name for _, name in classes]
        return Detections(
            xyxy=np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
            confidence=np.array([results[identity].score for identity in ids], float),
            class_id=None if None in class_ids else np.array(class_ids, int),
            tracker_id=ids,
            data={} if None in names else {"class_name": np.array(names, str)},
        )

import numpy as np
import pytest

from cvdeeptrack import MultiTracker
from cvdeeptrack.video.scene import Scene

sv = pytest.importorskip("supervision", reason="needs supervision: run .ci/adapters.sh")

from cvdeeptrack.evaluation.adapters.supervision import DetectionTracker  # noqa: E402


def test_ids_and_classes_last_between_detections():
    scene = Scene(200, 150, 48, 12, occluder=False)
    tracker = DetectionTracker()
    for index, (half, (x, y, w, h)) in enumerate(zip(scene, scene.boxes, strict=True)):
        frame = np.hstack([half, half])
        corners = np.array([[x, y, x + w, y + h], [x + 200, y, x + w + 200, y + h]])
        detections = sv.Detections(
            corners, class_id=np.array([7, 3]), data={"class_name": np.array(["a", "b"])}
        )
        tracked = tracker.update(frame, {0: detections, 6: detections[[1, 0]]}.get(index))
        assert (tracked.tracker_id.tolist(), tracked.class_id.tolist()) == ([0, 1], [7, 3])
        assert tracked["class_name"].tolist() == ["a", "b"]
        assert np.diag(sv.box_iou_batch(tracked.xyxy, corners)).min() > 0.7
    assert (sv.BoxAnnotator().annotate(frame.copy(), tracked) != frame).any()


def test_empty_and_classless_detections():
    frame = Scene(200, 150, 48, 1)[0]
    tracker = DetectionTracker(MultiTracker(max_lost=0))
    assert len(tracker.update(frame)) == len(tracker.update(frame, sv.Detections.empty())) == 0
    tracked = tracker.update(frame, sv.Detections(np.array([[20, 60, 70, 120]])))
    assert (tracked.xyxy.tolist(), tracked.class_id) == ([[20, 60, 70, 120]], None)
    assert len(tracker.update(frame, sv.Detections.empty())) == 0

from pathlib import Path

import numpy as np
import pytest
from evaluation_helpers import Square, square_boxes, square_frame

from cvdeeptrack.evaluation import TrackerSpec

pytest.importorskip("motmetrics", reason="needs motmetrics: run .ci/adapters.sh")


def test_the_benchmarks_idf1_counts_identities(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.multi import Crowd, idf1

    boxes, tracker = square_boxes(20), TrackerSpec("square", Square, {})
    frames = [square_frame(box) for box in boxes]
    assert idf1(tracker, Crowd(frames, boxes[:, None])) == 1
    two_people = np.full((20, 2, 4), np.nan)
    two_people[:15, 0], two_people[15:, 1] = boxes[:15], boxes[15:]
    assert idf1(tracker, Crowd(frames, two_people)) == 15 / 20

import numpy as np
import pytest

from cvdeeptrack.evaluation import measure, track_frames
from cvdeeptrack.evaluation.metrics import MEASURES

TARGET, HALF, FAR, ABSENT = (0, 0, 10, 10), (0, 0, 10, 5), (30, 40, 10, 10), (np.nan,) * 4


class Scripted:
    def __init__(self, boxes):
        self.boxes = iter(boxes)

    def init(self, image, box):
        self.first = box

    def update(self, image):
        box = next(self.boxes)
        return (False, (0, 0, 0, 0)) if box is None else (True, box)


def scripted(truth, boxes):
    return track_frames(Scripted(boxes), [None] * len(truth), np.array(truth, float))


def test_measures_worked_out_by_hand():
    # Overlaps: 1, 0.5, 0.5 (lost, so the last box), absent but found, absent and lost, 0.
    run = scripted([TARGET, TARGET, TARGET, ABSENT, ABSENT, TARGET], [HALF, None, TARGET, None, FAR])
    run.seconds[:] = [9, 0.1, 0.1, 0.1, 0.1, 0.6]
    expected = {
        "auc": (20 + 10 + 10 + 0) / 21 / 4,
        "precision": 3 / 4,
        "success": 1 / 4,
        "mean_overlap": 2 / 4,
        "centre_error": (0 + 2.5 + 2.5 + 50) / 4,
        "longterm_f": 1.5 / 4,
        "longterm_precision": 1.5 / 4,
        "longterm_recall": 1.5 / 4,
        "wrongly_found": 2 / 4,
        "fps": 5,
        "init_seconds": 9,
        "frames": 6,
    }
    assert measure([run]) == pytest.approx(expected)
    assert tuple(expected) == MEASURES


def test_clips_weigh_alike_except_in_wrongly_found():
    lost, wrong = scripted([TARGET] * 2, [None]), scripted([TARGET] * 10, [FAR] * 9)
    measures = measure([lost, wrong])
    precision, recall = (1 + 0.1) / 2, (0.5 + 0.1) / 2
    assert measures["auc"] == pytest.approx((1 + 0.1) / 2 * 20 / 21)
    assert measures["longterm_f"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert measures["wrongly_found"] == pytest.approx(9 / 11)


def test_twenty_pixels_is_within_the_precision_threshold():
    assert measure([scripted([TARGET] * 3, [(12, 16, 10, 10), (21, 0, 10, 10)])])["precision"] == 2 / 3


def test_trackers_start_from_whole_pixels():
    tracker = Scripted([])
    run = track_frames(tracker, [None], np.array([[1.6, 2.4, 9.7, 0.3]]))
    assert tracker.first == (2, 2, 10, 1)
    assert measure([run])["fps"] == 0

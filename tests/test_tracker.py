"""The base class and its errors, with plugins that misbehave."""

import math
import pickle

import cv2
import numpy as np
import pytest

from cvdeeptrack import Box, InputError, Result, Tracker

FRAME = np.zeros((100, 100), np.uint8)


class Scripted(Tracker):
    def _start(self, frame, box):
        self.model = box
        if box.w == 13:
            raise MemoryError

    def _track(self, frame):
        return self.answer


def answering(answer):
    tracker = Scripted()
    tracker.init(FRAME, (70, 70, 20, 20))
    tracker.answer = answer
    return tracker


def test_a_plugins_answer_is_clipped_and_made_plain():
    tracker = answering(Result(np.True_, np.float32(1.5), np.array([89.6, -5, 20, 20.25])))
    assert repr(tracker.update(FRAME)) == "(True, (90, 0, 10, 15))"
    assert repr(tracker.result) == repr(Result(True, 1.0, Box(89.6, -5.0, 20.0, 20.25)))


@pytest.mark.parametrize(
    ("score", "box"),
    [(math.nan, (1, 1, 5, 5)), (1, (math.inf, 1, 5, 5)), (1, (1, 1, 0, 5)), (1, (100, 1, 5, 5))],
)
def test_an_unusable_answer_is_lost(score, box):
    tracker = answering(Result(True, score, box))
    assert tracker.update(FRAME) == (False, (0, 0, 0, 0)) and tracker.getTrackingScore() == 0
    assert np.isfinite(tracker.result.box).all() and tracker.result.box.w > 0


def test_a_smaller_frame_loses_the_box_and_then_lets_the_plugin_search():
    tracker = answering(Result(True, 1.0, Box(1, 1, 5, 5)))
    assert [tracker.update(FRAME[:50, :50])[0] for _ in range(2)] == [False, True]


def test_an_init_that_fails_inside_the_plugin_keeps_the_old_track():
    tracker = answering(None)
    with pytest.raises(MemoryError):
        tracker.init(FRAME, (0, 0, 13, 13))
    assert tracker.model == tracker.result.box == (70, 70, 20, 20)


def test_clear_frees_the_model():
    tracker = answering(None)
    tracker.clear()
    assert vars(tracker) == vars(Scripted()) and not tracker.started


def test_other_parameters_are_refused():
    with pytest.raises(InputError, match=r"Scripted\.Params.*got dict"):
        Scripted({"seed": 1})


def test_an_input_error_is_opencvs_and_tells_its_own_story():
    with pytest.raises(cv2.error):
        cv2.resize(None, (1, 1))
    error = pickle.loads(pickle.dumps(InputError("Bad box.")))
    assert isinstance(error, cv2.error) and isinstance(error, ValueError)
    assert (str(error), error.msg, error.err, error.func) == ("Bad box.", "Bad box.", "Bad box.", "")
    assert error.code == cv2.Error.StsBadArg

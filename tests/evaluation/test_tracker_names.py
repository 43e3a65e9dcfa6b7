import itertools

import pytest

from cvdeeptrack import InputError
from cvdeeptrack.evaluation import load_dataset, measure, track_frames, tracker_spec


def test_settings_and_presets_reach_our_trackers():
    params = tracker_spec("MSNT:paper, seed=3,Recovery=off,lost-threshold=0.5").create().params
    assert (params.preset, params.seed, params.recovery, params.lost_threshold) == ("paper", 3, False, 0.5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("opencv-crst", "Did you mean 'opencv-csrt'"),
        ("dcf:recovry=0", "Did you mean 'recovery'"),
        ("dcf:recovery=maybe", "recovery='maybe' is not valid"),
        ("dcf:lost_threshold=7", "out of range"),
        ("dcf:papers", "Unknown preset"),
        ("opencv-kcf:detect_tresh=0", "Did you mean 'detect_thresh'"),
        ("opencv-kcf:detect_thresh=low", "expected float"),
        ("opencv-nano", "needs the model file .*nanotrack_backbone_sim.onnx"),
    ],
)
def test_a_bad_name_says_what_is_wrong(name, message):
    with pytest.raises(InputError, match=message):
        tracker_spec(name)


def follow(data_dir, name, clip_name, count):
    (clip,) = load_dataset(data_dir / "clips/otb" / clip_name)
    tracker = tracker_spec(name, data_dir / "peers").create()
    return track_frames(tracker, itertools.islice(clip.frames(), count), clip.truth[:count])


@pytest.mark.parametrize("name", ["kcf", "csrt", "nano", "vit", "medianflow"])
def test_opencvs_trackers_run_by_name(data_dir, name):
    assert measure([follow(data_dir, f"opencv-{name}", "Car4", 5)])["success"] == 1


def test_settings_reach_opencvs_trackers(data_dir):
    assert not follow(data_dir, "opencv-kcf", "Deer", 6).found.all()
    assert follow(data_dir, "opencv-kcf:detect_thresh=0", "Deer", 6).found.all()

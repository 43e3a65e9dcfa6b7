import numpy as np
import pytest
from evaluation_helpers import Square, square_boxes, write_images
from numpy.testing import assert_array_equal

from cvdeeptrack import registry
from cvdeeptrack.evaluation import Run, load_dataset, measure, metrics

pytest.importorskip("got10k", reason="needs got10k: run .ci/adapters.sh")

from got10k import datasets, experiments
from got10k.utils.metrics import center_error, rect_iou

from cvdeeptrack.evaluation.adapters.got10k import GOT10kTracker


def write_got10k(root):
    boxes = square_boxes(6)
    folder = root / "val/GOT-10k_Val_000001"
    write_images(folder, boxes, "{:08d}.jpg")
    np.savetxt(folder / "groundtruth.txt", boxes, "%.4f", ",")
    (folder.parent / "list.txt").write_text(folder.name)
    (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (96, 64)\n")
    for name, values in {
        "absence": [0, 0, 1, 0, 0, 0],
        "cover": [8, 8, 0, 0, 5, 8],
        "cut_by_image": [0] * 6,
    }.items():
        np.savetxt(folder / f"{name}.label", values, "%d")


def assert_same_clip(clip, files, boxes, absent):
    assert list(map(str, clip.files())) == files
    assert_array_equal(clip.truth, np.where(absent[:, None], np.nan, boxes))
    assert 0 < absent.sum() < len(absent)


def test_got10k_folders_read_as_the_toolkit_reads_them(tmp_path):
    write_got10k(tmp_path)
    files, boxes, meta = datasets.GOT10k(str(tmp_path), "val", return_meta=True)[0]
    assert_same_clip(load_dataset(tmp_path / "val")[0], files, boxes, meta["cover"] == 0)


def test_lasot_folders_read_as_the_toolkit_reads_them(tmp_path):
    folder = tmp_path / "airplane/airplane-1"
    write_images(folder / "img", square_boxes(4), "{:08d}.jpg")
    np.savetxt(folder / "groundtruth.txt", square_boxes(4), "%d", ",")
    for name, text in {"full_occlusion": "0,1,0,0", "out_of_view": "0,0,1,0", "nlp": "a red square"}.items():
        (folder / f"{name}.txt").write_text(text)
    # Its constructor raises a TypeError in got10k 0.1.3; reading a sequence works.
    theirs = object.__new__(datasets.LaSOT)
    theirs.seq_dirs, theirs.anno_files = [str(folder / "img")], [str(folder / "groundtruth.txt")]
    theirs.return_meta = True
    files, boxes, meta = theirs[0]
    assert_same_clip(
        load_dataset(tmp_path)[0], files, boxes, meta["full_occlusion"] + meta["out_of_view"] > 0
    )


def test_published_otb_reads_as_the_toolkit_reads_it(data_dir):
    theirs = datasets.OTB(str(data_dir / "samples/OTB"), download=False)
    for clip, (files, boxes) in zip(load_dataset(data_dir / "samples/OTB"), theirs, strict=True):
        assert list(map(str, clip.files())) == files
        assert_array_equal(clip.truth, boxes - (1, 1, 0, 0))


def test_metrics_equal_the_toolkits():
    rng = np.random.default_rng(0)
    experiment = object.__new__(experiments.ExperimentOTB)  # Its constructor downloads the dataset.
    experiment.nbins_iou, experiment.nbins_ce = 21, 51
    runs, curves = [], []
    for count in (40, 300, 1000):
        truth = rng.integers(20, 60, (count, 4)).astype(float)
        boxes = truth + rng.integers(-18, 19, (count, 4)) * rng.integers(0, 2, (count, 1))
        runs.append(Run(truth, boxes, np.ones(count, bool), np.ones(count), np.ones(count)))
        curves.append(
            experiment._calc_curves(rect_iou(boxes.copy(), truth.copy()), center_error(boxes, truth))
        )
    success, precision = (np.mean(each, axis=0) for each in zip(*curves, strict=True))
    assert metrics.success_curve(runs) == pytest.approx(success)
    assert metrics.precision_curve(runs) == pytest.approx(precision)
    measures = measure(runs)
    assert [measures[key] for key in ("auc", "precision", "success")] == pytest.approx(
        [success.mean(), precision[20], success[10]]
    )


def test_the_toolkit_runs_and_scores_the_adapter(tmp_path):
    write_got10k(tmp_path)
    experiment = experiments.ExperimentGOT10k(
        str(tmp_path), "val", str(tmp_path / "out"), str(tmp_path / "report")
    )
    tracker = GOT10kTracker("dcf:recovery=false")
    experiment.run(tracker)
    assert experiment.report([tracker.name])["dcf_recovery=false"]["overall"]["ao"] > 0.8


def test_rgb_becomes_bgr_and_a_lost_frame_keeps_the_last_box(tmp_path, monkeypatch):
    monkeypatch.setitem(registry._classes, "square", Square)
    boxes = square_boxes(5)
    boxes[2] = np.nan
    write_images(tmp_path, boxes)
    reported, _ = GOT10kTracker("square").track(sorted(map(str, tmp_path.iterdir())), boxes[0])
    assert_array_equal(reported, boxes[[0, 1, 1, 3, 4]])

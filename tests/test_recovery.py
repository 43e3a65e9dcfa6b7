"""Recovery's kernels against NumPy, its parts, and look-alikes. The contract suite covers the rest."""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import cvdeeptrack
from cvdeeptrack.boxes import Box, iou
from cvdeeptrack.features.channels import describe
from cvdeeptrack.frames import Frame
from cvdeeptrack.recovery import judge, memory, search
from cvdeeptrack.recovery.memory import Memory
from cvdeeptrack.recovery.scenery import Scenery
from cvdeeptrack.testing.scenes import START, WALK, film, paste, render

FIRST = Frame(render(START))
ELSEWHERE = Box(220.0, 150.0, 48.0, 48.0)


def reference_view(frame, box):
    cells, patch = describe(frame, box.scaled(memory.CONTEXT), 7, 7)
    tone = cells.mean((0, 1))
    pattern = (cells - tone).ravel()
    blue, green, red = np.moveaxis(patch[..., None].view(np.uint8)[..., :3].astype(int) // 32, 2, 0)
    rows, columns = np.indices(patch.shape)
    weights = np.maximum(0.8 - ((rows - 14.5) ** 2 + (columns - 14.5) ** 2) / 15**2, 0) * (
        (rows + columns + 1) % 2
    )
    colours = np.bincount((blue + 8 * green + 64 * red).ravel(), weights.ravel(), 512) / weights.sum()
    return pattern / np.sqrt(pattern @ pattern + 49 * memory.VARIANCE_FLOOR), tone, np.sqrt(colours)


def test_a_view_and_its_likeness_match_numpy():
    box = START._replace(x=START.x + 5)
    known, seen = reference_view(FIRST, START), reference_view(FIRST, box)
    view = Memory(FIRST, START).view(FIRST, box)
    assert view.rows.ravel() == pytest.approx(np.concatenate(seen), abs=1e-5)
    assert view.likeness.first == pytest.approx(seen[0] @ known[0] / np.linalg.norm(known[0]), abs=1e-4)
    assert view.likeness.first_colour == pytest.approx(seen[2] @ known[2], abs=1e-4)
    assert view.likeness.tone_distance == pytest.approx(np.linalg.norm(seen[1] - known[1]), abs=1e-4)


def test_the_scan_matches_numpy(rng):
    cells, template = rng.random((15, 18, 16), np.float32), rng.normal(0, 1, (21, 16)).astype(np.float32)
    template[:20] -= template[:20].mean(0)
    windows = np.moveaxis(sliding_window_view(cells, (4, 5), (0, 1)), 2, 4).reshape(12, 14, 20, 16)
    tones = windows.mean(2)
    lengths = np.sqrt(((windows - tones[:, :, None]) ** 2).sum((2, 3)) + 20 * memory.VARIANCE_FLOOR)
    expected = (windows * template[:20]).sum((2, 3)) / lengths / np.linalg.norm(template[:20])
    expected -= search.TONE_WEIGHT * np.linalg.norm(tones - template[20], axis=2)
    row, column = map(int, np.unravel_index(expected.argmax(), expected.shape))
    best = search._best_match(cells, template, (4, 5), (-9.0, -9.0))
    assert best == pytest.approx((expected.max(), column, row), abs=1e-4)
    assert search._best_match(cells, template, (4, 5), (float(column), float(row)))[0] < best[0]


def test_tiles_come_to_cover_the_frame():
    centres = [search.tile_centre(FIRST, START, 1000.0, turn) for turn in range(40)]
    counts, *_ = np.histogram2d(
        [box.cx for box in centres], [box.cy for box in centres], 4, [(0, 320), (0, 240)]
    )
    assert counts.min() >= 1 and counts.sum() == 40


def test_a_new_view_is_kept_only_after_a_trusted_wait():
    other = Frame(paste(render(None), START, seed=3))

    def likeness_after(trust):
        known = Memory(FIRST, START)
        for trusted in trust:
            known.follow(known.view(other, START), trusted)
        return known.view(other, START).likeness.best

    wait = [True] * memory.QUARANTINE
    assert likeness_after([*wait, False, *wait]) < 0.5 < 0.9 < likeness_after([*wait, True])


def test_what_stood_beside_the_target_is_scenery_and_the_target_is_not():
    frame = Frame(paste(render(START), ELSEWHERE, seed=3))
    scenery, known = Scenery(frame, START), Memory(frame, START)
    target, other = (
        scenery.match(box, known.view(frame, box).rows, known.shape) for box in (START, ELSEWHERE)
    )
    assert target < 0.4 and other > 0.7


def test_no_evidence_counts_against_the_target():
    assert all(min(weights[:-1]) >= 0 for weights in judge.WEIGHTS.values())


@pytest.fixture(params=["dcf", "msnt", "dsf"])
def tracker(request):
    return cvdeeptrack.create(request.param)


def test_a_twin_that_was_there_all_along_is_not_taken_for_the_target(tracker):
    tracker.init(paste(render(START), ELSEWHERE), START)
    for box in WALK * 2:
        assert tracker.update(paste(render(box if box != WALK[0] else WALK[3]), ELSEWHERE))[0]
    alone = paste(render(None), ELSEWHERE)
    assert not any([tracker.update(alone)[0] for _ in range(25)][2:])


def test_a_track_that_starts_on_black_frames_begins_with_the_first_picture(tracker):
    black = np.zeros_like(render(None))
    tracker.init(black, START)
    assert not tracker.update(black)[0]
    for image in film(WALK):
        assert tracker.update(image)[0]
    assert iou(tracker.result.box, WALK[-1]) > 0.7


def test_a_correction_onto_what_seemed_scenery_holds(tracker):
    image = paste(render(START), ELSEWHERE, seed=3)
    tracker.init(image, START)
    for _ in range(5):
        tracker.update(image)
    tracker.correct(image, ELSEWHERE)
    alone = paste(render(None), ELSEWHERE, seed=3)
    assert all(tracker.update(alone)[0] for _ in range(10))
    assert iou(tracker.result.box, ELSEWHERE) > 0.7


def test_nothing_is_learnt_while_lost():
    tracker = cvdeeptrack.create("dcf")
    tracker.init(render(START), START)
    for image in film([*WALK, None, None]):
        tracker.update(image)
    models = tracker.follower, tracker._judge.memory, tracker._judge.habits
    before = pickle.dumps(models)
    assert not any(tracker.update(image)[0] for image in film([None] * 10))
    assert pickle.dumps(models) == before

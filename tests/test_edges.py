"""The edge network and its cues against NumPy and torch, and the correction that they steer."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters import cues, edges, matching
from cvdeeptrack.filters.correction import handed_over
from cvdeeptrack.filters.moves import STILL, move_between, moved, partly, unmoved
from cvdeeptrack.frames import Frame
from cvdeeptrack.testing.scenes import START, render
from scripts import fit_edges
from scripts.edge_samples import edges_of

FIRST = Frame(render(START))


def test_matching_agrees_with_numpy(rng):
    first = rng.random((16, 16, 5), np.float32)
    later = np.roll(first, (1, -2), (0, 1)) + rng.random(first.shape, np.float32)
    found = np.empty((4, 16, 16), np.float32)
    matching.match(matching.to_planes(later), matching.to_planes(first), found)

    def blocks(plane):
        return 9 * ndimage.uniform_filter(plane, 3, mode="constant")

    def shifted(array, down, across):
        padded = np.pad(array, [(3, 3), (3, 3), (0, 0)][: array.ndim])
        return padded[3 + down : 19 + down, 3 + across : 19 + across]

    seen, known = (cells - cells.mean((0, 1)) for cells in (later, first))
    seen_scale, known_scale = ((blocks((cells**2).sum(2)) + 0.02) ** -0.5 for cells in (seen, known))
    shifts = np.indices((7, 7)).reshape(2, -1).T - 3
    scores = np.array(
        [
            blocks((seen * shifted(known, *by)).sum(2)) * seen_scale * shifted(known_scale, *by)
            for by in shifts
        ]
    )
    weights = np.exp(20 * scores) / np.exp(20 * scores).sum(0)
    inside = (weights * [shifted(np.pad(np.ones((8, 8)), 4), *by) for by in shifts]).sum(0)
    down, across = np.tensordot(shifts.T, weights, 1) * inside / 3
    assert found[3] == pytest.approx(scores.max(0), abs=1e-4)
    assert np.abs(found[:3] - [across, down, inside]).mean() < 0.01  # The kernel approximates exp.
    assert found[:2, 8, 6] * 3 == pytest.approx([2, -1], abs=0.1)


def test_the_kernel_is_the_network_that_was_trained(rng):
    torch.manual_seed(0)
    weights = fit_edges.random_weights(cues.CUES)
    maps = rng.normal(0, 3, (cues.CUES, 16, 16)).astype(np.float32)
    expected = fit_edges.edge_shifts(torch.from_numpy(maps)[None], weights)[0].tolist()
    plain = edges.Weights(*(layer.detach().numpy() for layer in weights))
    assert edges.edge_shifts(maps, plain) == pytest.approx(expected, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("way", [1, 2])
def test_training_turns_the_cues_as_turning_the_video_would(way):
    def cues_and_shifts(images, first, later):
        maps = cues.Cues.anchored(Frame(images[0]), first).look(Frame(images[1]), later).cues
        return maps, [*(edges_of(first) - edges_of(later)), 1]

    images, boxes = [render(START)] * 2, [START, moved(START, (0.15, -0.1, 0.05, 0.1))]
    maps, shifts = (torch.tensor(np.array([part])) for part in cues_and_shifts(images, *boxes))
    if way == 1:
        width = images[0].shape[1]
        images, boxes = (
            [each[:, ::-1] for each in images],
            [Box(width - x - w, y, w, h) for x, y, w, h in boxes],
        )
    else:
        images, boxes = [each.swapaxes(0, 1) for each in images], [Box(y, x, h, w) for x, y, w, h in boxes]
    expected_maps, expected_shifts = cues_and_shifts(images, *boxes)
    maps, shifts = fit_edges.turned(maps, shifts, way)
    assert np.abs(maps[0].numpy() - expected_maps).mean((1, 2)).max() < 0.05
    assert shifts[0].tolist() == pytest.approx(expected_shifts)


def test_the_fitter_measures_each_part_of_a_move_and_knows_an_empty_scene():
    source = cues.Cues.anchored(FIRST, START)
    fitter = edges.EdgeFitter(source.look(FIRST, START).cues)

    def reading(target):
        return fitter.measure(source.look(Frame(render(target)), START).cues)

    assert reading(START).move == pytest.approx(STILL)
    for move in np.concatenate([np.eye(4), -np.eye(4)]) * 0.15:
        assert reading(moved(START, move)).move == pytest.approx(move, abs=0.07)
    assert reading(START).presence > 2 and reading(None).presence < 0


def test_moves_undo_and_a_handover_keeps_the_corrected_box():
    other = Box(70.0, 99.0, 90.0, 30.0)
    move = move_between(START, other)
    assert moved(START, move) == pytest.approx(other) and unmoved(other, move) == pytest.approx(START)
    assert moved(START, partly(move, (1, 1, 0, 0))) == pytest.approx(START.centred(other.cx, other.cy))
    box, rest = handed_over(START, move, 0.0)
    assert moved(box, rest) == pytest.approx(other) and abs(rest[3]) < abs(move[3])


def test_a_small_correction_is_handed_over_only_while_the_target_looks_as_it_did():
    small = (0.1, 0.0, 0.0, 0.0)
    assert handed_over(START, small, 0.5)[0] == START
    assert handed_over(START, small, 0.95)[0].x > START.x


def test_the_slopes_and_the_first_match_agree_with_numpy():
    seen = cues.Cues.anchored(FIRST, START).look(FIRST, moved(START, (0.1, 0.0, 0.1, 0.0)))
    pixels = seen.patch[..., None].view(np.uint8)[..., :3].astype(float)
    steps = np.array([pixels[1:-1, 2:] - pixels[1:-1, :-2], pixels[2:, 1:-1] - pixels[:-2, 1:-1]])
    slopes = np.abs(steps).reshape(2, 16, 4, 16, 12).sum((2, 4))
    expected = np.sqrt(slopes / (slopes.mean() + cues.SLOPE_FLOOR)) / 2
    assert seen.cues[cues.SLOPE_ACROSS :] == pytest.approx(expected, abs=1e-4)
    assert seen.first_match == pytest.approx(seen.cues[3, 4:12, 4:12].mean(), abs=1e-4)

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvdeeptrack import Box, InputError
from cvdeeptrack.boxes import NO_BOX, iou, iou_matrix, iou_pairs, parse_box

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
whole_boxes = st.builds(Box, *[st.integers(0, 20)] * 2, *[st.integers(1, 20)] * 2)
boxes = st.builds(Box, *[st.floats(-150, 150)] * 2, *[st.floats(0.1, 200)] * 2)


def mask(box):
    covered = np.zeros((40, 40), bool)
    covered[box.y : box.y + box.h, box.x : box.x + box.w] = True
    return covered


@seeded
@given(whole_boxes, whole_boxes)
def test_overlap_and_share_agree_with_counting_pixels(first, second):
    one, other = mask(first), mask(second)
    assert iou(first, second) == pytest.approx((one & other).sum() / (one | other).sum())
    assert first.share_inside(25, 15) == pytest.approx(one[:15, :25].sum() / one.sum())


@seeded
@given(boxes, boxes, st.floats(0.1, 10), st.floats(-99, 99))
def test_overlap_is_bounded_symmetric_and_free_of_units(first, second, scale, shift):
    overlap = iou(first, second)
    assert 0 <= overlap <= 1 and iou(first, first) == pytest.approx(1)
    assert iou(second, first) == pytest.approx(overlap)
    moved = np.array([first, second]) * scale + [shift, shift, 0, 0]
    assert iou(*moved) == pytest.approx(overlap, abs=1e-9)


@seeded
@given(st.lists(boxes, max_size=4), st.lists(boxes, max_size=4))
def test_the_matrix_holds_every_pair(first, second):
    expected = np.array([iou(one, other) for one in first for other in second])
    assert iou_matrix(first, second) == pytest.approx(expected.reshape(len(first), len(second)))


@pytest.mark.parametrize("odd", [NO_BOX, (5, 5, -3, -3), *np.where(np.eye(4), math.nan, 5.0)])
def test_an_empty_or_absent_box_overlaps_nothing(odd):
    assert iou(odd, (0, 0, 10, 10)) == iou((0, 0, 10, 10), odd) == iou(odd, odd) == 0


def test_lists_of_unequal_length_are_not_paired():
    with pytest.raises(InputError, match="1 boxes with 2"):
        iou_pairs([NO_BOX], [NO_BOX] * 2)


@seeded
@given(boxes)
def test_pixels_are_inside_the_frame_and_within_rounding(box):
    x, y, w, h = pixels = box.pixels(100, 80)
    clipped = np.clip([box.x, box.y, box.x + box.w, box.y + box.h], 0, [100, 80, 100, 80])
    if pixels == NO_BOX:
        assert min(clipped[2:] - clipped[:2]) <= 0.5
    else:
        assert 0 <= x < x + w <= 100 and 0 <= y < y + h <= 80
        assert np.abs(clipped - [x, y, x + w, y + h]).max() <= (0.5 if min(box.w, box.h) > 2 else 1.5)


@seeded
@given(boxes, st.floats(0.1, 10))
def test_scaling_keeps_the_centre_and_centring_keeps_the_size(box, factor):
    scaled, centred = box.scaled(factor), box.centred(3, 4)
    assert (scaled.cx, scaled.cy, scaled.size) == pytest.approx((box.cx, box.cy, box.size * factor), abs=1e-9)
    assert (centred.cx, centred.cy, centred.w, centred.h) == pytest.approx((3, 4, box.w, box.h))


def test_a_detectors_tensors_are_boxes():
    import torch

    tensor = torch.tensor([1.5, 2, 30, 40], requires_grad=True)
    for value in (tensor, tensor[None], tuple(tensor), tensor.bfloat16()):
        assert parse_box(value, 99, 99) == (1.5, 2, 30, 40)


@pytest.mark.parametrize(
    "value",
    ["1234", ("1", "2", "3", "4"), [True] * 4, ((1, 2), (3, 4)), (1, 2, 3, [4]), (1, 2, 3, None), {}, 5],
)
def test_what_is_not_four_numbers_is_refused(value):
    with pytest.raises(InputError, match="four numbers"):
        parse_box(value, 99, 99)


def test_a_box_in_fractions_of_the_frame_is_explained():
    with pytest.raises(InputError, match="fractions of the frame"):
        parse_box((0.2, 0.2, 0.5, 0.5), 99, 99)

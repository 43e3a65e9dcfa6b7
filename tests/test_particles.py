import numpy as np
import pytest
from scipy import special, stats

from cvdeeptrack.boxes import Box
from cvdeeptrack.filters.particles import (
    Spread,
    carried,
    copies,
    displaced,
    mean_box,
    offsets_to,
    propagate,
    resample,
    weigh,
)

BOX = Box(10.0, 20.0, 40.0, 80.0)


def test_offsets_are_in_box_sides_and_logarithms():
    offsets = np.array([[0.5, -0.25, 0, 0], [0, 0, np.log(2), 0], [0, 0, 0, np.log(2)]])
    expected = [(30, 0, 40, 80), (-10, -20, 80, 160), (-10, 40, 80, 40)]
    np.testing.assert_allclose(displaced(copies(BOX, 3), offsets), expected, atol=1e-9)


def test_offsets_to_a_box_lead_to_it(rng):
    boxes = rng.uniform(1, 300, (200, 4))
    np.testing.assert_allclose(displaced(boxes, offsets_to(boxes, BOX)), copies(BOX, 200), atol=1e-9)


def test_carried_boxes_keep_their_place_in_the_moving_box():
    lower_right = (30.0, 60.0, 20.0, 40.0)
    moved = carried(np.array([BOX, lower_right]), BOX, Box(0.0, 0.0, 10.0, 10.0))
    np.testing.assert_allclose(moved, [(0, 0, 10, 10), (5, 5, 5, 5)])


def test_propagation_is_gaussian_with_the_given_spread(rng):
    x, y, w, h = propagate(copies(BOX, 20_000), Spread(0.1, 0.2, 0.03, 0.05), rng).T
    wider, taller = np.log(w / BOX.w), np.log(h / BOX.h)
    steps = [
        (x + w / 2 - BOX.cx) / 4,
        (y + h / 2 - BOX.cy) / 16,
        (wider + taller) / 0.06,
        (wider - taller) / 0.1,
    ]
    assert all(stats.kstest(step, "norm").pvalue > 0.001 for step in steps)
    np.testing.assert_allclose(np.corrcoef(steps), np.eye(4), atol=0.03)


@pytest.mark.parametrize("scale", [1, 10_000])
def test_weights_are_a_softmax(rng, scale):
    values = rng.standard_normal(50) * scale
    np.testing.assert_allclose(weigh(values), special.softmax(values), atol=1e-15)


def test_nan_weighs_nothing_unless_all_are():
    assert weigh(np.array([np.nan, 3.0, 3.0, -np.inf])).tolist() == [0, 0.5, 0.5, 0]
    assert weigh(np.full(4, np.nan)).tolist() == [0.25] * 4


def test_systematic_resampling_is_unbiased_and_within_one_of_each_share(rng):
    weights = rng.dirichlet(np.full(30, 0.5))
    weights[[0, 7, 29]] = 0
    expected = 100 * weights / weights.sum()
    counts = np.array([np.bincount(resample(weights, 100, rng), minlength=30) for _ in range(2000)])
    assert (counts >= np.floor(expected)).all() and (counts <= np.ceil(expected)).all()
    np.testing.assert_allclose(counts.mean(0), expected, atol=0.05)


def test_the_filter_reaches_the_kalman_posterior(rng):
    particles, mean, variance = copies(BOX, 20_000), BOX.x, 0.0
    for seen in BOX.x + np.array([2.0, 5.0, 4.0, 9.0, 12.0]):
        particles = propagate(particles, Spread(3 / BOX.w, 0, 0, 0), rng)
        particles = particles[resample(weigh(-0.5 * ((particles[:, 0] - seen) / 2) ** 2), 20_000, rng)]
        variance += 3**2
        gain = variance / (variance + 2**2)
        mean, variance = mean + gain * (seen - mean), (1 - gain) * variance
        assert particles[:, 0].mean() == pytest.approx(mean, abs=0.08)
        assert particles[:, 0].var() == pytest.approx(variance, rel=0.06)


def test_the_mean_of_a_half_and_a_double_is_the_box():
    boxes = np.array([BOX.scaled(0.5), BOX.scaled(2), (500, 500, 9, 9)])
    assert mean_box(boxes, np.array([0.5, 0.5, 0.0])) == pytest.approx(BOX)


def test_arrays_that_a_kernel_would_overrun_are_refused(rng):
    with pytest.raises(ValueError, match="shape"):
        displaced(copies(BOX, 3), np.zeros((2, 4)))
    with pytest.raises(ValueError, match="no particles"):
        resample(np.empty(0), 5, rng)

"""DSF's mathematics against torch's autograd and brute force, and its parts on rendered scenes."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import cvdeeptrack
from cvdeeptrack.boxes import iou
from cvdeeptrack.errors import InputError
from cvdeeptrack.filters.moves import moved
from cvdeeptrack.frames import Frame
from cvdeeptrack.networks.backbones import Backbone
from cvdeeptrack.networks.weights import WeightsError
from cvdeeptrack.testing.scenes import START, WALK, film, render
from cvdeeptrack.video.scene import Scene
from cvdeeptrack_plugins.dsf import DSFParams, head, mask
from cvdeeptrack_plugins.dsf.extent import ExtentEstimator
from cvdeeptrack_plugins.dsf.locator import Locator
from cvdeeptrack_plugins.dsf.schedule import Schedule
from cvdeeptrack_plugins.dsf.steps import StepEstimator

pytestmark = pytest.mark.usefixtures("guarded_torch")
FIRST = Frame(render(START))


def test_ridge_solves_equation_1(rng, device):
    inputs, targets = rng.random((20, 50)), rng.random(20)
    expected = np.linalg.solve(inputs.T @ inputs + 0.5 * np.eye(50), inputs.T @ targets)
    solved = mask.ridge(torch.tensor(inputs, device=device), torch.tensor(targets, device=device), 0.5)
    assert solved.cpu().numpy() == pytest.approx(expected)


def test_the_fast_importances_match_masking_each_channel(rng, device):
    cells, heat = (torch.tensor(rng.random(shape), device=device) for shape in ((64, 512), 64))
    weights = mask.ridge(cells, heat, 0.5)
    one_by_one = [
        ((cells * kept) @ weights - heat).square().sum().item() for kept in 1 - torch.eye(512).to(cells)
    ]
    assert mask.importances(cells, heat, weights).tolist() == pytest.approx(one_by_one)
    assert mask.select_channels(cells, heat, 300).tolist() == sorted(np.argsort(one_by_one)[-300:])


def test_the_head_and_its_gradients_match_convolutions_and_autograd(rng, device):
    features, labels = (
        torch.tensor(rng.normal(0, 1, shape), device=device) for shape in ((3, 25, 10), (3, 25))
    )
    model = head.Head(features, rng)
    first, second = (weight.clone().requires_grad_() for weight in model.weights)
    with torch.enable_grad():
        hidden = functional.conv2d(features.transpose(1, 2).reshape(3, 10, 5, 5), first.T[..., None, None])
        heat = functional.conv2d(
            functional.leaky_relu(hidden, head.LEAK), second.reshape(1, -1, 3, 3), padding=1
        )
        expected = torch.autograd.grad((heat.flatten(1) - labels).square().sum() / 2 / 3, (first, second))
    torch.testing.assert_close(model(features), heat.flatten(1))
    torch.testing.assert_close(model.gradients(features, labels), list(expected))


@pytest.mark.parametrize("preset", DSFParams.presets)
def test_the_locator_peaks_on_a_moved_target(preset, device):
    locator = Locator(Backbone.choose("resnet50", device.type, "auto"), DSFParams(preset), FIRST, START)
    seen = locator.look(Frame(render(WALK[-1])), START)
    assert seen.peak(START).distance(WALK[-1]) < 6
    assert seen.at(WALK[-1]) > 2 * locator.look(Frame(render(None)), START).heat.max()


@pytest.mark.parametrize("method", [ExtentEstimator, StepEstimator])
def test_a_scale_estimator_follows_size_and_ratio(method, device):
    estimator = method(Backbone.choose("vgg16", device.type, "auto"), 300, FIRST, START)
    seen = estimator.look(FIRST, START)
    assert getattr(seen, "maps", seen).cells.shape == (64, 300)
    for part in (2, 3):
        for change in (0.15, -0.15):
            frame = Frame(render(moved(START, change * np.eye(4)[part])))
            move = estimator.measure(estimator.look(frame, START)).move
            if method is StepEstimator:  # One step of 1.02, in the sides or in their ratio.
                assert np.exp((part - 1) * move[part]) == pytest.approx(1.02 ** np.sign(change))
            else:
                assert move[part] == pytest.approx(change, abs=0.09)


def test_the_box_regains_its_size_after_each_occlusion():
    scene = Scene(640, 480, 60, seed=7)
    tracker = cvdeeptrack.create("dsf")
    tracker.init(scene[0], scene.boxes[0])
    for index in range(1, len(scene)):
        tracker.update(scene[index])
        if index in (150, len(scene) - 1):
            assert iou(tracker.result.box, scene.boxes[index]) > 0.8


def test_the_paper_updates_periodically_unless_the_peak_is_under_a_tenth():
    def updates(peak):
        schedule = Schedule(DSFParams("paper"))
        return [schedule.advance(peak, peak) or schedule.update_due() for _ in range(100)][-10:]

    assert updates(0.11) == [False, False, False, False, True] * 2
    assert not any(updates(0.09))


@pytest.mark.parametrize(
    "settings",
    [
        {"mask_channels": 512},
        {"scale_estimator": False},
        {"locator": False},
        {"correlation": False},
        {"precision": "float32"},
    ],
    ids=str,
)
def test_each_ablation_tracks(settings, device):
    tracker = cvdeeptrack.create("dsf", device=device.type, **settings)
    tracker.init(render(START), START)
    assert all(tracker.update(image)[0] for image in film(WALK[1:]))
    assert iou(tracker.result.box, WALK[-1]) > 0.7


def test_it_refuses_to_have_neither_filter_nor_locator():
    with pytest.raises(InputError, match="nothing to track with"):
        cvdeeptrack.create("dsf", locator=False, correlation=False)


def test_without_weights_it_refuses_to_start(tmp_path):
    tracker = cvdeeptrack.create("dsf", weights=tmp_path)
    with pytest.raises(WeightsError, match="cvdeeptrack fetch"):
        tracker.init(render(START), START)
    assert not tracker.started

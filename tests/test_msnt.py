"""MSNT's mathematics against NumPy, SciPy and torch's own optimisers, and its parts on rendered scenes."""

import copy

import cv2
import numpy as np
import pytest
import torch
from scipy import signal, special, stats

import cvdeeptrack
from cvdeeptrack.boxes import Box, iou, iou_matrix
from cvdeeptrack.errors import InputError
from cvdeeptrack.filters.particles import Spread, copies, displaced, propagate
from cvdeeptrack.frames import Frame
from cvdeeptrack.testing.scenes import START, film, render
from cvdeeptrack_plugins.msnt import MSNTParams, grey
from cvdeeptrack_plugins.msnt.appearance import Appearance
from cvdeeptrack_plugins.msnt.architectures import ARCHITECTURES, choose_architecture
from cvdeeptrack_plugins.msnt.autoencoder import autoencoder_cost, pretrain, sparsity_cost
from cvdeeptrack_plugins.msnt.cells import CellSampler
from cvdeeptrack_plugins.msnt.layers import ADAM_BETAS, SGD_MOMENTUM, Layer, Optimiser
from cvdeeptrack_plugins.msnt.samples import Memory, Samples, draw_negatives, label
from cvdeeptrack_plugins.msnt.views import first_views

CPU = torch.device("cpu")
PAPER = MSNTParams("paper")
pytestmark = pytest.mark.usefixtures("guarded_torch")


def numbers(layer):
    return [tensor.detach().cpu().double().numpy() for tensor in layer]


@pytest.mark.parametrize(
    ("size", "patch", "neurons"),
    [
        ((19, 21), (16, 16), [256, 512, 256, 128, 64]),
        ((5, 70), (16, 16), [256, 512, 256, 128, 64]),
        ((20, 20), (32, 32), [1024, 512, 256, 128, 64]),
        ((40, 60), (32, 32), [1024, 512, 256, 128, 64]),
        ((60, 40), (32, 32), [1024, 512, 256, 128, 64]),
        ((40, 61), (16, 32), [512, 256, 128, 64]),
        ((61, 40), (32, 16), [512, 256, 128, 64]),
    ],
)
def test_the_first_box_chooses_one_of_the_papers_networks(size, patch, neurons):
    chosen = choose_architecture(Box(0, 0, *size))
    assert ((chosen.width, chosen.height), [chosen.inputs, *chosen.hidden]) == (patch, neurons)
    assert choose_architecture(Box(0, 0, *size), "square").inputs == 1024


def test_weights_start_as_in_equation_11(rng):
    weight, bias = numbers(Layer.random(100, 64, rng, CPU))
    assert stats.kstest(weight.ravel() * 8 + 0.5, "uniform").pvalue > 0.001
    assert not bias.any()


def test_the_autoencoder_cost_and_its_gradient_match_numpy(rng, device):
    encoder, decoder = Layer.random(12, 7, rng, device), Layer.random(7, 12, rng, device)
    encoder.bias.add_(0.1)
    decoder.bias.sub_(0.2)
    inputs = rng.standard_normal((20, 12), np.float32)
    (weight, bias), (back_weight, back_bias) = numbers(encoder), numbers(decoder)

    def reference(weight):
        codes = np.maximum(inputs @ weight + bias, 0)
        error = ((inputs - codes @ back_weight - back_bias) ** 2).sum() / 20
        cross_entropy = -(0.05 * np.log(codes.mean(0)) + 0.95 * np.log(1 - codes.mean(0))).sum()
        return error + 0.005 * ((weight**2).sum() + (back_weight**2).sum()) + 0.2 * cross_entropy

    with torch.enable_grad():
        cost = autoencoder_cost(encoder, decoder, torch.from_numpy(inputs).to(device), PAPER)
    assert cost.item() == pytest.approx(reference(weight), rel=1e-5)
    nudges = 1e-6 * np.eye(weight.size).reshape(-1, *weight.shape)
    slopes = [(reference(weight + nudge) - reference(weight - nudge)) / 2e-6 for nudge in nudges]
    (gradient,) = torch.autograd.grad(cost, encoder.weight)
    np.testing.assert_allclose(gradient.cpu().ravel(), slopes, atol=1e-4)


def test_sparsity_costs_least_at_its_target_and_is_finite_for_dead_or_loud_units():
    costs = {
        level: sparsity_cost(torch.full((4, 3), level), 0.05).item() for level in (0.0, 0.04, 0.05, 0.06, 7.0)
    }
    assert np.isfinite(list(costs.values())).all()
    assert min(costs, key=costs.get) == 0.05


def test_greedy_training_makes_every_layer_informative_and_sparse(rng):
    inputs = torch.from_numpy((rng.standard_normal((200, 3)) @ rng.standard_normal((3, 24)) / 2).astype("f4"))
    layers = [Layer.random(24, 32, rng, CPU), Layer.random(32, 16, rng, CPU)]
    controls, control_inputs = copy.deepcopy(layers), inputs
    for stack, weight in ((layers, 1.0), (controls, 0.0)):
        pretrain(stack, inputs, MSNTParams("paper", autoencoder_steps=200, sparsity_weight=weight), rng)
    for layer, control in zip(layers, controls, strict=True):
        codes, control_inputs = layer(inputs).relu(), control(control_inputs).relu()
        gaps = [(made.mean(0) - 0.05).abs().mean() for made in (codes, control_inputs)]
        assert gaps[0] < gaps[1] / 2
        design = np.column_stack([codes, np.ones(200)])
        rebuilt = design @ np.linalg.lstsq(design, inputs.numpy(), rcond=None)[0]
        assert np.var(rebuilt - inputs.numpy()) < 0.5 * inputs.var(0).mean()
        inputs = codes


@pytest.mark.parametrize(("method", "loudness"), [("adam", 1), ("sgd", 1), ("sgd", 100)])
def test_the_optimiser_matches_the_textbook(rng, device, method, loudness):
    layer = Layer.random(5, 3, rng, device)
    optimiser, (weight, _) = Optimiser([layer], method), numbers(layer)
    velocity = power = 0.0
    for step in range(1, 6):
        slope = rng.standard_normal((5, 3), np.float32) * loudness
        with torch.enable_grad():
            cost = (layer.weight * torch.from_numpy(slope).to(device)).sum() + 0 * layer.bias.sum()
        optimiser.step(cost, 0.01, 0.5)
        if method == "sgd":
            velocity = SGD_MOMENTUM * velocity + slope * min(10 / np.linalg.norm(slope), 1) + 0.5 * weight
            weight = weight - 0.01 * velocity
        else:
            first, second = ADAM_BETAS
            velocity, power = first * velocity + (1 - first) * slope, second * power + (1 - second) * slope**2
            weight = weight * 0.995 - 0.01 * velocity / (1 - first**step) / np.sqrt(
                power / (1 - second**step)
            )
    np.testing.assert_allclose(numbers(layer)[0], weight, atol=1e-5)


def test_confidence_is_a_logistic_unit_over_relu_layers(rng, device):
    params = MSNTParams("paper", network="small", first_steps=20)
    network = Appearance(Frame(render(START)), START, params, device, rng).network
    values = patches = rng.standard_normal((9, 256), np.float32)
    values = (values - network.centre.cpu().numpy()) * network.gain
    for weight, bias in map(numbers, network.hidden):
        values = np.maximum(values @ weight + bias, 0)
    weight, bias = numbers(network.output)
    confidence, offsets = network.score(patches)
    np.testing.assert_allclose(confidence, special.expit(values @ weight + bias)[:, 0], rtol=1e-4)
    assert not offsets.any()


@pytest.mark.parametrize("network", ARCHITECTURES)
def test_each_network_rates_the_target_highest_and_leads_particles_to_it(rng, device, network):
    appearance = Appearance(Frame(render(START)), START, MSNTParams(network=network), device, rng)
    target = START.centred(START.cx + 30, START.cy + 20)
    frame = Frame(render(target))
    particles = propagate(copies(target, 60), Spread(0.12, 0.12, 0.08, 0.05), rng)
    judged = appearance.judge(frame, particles, target)
    assert iou(judged.box, target) > 0.85
    assert iou_matrix(judged.particles, target).mean() > iou_matrix(particles, target).mean() + 0.05
    assert stats.spearmanr(judged.weights, iou_matrix(particles, target)[:, 0]).statistic > 0.4
    assert appearance.judge(Frame(render(None)), particles, target).confidence < judged.confidence - 0.2


def test_grey_patches_match_opencv_and_scipy(rng):
    image = rng.integers(0, 256, (60, 60, 3), np.uint8)
    pixels = cv2.cvtColor(image[5:37, 9:25].astype(np.float32), cv2.COLOR_BGR2GRAY)
    shading = pixels
    for _ in range(4):  # One pass from each side.
        shading = signal.lfilter([1 - grey.FADE], [1, -grey.FADE], shading, 0, grey.FADE * shading[:1])[0]
        shading = np.rot90(shading, -1)
    detail = pixels - grey.SHADING * shading
    expected = (detail - detail.mean()) / np.sqrt(detail.var() + grey.VARIANCE_FLOOR)
    hann = np.outer(signal.windows.hann(34)[1:-1], signal.windows.hann(18)[1:-1])
    window = Box(9.0, 5.0, 16.0, 32.0)
    patch = grey.GreySampler(ARCHITECTURES["vertical"]).sample(Frame(image), copies(window, 1), window)
    softened = patch.reshape(32, 16) / (grey.GAIN * np.sqrt(hann / hann.mean()))
    np.testing.assert_allclose(softened * grey.KNEE / np.sqrt(1 - softened**2), expected, atol=0.02)


def test_a_cell_patch_is_standardised_and_hardly_depends_on_its_neighbours(rng):
    frame, sampler = Frame(render(START)), CellSampler(ARCHITECTURES["square"])
    sampler.learn(frame, START)
    windows = np.array([START, START.centred(START.cx + 37, START.cy - 22)])
    alone, together = sampler.sample(frame, windows[:1], START), sampler.sample(frame, windows, START)
    np.testing.assert_allclose(together.reshape(2, 64, 16).mean(1), 0, atol=1e-4)
    assert together[0].var() == pytest.approx(1, abs=0.15)
    likeness = np.corrcoef([*alone, *together])[0]
    assert likeness[1] > 0.85 and likeness[2] < 0.3


def test_labels_follow_overlap_and_offsets_lead_to_the_target():
    target = Box(0.0, 0.0, 100.0, 100.0)
    boxes = np.array([target, (0, 0, 65, 100), (0, 0, 20, 100)], float)
    labels = label(boxes, target, MSNTParams())
    assert labels[:, 0] == pytest.approx([1, 0.5, 0]) and labels[:, 5].tolist() == [1, 1, 0]
    np.testing.assert_allclose(displaced(boxes, labels[:, 1:5]), copies(target, 3), atol=1e-4)
    assert label(boxes, target, PAPER)[:, 0].tolist() == [1, 1, 0]


def test_the_paper_preset_starts_with_10_positives_and_100_negatives(rng):
    params = MSNTParams("paper", network="small", first_steps=1, autoencoder_steps=0)
    appearance = Appearance(Frame(render(START)), START, params, CPU, rng)
    kept = [
        memory.samples.labels[: memory.first, 0] for memory in (appearance.positives, appearance.negatives)
    ]
    assert [labels.tolist() for labels in kept] == [[1] * 10, [0] * 100]
    assert iou_matrix(draw_negatives(START, 100, PAPER, rng), START).max() <= PAPER.negative_overlap


def test_updates_follow_equation_10(rng):
    params = MSNTParams("paper", network="small", first_steps=1, autoencoder_steps=0, update_steps=1)
    frame = Frame(render(START))
    appearance = Appearance(frame, START, params, CPU, rng)
    updated = []
    for index in range(1, 121):
        steps = appearance.network.optimiser.steps
        appearance.follow(frame, START, {7: 0.89, 20: 0.9}.get(index, 0.95))
        if appearance.network.optimiser.steps > steps:
            updated.append(index)
    assert updated == [7, 57, 107]


def test_memory_keeps_the_first_frame_and_only_the_latest_of_the_rest(rng):
    def numbered(*values):
        return Samples(*[np.array(values, np.float32)[:, None]] * 2)

    memory = Memory(numbered(1, 2), capacity=4)
    assert set(memory.draw(100, 0.0, rng).patches.ravel()) == {1, 2}
    for start in (10, 20, 30):
        memory.add(numbered(start, start + 1))
    patches, labels = memory.draw(4000, 0.25, rng)
    assert set(patches.ravel()) == {1, 2, 20, 21, 30, 31} and (patches == labels).all()
    assert (patches < 10).mean() == pytest.approx(0.25, abs=0.03)


def test_every_view_has_the_target_in_its_box(rng):
    image = np.zeros((200, 300, 3), np.uint8)
    image[70:130, 120:150] = 255
    views = list(first_views(Frame(image), Box(120.0, 70.0, 30.0, 60.0), 8, rng))
    assert len({view.pixels.tobytes() for view, _ in views}) == 7
    for view, box in views:
        x, y, w, h = box.pixels(view.width, view.height)
        assert view.pixels[y : y + h, x : x + w].mean() > 0.8 * 255


@pytest.mark.parametrize(
    "settings",
    [{"correlation": False}, {"autoencoder_steps": 0}, {"features": "grey"}, {"network": "none"}],
    ids=str,
)
def test_each_ablation_tracks_and_takes_a_correction(settings, device):
    tracker = cvdeeptrack.create("msnt", device=device.type, **settings)
    tracker.init(render(START), START)
    path = [START.centred(START.cx + 3 * step + 90 * (step > 5), START.cy + step) for step in range(1, 12)]
    for step, (image, box) in enumerate(zip(film(path), path, strict=True), 1):
        tracker.correct(image, box) if step == 6 else tracker.update(image)
        assert tracker.result.found and iou(tracker.result.box, box) > 0.7


def test_the_filter_alone_is_dcf_and_the_seed_moves_only_the_network():
    path = [START.centred(START.cx + 2 * step, START.cy).scaled(1.01**step) for step in range(1, 8)]

    def last_box(name, **settings):
        tracker = cvdeeptrack.create(name, **settings)
        tracker.init(render(START), START)
        for image in film(path):
            tracker.update(image)
        return tracker.result.box

    assert last_box("msnt", network="none", seed=5) == pytest.approx(last_box("dcf"))
    assert last_box("msnt", seed=1) != last_box("msnt", seed=2)


def test_it_refuses_to_have_neither_filter_nor_network():
    with pytest.raises(InputError, match="nothing to track with"):
        cvdeeptrack.create("msnt", network="none", correlation=False)

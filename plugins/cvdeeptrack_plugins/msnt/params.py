"""MSNT's settings. Symbols and equation numbers are those of Wang et al. 2017."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from cvdeeptrack.networks.devices import NetworkParams
from cvdeeptrack.params import setting
from cvdeeptrack.recovery import RecoveryParams

from .architectures import ARCHITECTURES

_GIVEN_BY_THE_PAPER = {
    "recovery": False,
    "correlation": False,
    "features": "grey",
    "regression": 0.0,
    "graded": False,
    "averaging": False,
    "rounds": 1,
    "weight_penalty": 0.005,
    "autoencoder_rate": 0.01,
    "learning_rate": 0.01,
    "update_rate": 0.01,
    "cooldown": 0.0,
    "update_threshold": 0.9,
    "update_period": 50,
    "views": 1,
    "blend": 0.0,
    "first_positives": 10,
    "first_negatives": 100,
    "positives": 1,
    "negatives": 100,
    "negative_memory": 1,
}
_LEFT_OPEN_BY_THE_PAPER = {
    "context": 1.5,
    "particles": 500,
    "motion_spread": 0.18,
    "momentum": 0.5,
    "size_spread": 0.025,
    "temperature": 0.02,
    "optimiser": "sgd",
    "weight_decay": 0.03,
    "batch": 48,
    "first_steps": 60,
    "update_steps": 3,
    "positive_spread": 0.01,
    "negative_overlap": 0.4,
    "positive_share": 0.35,
    "first_share": 0.5,
    "positive_memory": 10,
}


class MSNTParams(RecoveryParams, NetworkParams):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "default": {},
        "paper": _GIVEN_BY_THE_PAPER | _LEFT_OPEN_BY_THE_PAPER,
    }

    correlation: bool = setting(True, "Draw particles from a correlation filter. Off: the network is alone.")
    network: str = setting(
        "auto",
        '"auto" chooses by the first box; "square" is the paper\'s SNT; "none" leaves the filter alone.',
        choices=("auto", *ARCHITECTURES, "none"),
    )
    features: str = setting("channels", "The network's input.", choices=("channels", "grey"))
    context: float = setting(1.45, "The side of a patch, in sides of its box.", 1.0, 3.0)

    guided_particles: int = setting(24, "Particles around the filter's peak.", 1, 1000)
    key_period: int = setting(2, "Frames between the network's looks at a clear peak.", 1, 100)
    particles: int = setting(48, "Particles in each round without the filter.", 1, 10_000)
    rounds: int = setting(2, "Rounds of ever narrower sampling per frame without the filter.", 1, 10)
    motion_spread: float = setting(0.25, "A particle's step, in square roots of the box's area.", 0.0, 2.0)
    momentum: float = setting(0.5, "The share of the last frame's motion that particles repeat.", 0.0, 1.0)
    size_spread: float = setting(0.028, "The disturbance of each side, as a share of it.", 0.0, 0.5)
    temperature: float = setting(0.1, "A particle weighs exp(confidence / temperature).", 1e-4, 10.0)
    averaging: bool = setting(True, "Report the weighted mean of the best mode. Off: the best particle.")

    autoencoder_steps: int = setting(10, "Steps per autoencoder; 0 skips the stage.", 0, 10_000)
    autoencoder_rate: float = setting(2e-3, "The autoencoders' learning rate.", 0.0, 0.1)
    sparsity_target: float = setting(0.05, "The mean activation wanted of a unit (rho).", 0.0, 1.0)
    sparsity_weight: float = setting(0.2, "The weight of sparsity in eq. 1 (mu).", 0.0, 100.0)
    weight_penalty: float = setting(0.0, "The weight of the squared weights in eq. 1 (lambda).", 0.0, 1.0)

    optimiser: str = setting("adam", "AdamW, or SGD with momentum.", choices=("adam", "sgd"))
    batch: int = setting(32, "Samples per training step.", 2, 1024)
    first_steps: int = setting(100, "Labelled steps on the first frame.", 1, 10_000)
    learning_rate: float = setting(2e-3, "The rate of those steps.", 0.0, 0.1)
    cooldown: float = setting(0.4, "The last share of them, over which the rate falls to 0.", 0.0, 1.0)
    update_threshold: float = setting(0.0, "Update when the confidence is under this (tau).", 0.0, 1.0)
    update_period: int = setting(3, "Update after at most this many frames (eta).", 1, 1_000_000)
    update_steps: int = setting(1, "Steps per update.", 0, 1000)
    update_rate: float = setting(1e-3, "The rate of those steps.", 0.0, 0.1)
    weight_decay: float = setting(0.1, "Each labelled step shrinks weights by this times the rate.", 0.0, 1.0)
    graded: bool = setting(True, "Label samples by their overlap with the target. Off: 0 or 1.")
    regression: float = setting(2.2, "The weight of learning offsets to the target; 0 for none.", 0.0, 10.0)

    views: int = setting(8, "Views of the first frame: itself, then turned, blurred or mirrored.", 1, 32)
    blend: float = setting(0.5, "The largest share of background mixed into a sample.", 0.0, 1.0)
    first_positives: int = setting(40, "Samples near the target in each view.", 1, 500)
    first_negatives: int = setting(16, "Samples away from it in each view.", 1, 500)
    positives: int = setting(16, "Samples near the target per update.", 1, 500)
    negatives: int = setting(8, "Samples away from it per update.", 1, 500)
    positive_spread: float = setting(0.1, "The positives' jitter, in box sides.", 0.0, 0.5)
    negative_spread: float = setting(0.5, "The negatives' jitter, in box sides.", 0.2, 2.0)
    negative_overlap: float = setting(0.5, "The most that a negative overlaps the target.", 0.0, 0.9)
    positive_memory: int = setting(40, "Updates whose positives are kept.", 1, 200)
    negative_memory: int = setting(20, "Updates whose negatives are kept.", 1, 200)
    positive_share: float = setting(0.7, "The share of positives in a batch.", 0.05, 0.95)
    first_share: float = setting(0.6, "The share of those that come from the first frame.", 0.0, 1.0)

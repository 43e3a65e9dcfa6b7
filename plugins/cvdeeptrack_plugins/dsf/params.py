"""DSF's settings, and the paper's values for them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from cvdeeptrack.networks.devices import NetworkParams
from cvdeeptrack.params import setting
from cvdeeptrack.recovery import RecoveryParams


class DSFParams(RecoveryParams, NetworkParams):
    precision: str = setting(
        "auto", 'Of the backbones: "auto" (int8 on an x86 CPU) or "float32".', choices=("auto", "float32")
    )
    weights: str = setting("", "A folder filled by `cvdeeptrack fetch`. Empty: download on first use.")

    correlation: bool = setting(True, "Use the correlation filters. Off: the networks run on every frame.")
    locator: bool = setting(True, "Use the ResNet locator.")
    scale_estimator: bool = setting(True, "Use the VGG scale estimator.")
    mask_channels: int = setting(300, "Channels of conv4_3 that the mask keeps; 512 is no mask.", 1, 512)
    key_interval: int = setting(5, "Frames between runs of each network while the filter is sure.", 1, 100)

    locator_pixels: int = setting(128, "The locator's crop side, rounded down to a multiple of 16.", 64, 448)
    locator_context: float = setting(3.0, "The locator's crop side, in box sides.", 1.5, 8.0)
    square_window: bool = setting(True, "The locator's crop is square. Off: it has the box's shape.")
    locator_training: str = setting(
        "adam", "Adam, or the paper's SGD with momentum.", choices=("adam", "sgd")
    )
    weight_decay: float = setting(1.5, "Lambda in eq. 3.", 0.0, 10.0)
    scale_method: str = setting(
        "extent",
        '"extent" fits all four edges; "steps" moves size and ratio by 1.02.',
        choices=("extent", "steps"),
    )
    update_interval: int = setting(1, "Frames between training rounds.", 1, 1000)
    update_pace: float = setting(0.04, "The locator's learning rate, over the first frame's.", 0.0, 1.0)
    min_peak: float = setting(0.1, "The locator's peak under which neither network is updated.", 0.0, 1.0)

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "default": {},
        "paper": {
            "recovery": False,
            "correlation": False,
            "locator_context": 2.0,
            "square_window": False,
            "locator_training": "sgd",
            "scale_method": "steps",
            "update_interval": 5,
            "update_pace": 0.15,
        },
    }

"""Measure the activation ranges that the int8 trunks use, and print how far they are from float32.

python -m cvdeeptrack.networks.calibrate VIDEO [VIDEO ...]
"""

from __future__ import annotations

import argparse
import json

import cv2
import numpy as np
import torch
from torch import Tensor

from ..boxes import Box
from ..features.patches import crop_packed
from ..frames import Frame
from .backbones import ARCHITECTURES, RANGES_FILE, Backbone
from .devices import torch_guard

_PATCH_SIDE = 96


def random_patches(videos: list[str], rng: np.random.Generator) -> np.ndarray:
    """One window of each video's first frame; no annotation is used."""
    patches = []
    for video in videos:
        decoded, image = cv2.VideoCapture(video).read()
        if not decoded:
            raise SystemExit(f"Cannot read the video {video}")
        frame = Frame(image)
        side = min(frame.width, frame.height) * rng.uniform(0.2, 1)
        window = Box(rng.uniform(0, frame.width - side), rng.uniform(0, frame.height - side), side, side)
        patches.append(crop_packed(frame, window, _PATCH_SIDE, _PATCH_SIDE))
    return np.stack(patches)


def best_range(maps: Tensor) -> float:
    """The range with the least squared error: clipping a few outliers buys finer steps for the rest."""
    levels = 127 if maps.min() < 0 else 255
    values = maps.abs().flatten()
    values = values[values > 0]
    ranges = (values.max() * torch.linspace(0.2, 1, 33)).tolist()
    errors = [
        float((values - limit).clamp(min=0).square().mean()) + (limit / levels) ** 2 / 12 for limit in ranges
    ]
    return float(f"{ranges[int(np.argmin(errors))]:.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+")
    videos, rng = parser.parse_args().videos, np.random.default_rng(0)
    patches, held_out = random_patches(videos, rng), random_patches(videos, rng)
    ranges = {}
    for architecture in ARCHITECTURES:
        exact = Backbone.choose(architecture, "cpu", "float32")
        names = [layer.name for layer in exact.trunk().layers]
        ranges[architecture] = dict(zip(names, map(best_range, exact(patches, *names)), strict=True))
    RANGES_FILE.write_text(json.dumps(ranges, indent=1) + "\n")
    for architecture, layers in ranges.items():
        last = list(layers)[-1]
        (wanted,) = Backbone.choose(architecture, "cpu", "float32")(held_out, last)
        (got,) = Backbone.choose(architecture, "cpu", "auto")(held_out, last)
        print(f"{architecture} {last}: int8 is {(got - wanted).norm() / wanted.norm():.1%} from float32")


if __name__ == "__main__":
    with torch_guard():
        main()

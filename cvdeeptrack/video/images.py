"""Image files as the frames of a video."""

from __future__ import annotations

import itertools
import os
import re
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)


def numbered_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The folder's images, ordered by the numbers in their names (2.jpg before 10.jpg); maybe none.

    Hidden files and images with no number, such as cover.jpg, are not frames.
    """
    numbered = sorted(
        (numbers, path)
        for path in Path(folder).iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and (numbers := [int(digits) for digits in re.findall(r"\d+", path.stem)])
    )
    for (numbers, path), (next_numbers, next_path) in itertools.pairwise(numbered):
        if next_numbers[: len(numbers)] == numbers or _series(path) != _series(next_path):
            raise InputError(
                f"Cannot order the images in {folder}: {path.name} and {next_path.name} are not two frames"
                " of one numbered series. Keep one series in the folder."
            )
    return [path for _, path in numbered]


def _series(path: Path) -> str:
    return re.split(r"\d", path.stem, maxsplit=1)[0].casefold()


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """The image as BGR, upright, at its own bit depth."""
    data = np.fromfile(path, np.uint8)  # cv2.imread cannot open non-ASCII paths on Windows.
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"Cannot read the image {path}: it is empty, damaged or too large.")
    return image

"""Small datasets and trackers for the evaluation tests. Worker processes import this module."""

import os
import signal
import time
from pathlib import Path

import cv2
import numpy as np

from cvdeeptrack import Box, Params, Result, Tracker, setting

SIDE = 16
WIDTH, HEIGHT = 96, 64


def square_boxes(count):
    return np.array([[8 + index % 60, 20, SIDE, SIDE] for index in range(count)], float)


def square_frame(box, background=0):
    frame = np.full((HEIGHT, WIDTH, 3), background, np.uint8)
    if not np.isnan(box[0]):
        x, y, w, h = map(int, box)
        frame[y : y + h, x : x + w] = (0, 0, 255)
    return frame


def write_images(folder, boxes, pattern="{:04d}.png", first=1, background=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number, box in enumerate(boxes, first):
        cv2.imwrite(str(folder / pattern.format(number)), square_frame(box, background))


def write_clip(folder, boxes=None, background=0):
    boxes = square_boxes(8) if boxes is None else boxes
    write_images(folder / "img", boxes, background=background)
    np.savetxt(folder / "groundtruth.txt", boxes, "%g", ",")
    return folder


class SquareParams(Params):
    shift: float = setting(0.0, "Pixels to be wrong by.")
    fault: str = setting("none", "What to do on a grey background.", choices=("none", "raise", "die", "slow"))
    log: str = setting("", "A folder in which each start on a clip leaves a file.")


class Square(Tracker):
    """Finds the red pixels, so its boxes are exact and known."""

    Params = SquareParams

    def _start(self, frame, box):
        if self.params.log and frame.width == WIDTH:
            Path(self.params.log, f"{os.getpid()}-{time.monotonic_ns()}").touch()

    def _track(self, frame):
        if frame.width == WIDTH and frame.pixels[0, 0, 0] > 50:
            if self.params.fault == "raise":
                raise RuntimeError("<grey>")
            if self.params.fault == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.params.fault == "slow":
                time.sleep(float(os.environ.get("SQUARE_DELAY", 0)))
        x, y, w, h = cv2.boundingRect((frame.pixels[..., 2] > 200).astype(np.uint8))
        return Result(w > 0, 1.0, Box(x + self.params.shift, y, w, h))

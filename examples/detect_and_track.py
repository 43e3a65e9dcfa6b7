"""Run a detector every few frames and track in between, with an id that stays on each target.

    python examples/detect_and_track.py [SOURCE] [--every N] [--output FILE] [--no-window]

The detector here finds whatever moves before a fixed camera. Any function from a frame to a list of
(x, y, w, h) boxes can take its place.
"""

import argparse
import contextlib
import sys
from pathlib import Path

import cv2
import numpy as np

import cvdeeptrack
from cvdeeptrack.video.drawing import Painter, to_bgr8
from cvdeeptrack.video.paths import check_outputs
from cvdeeptrack.video.sources import open_source
from cvdeeptrack.video.window import Window
from cvdeeptrack.video.writer import VideoWriter


class MotionDetector:
    """OpenCV's background subtractor, and a box around each large blob."""

    def __init__(self):
        self.background = cv2.createBackgroundSubtractorMOG2(history=100, varThreshold=32)

    def __call__(self, frame):
        mask = self.background.apply(to_bgr8(frame))
        moving = (mask == 255).astype(np.uint8)  # 127 marks shadows.
        if moving.mean() > 0.5:  # The light changed, or the camera moved.
            return []
        moving = cv2.morphologyEx(moving, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        moving = cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((15, 7), np.uint8))
        blobs = cv2.connectedComponentsWithStats(moving)[2][1:]
        return blobs[blobs[:, cv2.CC_STAT_AREA] > moving.size / 1000, :4]


def track(source, name, every):
    """Yield each frame with its results by id."""
    detect = MotionDetector()
    # A target is dropped once the detector has missed it three times running.
    trackers = cvdeeptrack.MultiTracker(name, max_lost=3 * every - 1)
    for index, frame in enumerate(source):
        before = set(trackers.ids)
        if index % every == 0:
            trackers.sync(frame, detect(frame))
        else:
            trackers.update(frame)
        for identity in sorted(before ^ set(trackers.ids)):
            print(f"Frame {index}: #{identity} {'left' if identity in before else 'appeared'}", flush=True)
        yield frame, trackers.results


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("source", nargs="?", default="0", help="camera index, video, image folder or URL")
    parser.add_argument("--tracker", default="dcf", type=str.lower, choices=cvdeeptrack.available())
    parser.add_argument("--every", type=int, default=5, metavar="N", help="frames between detections")
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write the video")
    parser.add_argument("--no-window", action="store_true", help="for a machine with no display")
    args = parser.parse_args()
    if args.every < 1:
        parser.error("--every must be 1 or more")

    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open_source(args.source, read_ahead=True))
        writer = window = None
        if args.output:
            check_outputs({"--output": args.output}, source.files)
            writer = stack.enter_context(contextlib.closing(VideoWriter(args.output, source.fps)))
        if not args.no_window:
            fps = None if source.live else source.fps
            window = stack.enter_context(Window("detections", fps, "Use --no-window."))
        painter = Painter()
        for frame, results in track(source, args.tracker, args.every):
            canvas = painter.paint(frame, results, f"{len(results)} targets")
            if writer:
                writer.write(canvas)
            if window and window.show(canvas) == "q":
                return
        print(source.problem or "The video has ended.")


if __name__ == "__main__":
    try:
        main()
    except (cvdeeptrack.InputError, cvdeeptrack.PluginError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)

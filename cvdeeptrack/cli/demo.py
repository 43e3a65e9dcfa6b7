"""`cvdeeptrack demo`: our trackers beside OpenCV's KCF on a scene that needs no download."""

from __future__ import annotations

import argparse
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..boxes import Box
from ..evaluation.metrics import Run, measure
from ..evaluation.trackers import TrackerSpec, tracker_spec
from ..evaluation.tracking import Recorder, one_thread, warm_up
from ..tracker import Result, Tracker
from ..video.drawing import Painter
from ..video.paths import check_outputs
from ..video.scene import Scene
from ..video.writer import VideoWriter

_OFFLINE_TRACKERS = ("dcf", "msnt")
# By default KCF gives up early, so it is also shown with that turned off.
_PEERS = ("opencv-kcf", "opencv-kcf:detect_thresh=0")
_COLUMNS = ("mean overlap", "found in view", "lost when hidden", "frames/s")


class Attempt(NamedTuple):
    name: str
    run: Run
    results: list[Result]


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "demo",
        help="track a rendered scene beside OpenCV's KCF, and write the video",
        description="Track a rendered scene, print overlap and speed beside KCF's, and write the video.",
    )
    parser.add_argument(
        "--tracker",
        action="append",
        metavar="NAME",
        help=f"NAME or NAME:KEY=VALUE,...; repeat for more (default: {' and '.join(_OFFLINE_TRACKERS)})",
    )
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="the video (default: demo.mp4, or the next free name)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    has_kcf = hasattr(cv2, "TrackerKCF_create")
    names = [*(args.tracker or _OFFLINE_TRACKERS), *(_PEERS if has_kcf else ())]
    specs = [tracker_spec(name) for name in dict.fromkeys(names)]
    scene, output = Scene(), args.output or _free_name()
    check_outputs({"--output": output})
    with contextlib.closing(VideoWriter(output, scene.fps)) as writer:
        hidden = np.count_nonzero(scene.visible == 0)
        print(f"A balloon, {len(scene)} frames of {scene.width}x{scene.height}, hidden in {hidden}.\n")
        width = max(map(len, names))
        print("tracker".ljust(width), *_COLUMNS, sep="  ", flush=True)
        attempts = []
        for spec in specs:
            attempts.append(attempt(spec, scene))
            cells = map(str.rjust, _figures(attempts[-1].run, scene), map(len, _COLUMNS))
            print(spec.name.ljust(width), *cells, sep="  ", flush=True)
        for picture in side_by_side(attempts, scene):
            writer.write(picture)
    if not has_kcf:
        print("\nKCF is left out: it comes only with opencv-contrib-python.")
    print(f"\nWrote {output}.")
    return 0


def attempt(spec: TrackerSpec, scene: Scene) -> Attempt:
    """One timed pass over the scene."""
    tracker = spec.create()
    recorder, results = Recorder(tracker, scene.groundtruth), []
    run = recorder.run
    with one_thread():
        warm_up(spec)
        for index, frame in enumerate(scene):
            recorder.feed(frame)
            recorded = Result(bool(run.found[index]), np.nan, Box(*run.boxes[index]))
            results.append(tracker.result if isinstance(tracker, Tracker) else recorded)
    return Attempt(spec.name, run, results)


def side_by_side(attempts: Sequence[Attempt], scene: Scene) -> Iterator[np.ndarray]:
    """The scene with a panel for each attempt, two to a row."""
    painters = [Painter() for _ in attempts]
    for index, frame in enumerate(scene):
        panels = [
            cv2.rectangle(painter.paint(frame, {"": results[index]}, name), (0, 0, *frame.shape[1::-1]), 0)
            for painter, (name, _, results) in zip(painters, attempts, strict=True)
        ]
        if len(panels) > 1 and len(panels) % 2:
            panels.append(np.zeros_like(frame))
        yield cv2.vconcat([cv2.hconcat(panels[first : first + 2]) for first in range(0, len(panels), 2)])


def _figures(run: Run, scene: Scene) -> tuple[str, ...]:
    measures = measure([run])
    on_target = run.found & (run.overlaps > 0)
    return (
        f"{measures['mean_overlap']:.2f}",
        f"{on_target[scene.visible > 0.99].mean():.0%}",
        f"{1 - run.found[scene.visible == 0].mean():.0%}",
        f"{measures['fps']:.0f}",
    )


def _free_name() -> Path:
    """A file that the user did not name is never replaced."""
    names = itertools.chain(["demo.mp4"], (f"demo-{number}.mp4" for number in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.exists())

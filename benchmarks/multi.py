"""MultiTracker beside OpenCV's with CSRT: overlap, speed, identities, cores, many targets and memory."""

from __future__ import annotations

import argparse
import functools
import importlib.util
import itertools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from cvdeeptrack import MultiTracker
from cvdeeptrack.boxes import iou_matrix, iou_pairs
from cvdeeptrack.evaluation import TrackerSpec
from cvdeeptrack.evaluation.tracking import first_box, one_thread, warm_up
from cvdeeptrack.video.scene import Scene
from cvdeeptrack.video.sources import open_source

from .common import (
    OURS,
    Output,
    Table,
    data,
    in_fresh_process,
    milliseconds,
    options,
    resident_megabytes,
    seconds_for,
    spec,
    times,
)  # fmt: skip

DETECTION_INTERVAL = 10
LEGACY = "cv2.legacy.MultiTracker, CSRT"


class Crowd(NamedTuple):
    frames: list[np.ndarray]
    truth: np.ndarray
    """Frames by targets by x, y, w, h; NaN where a target is absent."""


@functools.cache
def crowds(limit: int | None) -> dict[str, Crowd]:
    found = {}
    for folder in sorted(data("clips", "multi").iterdir()):
        with open_source(next(folder.glob("video.*"))) as video:
            frames = list(itertools.islice(video, limit))
        rows = np.loadtxt(folder / "gt.txt", delimiter=",")
        rows = rows[(rows[:, 0] <= len(frames)) & (rows[:, 6] != 0)]  # MOTChallenge ignores rows flagged 0.
        ids, targets = np.unique(rows[:, 1], return_inverse=True)
        truth = np.full((len(frames), len(ids), 4), np.nan)
        truth[rows[:, 0].astype(int) - 1, targets] = rows[:, 2:6] - (1, 1, 0, 0)
        found[folder.name] = Crowd(frames, truth)
    return found


def started(tracker: TrackerSpec | None, frame: np.ndarray, boxes: Any, workers: int = 1) -> Any:
    """Our MultiTracker of `tracker`, or for None OpenCV's own."""
    legacy: Any = cv2.legacy
    group = MultiTracker(workers=workers) if tracker else legacy.MultiTracker_create()
    if tracker:
        warm_up(tracker)
    for box in boxes:
        member = tracker.create() if tracker else legacy.TrackerCSRT_create()
        group.add(member, frame, first_box(np.array([box])))
    return group


def follow_first_boxes(tracker: TrackerSpec | None, crowd: Crowd) -> tuple[float, float]:
    """Mean overlap and seconds in `update`, until the last of the first frame's targets has left."""
    truth = crowd.truth[:, ~np.isnan(crowd.truth[0, :, 0])]
    visible = ~np.isnan(truth[..., 0])
    count = np.flatnonzero(visible.any(axis=1))[-1] + 1
    group = started(tracker, crowd.frames[0], truth[0])
    reported, seconds = [np.round(truth[0])], 0.0
    for frame in crowd.frames[1:count]:
        start = time.perf_counter()
        _, boxes = group.update(frame)
        seconds += time.perf_counter() - start
        reported.append(np.where(boxes[:, 2:3] > 0, boxes, reported[-1]))  # A lost row keeps its last box.
    return iou_pairs(reported, truth[:count])[visible[:count].ravel()].mean(), seconds


def overlap(args: argparse.Namespace) -> Table:
    """Mean IoU from the first frame's boxes, and speed on one thread"""
    trackers = {LEGACY: None} | {name: spec(name) for name in args.trackers}
    scenes = crowds(args.frames)
    figures = np.array(
        [[follow_first_boxes(each, crowd) for each in trackers.values()] for crowd in scenes.values()]
    )
    overlaps, seconds = figures[..., 0].T, figures[..., 1].sum(axis=0)
    rows = [
        [name, *(f"{value:.3f}" for value in [*own, own.mean()]), times(seconds[0] / spent)]
        for name, own, spent in zip(trackers, overlaps, seconds, strict=True)
    ]
    return [["Tracker", *scenes, "Mean", "Speed"], *rows]


def idf1(tracker: TrackerSpec, crowd: Crowd) -> float:
    import motmetrics

    group, events = MultiTracker(tracker.create), motmetrics.MOTAccumulator(auto_id=True)
    for index, (frame, truth) in enumerate(zip(*crowd, strict=True)):
        present = np.flatnonzero(~np.isnan(truth[:, 0]))
        _, boxes = group.update(frame) if index % DETECTION_INTERVAL else group.sync(frame, truth[present])
        found = boxes[:, 2] > 0
        overlaps = iou_matrix(truth[present], boxes[found])
        events.update(
            present, np.array(group.ids, int)[found], np.where(overlaps >= 0.5, 1 - overlaps, np.nan)
        )
    return motmetrics.metrics.create().compute(events, metrics=["idf1"], return_dataframe=False)["idf1"]


def identity(args: argparse.Namespace) -> Table:
    """IDF1 by motmetrics, with sync on the true boxes every 10th frame"""
    scenes = crowds(args.frames)
    scores = {name: [idf1(spec(name), crowd) for crowd in scenes.values()] for name in args.trackers}
    rows = [[name, *(f"{value:.3f}" for value in [*own, np.mean(own)])] for name, own in scores.items()]
    return [["Tracker", *scenes, "Mean"], *rows]


def tiled(count: int, length: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Frames of one size with 200 separate targets, and the first boxes of `count` of them."""
    scene = Scene(144, 108, 40, length, occluder=False)
    corners = [(column * scene.width, row * scene.height, 0, 0) for row in range(10) for column in range(20)]
    return [np.tile(frame, (10, 20, 1)) for frame in scene], scene.boxes[0] + np.resize(corners, (count, 4))


def update_seconds(tracker: TrackerSpec | None, count: int, updates: int, workers: int = 1) -> float:
    frames, boxes = tiled(count, updates + 1)
    group = started(tracker, frames[0], boxes, workers)
    return sum(seconds_for(group.update, frame) for frame in frames[1:]) / updates


def cores(args: argparse.Namespace) -> Table:
    """16 targets, two workers against one (the median of three turns each)"""
    rows = [["Tracker", "One, ms", "Two, ms", "Speed-up"]]
    for name in args.trackers:
        turns = [
            [update_seconds(spec(name), 16, args.updates, workers) for workers in (1, 2)] for _ in range(3)
        ]
        one, two = np.median(turns, axis=0)
        rows.append([name, milliseconds(one), milliseconds(two), times(one / two)])
    return rows


def targets(args: argparse.Namespace) -> Table:
    """Milliseconds per target and update, by the number of targets"""
    rows = [["Tracker", *map(str, args.counts)]]
    for name in args.trackers:
        costs = [update_seconds(spec(name), count, args.updates) / count for count in args.counts]
        rows.append([name, *map(milliseconds, costs)])
    # Two updates are enough: CSRT does the same slow work on each.
    return [*rows, [LEGACY, *(milliseconds(update_seconds(None, count, 2) / count) for count in args.counts)]]


def megabytes_while_churning(name: str, count: int) -> list[float]:
    tracker, scene, marks = spec(name), Scene(320, 240, 48, 2), []
    first, second = scene
    for _ in range(10):
        for _ in range(count // 10):
            started(tracker, first, scene.boxes[:1]).update(second)
        marks.append(resident_megabytes())
    return marks


def churn(args: argparse.Namespace) -> Table:
    """The process's memory in MB, while trackers are created and dropped"""
    rows = [["Tracker", *(f"After {args.created // 10 * tenths:,}" for tenths in (1, 5, 10)), "Growth"]]
    for name in args.trackers:
        marks = in_fresh_process(megabytes_while_churning, name, args.created)
        rows.append([name, *(f"{marks[at]:.1f}" for at in (0, 4, 9)), f"{marks[9] - marks[0]:+.1f}"])
    return rows


SECTIONS = {section.__name__: section for section in (overlap, cores, targets, churn, identity)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = options(__doc__, OURS, SECTIONS)
    parser.add_argument("--frames", type=int, metavar="N", help="use only each clip's first N frames")
    parser.add_argument("--updates", type=int, default=20, metavar="N", help="to time, for cores and targets")
    parser.add_argument(
        "--counts", type=int, nargs="+", default=[10, 50, 200], metavar="N", help="of targets"
    )
    parser.add_argument("--created", type=int, default=1000, metavar="N", help="trackers to create and drop")
    args = parser.parse_args(argv)
    if "identity" in args.sections and not importlib.util.find_spec("motmetrics"):
        print("Skipping identity: it needs motmetrics, which .ci/adapters.sh installs in build/adapters.")
        args.sections.remove("identity")
    with one_thread():
        Output(args.json).sections([SECTIONS[name] for name in args.sections], args)


if __name__ == "__main__":
    main()

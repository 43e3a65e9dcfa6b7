"""`cvdeeptrack track`: follow boxes through a video, an image folder, a camera or a stream."""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
from collections.abc import Iterator

import cv2
import numpy as np

from ..boxes import Box, parse_box
from ..errors import InputError
from ..multi import MultiTracker
from ..registry import create
from ..tracker import Result
from ..video.drawing import Painter
from ..video.interrupts import Interrupts
from ..video.sources import STREAM_TIMEOUT, Source, open_source
from ..video.window import Window
from .options import add_tracker_options, chosen_tracker
from .recording import Recording

Step = tuple[np.ndarray, dict[int, Result]]


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "track",
        help="track targets in a video, image folder, camera or stream",
        description="Track targets and write their boxes. With no output named, the box CSV is printed.",
    )
    # Otherwise argparse takes the value of `--box -5,10,40,40` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument("source", metavar="SOURCE", help="a video, image folder, camera index or stream URL")
    add_tracker_options(parser)
    parser.add_argument(
        "--box",
        action="append",
        type=_box,
        metavar="X,Y,W,H",
        help="a target in the first frame, in pixels; repeat for more, or leave out to drag in a window",
    )
    parser.add_argument("--boxes", metavar="FILE", help="write the box CSV here (- prints it)")
    parser.add_argument("--mot", metavar="FILE", help="write MOTChallenge text here (- prints it)")
    parser.add_argument("--output", metavar="FILE", help="write the video with the boxes drawn on it")
    parser.add_argument("--show", action="store_true", help="watch in a window; q stops")
    parser.add_argument("--every-frame", action="store_true", help="lag behind a live source, never skip")
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=STREAM_TIMEOUT,
        metavar="SECONDS",
        help="how long a stream may be silent (default: %(default)g)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    # OpenCV's log says in C++ terms what the errors here say plainly. Its name moved in OpenCV 4.12.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    name, settings = chosen_tracker(args)
    with contextlib.ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        source = stack.enter_context(
            open_source(args.source, read_ahead=True, drop_frames=not args.every_frame, timeout=args.timeout)
        )
        recording = Recording(args, source)
        window = None
        if args.show or not args.box:
            advice = "Leave out --show." if args.box else "Give the target with --box X,Y,W,H."
            window = stack.enter_context(Window("cvdeeptrack", None if source.live else source.fps, advice))
        frame, boxes = _select(window, source) if window and not args.box else (next(source), args.box)
        for box in boxes:  # All are checked before the first start, which may compile or download.
            parse_box(box, frame.shape[1], frame.shape[0])
        trackers = MultiTracker()
        for box in boxes:
            trackers.add(create(name, **settings), frame, box)
        try:
            _record(_follow(trackers, frame, source), source.length, recording, window, interrupts)
        except (KeyboardInterrupt, InputError):
            _summarise("Stopped after", source, recording)
            raise
        _summarise("Tracked", source, recording)
    return 0


def _follow(trackers: MultiTracker, first: np.ndarray, source: Source) -> Iterator[Step]:
    yield first, trackers.results
    for frame in source:
        trackers.update(frame)
        yield frame, trackers.results


def _record(
    steps: Iterator[Step],
    length: int | None,
    recording: Recording,
    window: Window | None,
    interrupts: Interrupts,
) -> None:
    from tqdm import tqdm

    painter = Painter()
    hidden = not sys.stderr.isatty() or (recording.prints and sys.stdout.isatty())
    try:
        with tqdm(steps, total=length, unit="frame", leave=False, disable=hidden) as progress:
            for frame, results in progress:
                canvas = painter.paint(frame, results) if recording.needs_pictures or window else None
                with interrupts.held():
                    recording.write(results, canvas)
                if window and canvas is not None and window.show(canvas) == "q":
                    break
    finally:
        with interrupts.held():
            recording.close()


def _select(window: Window, source: Source) -> tuple[np.ndarray, list[Box]]:
    """Ask for boxes. A live picture runs on until the first drag, so that the camera can be aimed."""
    frame, painter = next(source), Painter()
    boxes: list[Box] = []
    while True:
        chosen = {identity: Result(True, 1.0, box) for identity, box in enumerate(boxes)}
        caption = "Drag a box around each target.\nEnter: start   u: undo   q: quit"
        key = window.show(painter.paint(frame, chosen, caption), paused=True)
        if box := window.take_box():
            boxes.append(box)
        if key == "q":
            raise InputError("No target was chosen.")
        if key in ("\n", " ") and boxes:
            return frame, boxes
        if key == "u":
            del boxes[-1:]
        if source.live and not boxes and not window.dragging:
            frame = next(source, frame)


def _summarise(opening: str, source: Source, recording: Recording) -> None:
    lines = [f"{opening} {recording.frames} frames; lost in {recording.lost} of {recording.rows} results."]
    if source.dropped:
        lines.append(f"Skipped {source.dropped} frames to keep up with {source.name}.")
    if source.problem:
        lines.append(f"Warning: {source.problem}")
    if recording.files and recording.frames:
        lines.append(f"Wrote {', '.join(map(str, recording.files.values()))}.")
    print("\n".join(lines), file=sys.stderr)


def _box(text: str) -> tuple[float, ...]:
    """Four numbers however they were pasted: 1,2,3,4 or (1, 2, 3, 4) or 1 2 3 4."""
    try:
        x, y, w, h = map(float, re.split(r"\s*[,;]\s*|\s+", text.strip("()[] \t\r\n")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected four numbers X,Y,W,H, got {text!r}") from None
    return x, y, w, h


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.1 <= float(text) <= 86_400:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected 0.1 to 86400 seconds, got {text!r}")

"""What the benchmarks share: options, data, side-by-side runs and output."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cvdeeptrack.evaluation.clips import Clip
from cvdeeptrack.evaluation.datasets import load_dataset
from cvdeeptrack.evaluation.metrics import Run
from cvdeeptrack.evaluation.tables import markdown_table
from cvdeeptrack.evaluation.trackers import TrackerSpec, tracker_spec
from cvdeeptrack.evaluation.tracking import Recorder, warm_up

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("CVDEEPTRACK_DATA", ROOT.parent / "shared"))
OURS = ["dcf", "msnt", "dsf"]
KCF, CSRT, NANO = "opencv-kcf:detect_thresh=0", "opencv-csrt", "opencv-nano"
PEERS = ["opencv-kcf", KCF, CSRT, "opencv-vit", NANO]
BLOCK_BYTES = 512 * 2**20

Table = list[list[str]]


def options(
    description: str | None, trackers: Sequence[str], sections: Iterable[str] = ()
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--trackers", nargs="+", default=trackers, metavar="NAME", help="as for `evaluate`")
    if names := list(sections):
        parser.add_argument("--sections", nargs="+", choices=names, default=names, help="what to measure")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures here")
    return parser


def data(*parts: str) -> Path:
    path = DATA.joinpath(*parts)
    if not path.exists():
        raise SystemExit(f"Skipped: there is no {path}. Set CVDEEPTRACK_DATA to the data folder.")
    return path


def spec(name: str) -> TrackerSpec:
    return tracker_spec(name, DATA / "peers")


def is_ours(tracker: TrackerSpec) -> bool:
    return not isinstance(tracker.kind, str)


def clips(set_name: str, names: Sequence[str] | None = None) -> list[Clip]:
    return [clip for clip in load_dataset(data("clips", set_name)) if not names or clip.name in names]


def side_by_side(specs: Sequence[TrackerSpec], frames: Iterable[np.ndarray], truth: np.ndarray) -> list[Run]:
    """Decode once for all trackers. They take turns on blocks of frames, which bounds the memory."""
    for tracker in specs:
        warm_up(tracker)
    recorders = [Recorder(tracker.create(), truth) for tracker in specs]
    remaining = iter(frames)
    for first in remaining:
        block = [first, *itertools.islice(remaining, BLOCK_BYTES // first.nbytes)]
        for recorder, frame in itertools.product(recorders, block):
            recorder.feed(frame)
        del block
    return [recorder.run for recorder in recorders]


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:#.3g}x" if ratio >= 1 else f"{ratio:.2g}x"


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.processor()
    return (
        f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, OpenCV {cv2.__version__}"
    )


class Output:
    """Prints each table as it comes, and keeps the JSON file up to date in case the run is cut short."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._figures: dict[str, Any] = {"machine": machine(), "tables": {}}
        print(self._figures["machine"], flush=True)

    def table(self, title: str, rows: Table) -> None:
        print(f"\n### {title}\n\n{markdown_table(rows)}", flush=True)
        self.save("tables", self._figures["tables"] | {title: rows})

    def save(self, key: str, figures: Any) -> None:
        self._figures[key] = figures
        if self._path:
            self._path.write_text(json.dumps(self._figures, indent=1))

"""The files that `track` writes."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..tracker import Result
from ..video.boxfiles import BoxWriter, MotWriter
from ..video.paths import check_outputs
from ..video.sources import Source
from ..video.writer import VideoWriter

STANDARD_OUTPUT = "-"


class Recording:
    """Checks every output when it is made, and touches none until there is a frame to write."""

    def __init__(self, args: argparse.Namespace, source: Source) -> None:
        named = {"--boxes": args.boxes, "--mot": args.mot, "--output": args.output}
        names = {option: name for option, name in named.items() if name is not None}
        names = names or {"--boxes": STANDARD_OUTPUT}
        if list(names.values()).count(STANDARD_OUTPUT) > 1:
            raise InputError("Only one output can go to standard output (-).")
        self.files = {option: Path(name) for option, name in names.items() if name != STANDARD_OUTPUT}
        self.prints = len(self.files) < len(names)
        check_outputs(self.files, source.files)
        self._video = VideoWriter(Path(args.output), source.fps) if args.output else None
        self.needs_pictures = self._video is not None
        formats = {"--boxes": BoxWriter, "--mot": MotWriter}
        self._unopened = {option: kind for option, kind in formats.items() if option in names}
        self._tables: list[BoxWriter] = []
        self.frames = self.rows = self.lost = 0

    def write(self, results: Mapping[int, Result], canvas: np.ndarray | None) -> None:
        if self._video and canvas is not None:
            self._video.write(canvas)
        while self._unopened:
            option, kind = self._unopened.popitem()
            self._tables.append(kind(self.files.get(option)))
        for table in self._tables:
            table.write(results)
        self.frames += 1
        self.rows += len(results)
        self.lost += sum(not result.found for result in results.values())

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for writer in filter(None, [self._video, *self._tables]):
                closing.callback(writer.close)

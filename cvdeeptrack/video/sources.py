"""Frames from a video file, an image folder, a camera or a stream."""

from __future__ import annotations

import math
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from .images import numbered_images, read_image
from .paths import opencv_path
from .reader import BackgroundReader

__all__ = ["Source", "numbered_images", "open_source", "read_image"]

DEFAULT_FPS = 30.0
STREAM_TIMEOUT = 10.0
_MAX_DAMAGED_RUN = 250


class Source(ABC):
    """One pass over BGR frames, each a new array. Use it in a `with` block, or call `close`."""

    name: str
    """What to call it in a message."""
    fps: float = DEFAULT_FPS
    length: int | None = None
    """How many frames to expect, if known. Some video formats give only an estimate."""
    live: bool = False
    files: tuple[Path, ...] = ()
    """What it reads from disk."""
    problem: str | None = None
    """Once the frames have run out: why some seem to be missing."""
    _reader: BackgroundReader | None = None

    @abstractmethod
    def _read(self) -> np.ndarray | None:
        """The next frame, or None at the end."""

    @abstractmethod
    def _release(self) -> None: ...

    @property
    def dropped(self) -> int:
        """How many frames were skipped to keep up."""
        return self._reader.dropped if self._reader else 0

    def __iter__(self) -> Iterator[np.ndarray]:
        return self

    def __next__(self) -> np.ndarray:
        frame = self._reader.take() if self._reader else self._read()
        if frame is None:
            raise StopIteration
        return frame

    def close(self) -> None:
        if self._reader:
            self._reader.stop()
        else:
            self._release()

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Images(Source):
    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        images = numbered_images(folder)
        # Where OTB and LaSOT, MOTChallenge, and VOT keep a clip's frames.
        for inside in (folder / "img", folder / "img1", folder / "color"):
            if not images and inside.is_dir():
                images = numbered_images(inside)
        if not images:
            raise InputError(f"The folder {folder} has no numbered images, such as 0001.jpg.")
        self.files, self.length = tuple(images), len(images)
        self._remaining = iter(images)

    def _read(self) -> np.ndarray | None:
        path = next(self._remaining, None)
        return None if path is None else read_image(path)

    def _release(self) -> None:
        self._remaining = iter(())


class _Capture(Source):
    def __init__(self, name: str, capture: cv2.VideoCapture, advice: str, timeout: float = math.inf) -> None:
        self.name, self._capture, self._count = name, capture, 0
        self._timeout = timeout
        self._first_gap: int | None = None
        # Phones store rotation as metadata, and some OpenCV releases ignore it unless asked.
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        # FFmpeg opens any .txt file, as a film of its text.
        is_text = capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"ansi")
        self._first: np.ndarray | None = self._decode()
        if self._first is None or is_text:
            capture.release()
            raise InputError(f"Cannot read {name}: {advice}.")
        fps, length = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        # With no rate to go by, FFmpeg reports its clock instead: 90,000 a second for RTSP.
        self.fps = fps if 0 < fps <= 1000 else DEFAULT_FPS
        self.length = int(length) if 0 < length < 2**31 else None

    def _read(self) -> np.ndarray | None:
        if not self._capture.isOpened():
            return None
        frame, self._first = self._first, None
        if frame is None:
            frame = self._decode()
        if frame is None:
            self.problem = self._shortfall()
            self._release()
            return None
        self._count += 1
        return frame

    def _decode(self) -> np.ndarray | None:
        """OpenCV answers a damaged packet as it does the end, so the end is when asking again is no use."""
        asked = time.monotonic()
        for failures in range(_MAX_DAMAGED_RUN):
            frame = self._capture.read()[1]
            if frame is not None:
                if failures and self._count and self._first_gap is None:
                    self._first_gap = self._count
                return frame
            if time.monotonic() - asked > 0.9 * self._timeout:
                break
        return None

    def _shortfall(self) -> str | None:
        if self.live:
            return f"{self.name} stopped after {self._count} frames."
        if self._first_gap is not None:
            return (
                f"{self.name} is truncated or damaged near frame {self._first_gap}. What could not be read"
                " was left out, so later frames are numbered too low."
            )
        # A length worked out from the duration is often a frame or two over.
        if self.length is not None and self._count < self.length - 2:
            return (
                f"{self.name} ended after {self._count} of the {self.length} frames that it declares:"
                " it is truncated, or its header overcounts."
            )
        return None

    def _release(self) -> None:
        self._capture.release()


def _camera(device: int | str) -> Source:
    if isinstance(device, int) and not 0 <= device < 100:  # OpenCV reads the hundreds as a backend's id.
        raise InputError(f"There is no file or folder named {device}, and camera indexes run from 0 to 99.")
    advice = "no such camera is connected, or it is in use or off limits to this program"
    source = _Capture(f"camera {device}", cv2.VideoCapture(device), advice, STREAM_TIMEOUT)
    source.live, source.length = True, None
    return source


def _stream(address: str, timeout: float) -> Source:
    limit = round(timeout * 1000)
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit]
    # Camera addresses carry passwords and tokens, which must stay out of messages and logs.
    name = re.sub(r"(?<=://).*@", "", address).partition("?")[0]
    advice = f"it was refused, is not video, or sent no frame within {timeout:g} s"
    source = _Capture(name, cv2.VideoCapture(address, cv2.CAP_FFMPEG, timeouts), advice, timeout)
    source.live = source.length is None  # A file on a web server waits for its reader.
    return source


def _video(path: Path) -> Source:
    capture = cv2.VideoCapture(opencv_path(path), cv2.CAP_FFMPEG)
    source = _Capture(str(path), capture, "it is not a video, or is damaged or unfinished")
    source.files = (path,)
    return source


def open_source(
    source: int | str | os.PathLike[str],
    *,
    read_ahead: bool = False,
    drop_frames: bool = True,
    timeout: float = STREAM_TIMEOUT,
) -> Source:
    """Open a video file, a folder of numbered images, a camera index or a stream's URL.

    `read_ahead` decodes on another thread while the caller works. A live source gives its newest
    frame and drops the rest, unless `drop_frames` is off. A stream ends after `timeout` silent seconds.
    """
    opened = _open(source, timeout)
    dropping = opened.live and drop_frames
    if dropping or read_ahead:
        opened._reader = BackgroundReader(opened._read, opened._release, newest_only=dropping)
    return opened


def _open(source: int | str | os.PathLike[str], timeout: float) -> Source:
    if isinstance(source, int):
        return _camera(source)
    text = os.fspath(source)
    if text.lower().startswith("file://"):  # As a path, it is protected from being overwritten.
        text = text[len("file://") :]
    elif re.match(r"[A-Za-z][\w+.-]+://", text):
        return _stream(text, timeout)
    if os.path.isdir(text):
        return _Images(Path(text))
    if os.path.exists(text):
        return _camera(text) if Path(text).is_char_device() else _video(Path(text))
    if text.isdecimal():
        return _camera(int(text))
    raise InputError(f"There is no file or folder named {text!r}.")

"""Writing video, with the failures that cv2.VideoWriter keeps quiet turned into errors."""

from __future__ import annotations

import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from .paths import opencv_path

# The encoders in OpenCV's wheels, which have no H.264.
CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
MAX_VIDEO_SIDE = 8190  # MPEG-4 gives a side 13 bits.
_BUFFERED_BYTES = 8 << 20  # The most that FFmpeg holds back, a 5 MB Matroska cluster, with room to spare.
_INDEX_BYTES_PER_FRAME = 32


class VideoWriter:
    """Writes 8-bit BGR frames. The file is not touched until the first one, whose size it takes."""

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in CODECS:
            raise InputError(f"Cannot write {path} as a video: end its name in one of {', '.join(CODECS)}.")
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write a video to {path}: it is not an ordinary file.")
        self._path, self._name, self._fps = path, opencv_path(path), fps
        self._writer: cv2.VideoWriter | None = None
        self._frames = 0
        self._encoder = ThreadPoolExecutor(1, "cvdeeptrack-encoder")
        self._encoding: Future[object] | None = None

    def write(self, frame: np.ndarray) -> None:
        self._require_room(frame)
        if self._writer is None:
            self._size = frame.shape[1], frame.shape[0]
            self._writer = self._open()
        width, height = self._size
        if frame.shape[:2] != (height, width):
            frame = cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA)
        if width % 2 or height % 2:  # The encoders need even sides, and OpenCV would cut the last pixel.
            frame = cv2.copyMakeBorder(frame, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        frame = frame.copy()  # It is encoded on another thread, while the caller moves on.
        if self._encoding:
            self._encoding.result()
        self._encoding = self._encoder.submit(self._writer.write, frame)
        self._frames += 1

    def close(self) -> None:
        if self._writer is None:
            return
        self._encoder.shutdown()
        self._writer.release()
        self._writer = None
        stored = _count_frames(self._name)
        if stored < self._frames:
            raise OSError(
                f"Only {stored} of {self._frames} frames could be written to {self._path}:"
                " is the disk full, or is there a limit on file size?"
            )

    def _open(self) -> cv2.VideoWriter:
        width, height = (side + side % 2 for side in self._size)
        if max(width, height) > MAX_VIDEO_SIDE:
            raise InputError(f"Cannot write a {width}x{height} video: the limit is {MAX_VIDEO_SIDE} a side.")
        self._path.open("ab").close()  # Raises with the cause, which OpenCV would not give.
        codec = CODECS[self._path.suffix.lower()]
        writer = cv2.VideoWriter(
            self._name, cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), self._fps, (width, height)
        )
        if not writer.isOpened():
            raise OSError(f"Cannot write {self._path}: the disk is full, or OpenCV has no {codec} encoder.")
        return writer

    def _require_room(self, frame: np.ndarray) -> None:
        """Stop while the index still fits: without it, not one frame of an MP4 plays."""
        needed = frame.nbytes + _BUFFERED_BYTES + self._frames * _INDEX_BYTES_PER_FRAME
        if shutil.disk_usage(self._path if self._writer else self._path.resolve().parent).free < needed:
            raise OSError(
                f"Cannot write {self._path}: the disk is full. The first {self._frames} frames were saved."
            )


def _count_frames(name: str) -> int:
    packets = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])  # -1: do not decode.
    count = sum(iter(packets.grab, False))
    packets.release()
    return count

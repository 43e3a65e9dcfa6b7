"""A window in which to watch frames and drag boxes."""

from __future__ import annotations

import subprocess
import sys
import time
from typing import Any

import cv2
import numpy as np

from ..boxes import Box
from .interrupts import Interrupts

Point = tuple[int, int]
_SMALLEST_DRAG = 4
_LARGEST_WINDOW = 1280, 720
_ESCAPE = 27
_PROBE = """
import contextlib, cv2
with contextlib.suppress(ImportError):
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cv2.namedWindow("display check")
"""


class NoDisplayError(OSError):
    """A window is needed and cannot be opened."""


class Window:
    """Unlike cv2.selectROI, it lets the video run on, Ctrl-C through, and prints nothing.

    `show` holds playback to `fps`, if given. `advice` ends the error when there is no display.
    """

    def __init__(self, title: str, fps: float | None = None, advice: str = "") -> None:
        # Without a display, Qt aborts the whole process; so another process tries first.
        if subprocess.run([sys.executable, "-c", _PROBE], capture_output=True).returncode:
            raise NoDisplayError(
                f"Cannot open a window: there is no display, or OpenCV is a headless build. {advice}".strip()
            )
        self._title, self._interval = title, 1 / fps if fps else 0.0
        self._due = 0.0
        self._shape: tuple[int, ...] | None = None
        self._drag: tuple[Point, Point] | None = None
        self._box: Box | None = None
        self._click: Point | None = None

    @property
    def dragging(self) -> bool:
        return self._drag is not None

    def take_box(self) -> Box | None:
        """The box that was dragged since the last call, if any."""
        box, self._box = self._box, None
        return box

    def take_right_click(self) -> Point | None:
        click, self._click = self._click, None
        return click

    def show(self, canvas: np.ndarray, paused: bool = False) -> str:
        """Show a frame and return the key pressed, or "". Esc and closing the window count as "q"."""
        if self._shape is None:
            self._open(canvas.shape[1], canvas.shape[0])
        self._shape = canvas.shape
        if self._drag:
            canvas = cv2.rectangle(canvas.copy(), *self._drag, (255, 255, 255), 1 + canvas.shape[0] // 400)
        cv2.imshow(self._title, canvas)
        now = time.monotonic()
        self._due = now + 0.02 if paused or self._drag else max(self._due + self._interval, now)
        # Raised in the mouse callback, KeyboardInterrupt would be swallowed by OpenCV.
        with Interrupts() as interrupts, interrupts.held():
            key = cv2.waitKey(max(round(1000 * (self._due - now)), 1))
        if key == _ESCAPE or self._closed():
            return "q"
        return "" if key < 0 else chr(key & 0xFF).lower().replace("\r", "\n")

    def close(self) -> None:
        if self._shape is not None and not self._closed():
            cv2.destroyWindow(self._title)
            cv2.waitKey(1)  # The window goes only once its events have run.
        self._shape = None

    def __enter__(self) -> Window:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, width: int, height: int) -> None:
        cv2.namedWindow(self._title, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        shrink = min(_LARGEST_WINDOW[0] / width, _LARGEST_WINDOW[1] / height, 1)
        cv2.resizeWindow(self._title, round(width * shrink), round(height * shrink))
        cv2.setMouseCallback(self._title, self._on_mouse)

    def _closed(self) -> bool:
        try:
            # -1 means only that this window system cannot tell.
            return cv2.getWindowProperty(self._title, cv2.WND_PROP_VISIBLE) == 0
        except cv2.error:
            return True

    def _on_mouse(self, event: int, x: int, y: int, flags: int, _: Any) -> None:
        if self._shape is None:
            return
        point = min(max(x, 0), self._shape[1]), min(max(y, 0), self._shape[0])
        if event == cv2.EVENT_RBUTTONDOWN:
            self._click = point
        elif event in (cv2.EVENT_LBUTTONDOWN, cv2.EVENT_LBUTTONDBLCLK):
            self._drag = point, point
        elif self._drag:
            self._drag = self._drag[0], point
            if event == cv2.EVENT_LBUTTONUP:
                (left, right), (top, bottom) = (sorted(axis) for axis in zip(*self._drag, strict=True))
                if min(right - left, bottom - top) >= _SMALLEST_DRAG:
                    self._box = Box(left, top, right - left, bottom - top)
                self._drag = None

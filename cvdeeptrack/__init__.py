"""Object trackers that replace `cv2.TrackerKCF_create()` by changing one line."""

from __future__ import annotations

import re
from typing import Any

from .boxes import Box
from .errors import InputError, PluginError
from .frames import Frame
from .multi import MultiTracker, MultiTracker_create
from .params import Params, setting
from .recovery import Estimate, RecoveringTracker
from .registry import available, create, register, tracker_class
from .tracker import Result, Tracker

__all__ = [
    "Box",
    "Estimate",
    "Frame",
    "InputError",
    "MultiTracker",
    "MultiTracker_create",
    "Params",
    "PluginError",
    "RecoveringTracker",
    "Result",
    "Tracker",
    "available",
    "create",
    "register",
    "setting",
    "tracker_class",
]


def __getattr__(attribute: str) -> Any:
    """OpenCV's spellings for every registered tracker: TrackerDSF, TrackerDSF_create, TrackerDSF_Params."""
    match = re.fullmatch(r"Tracker(\w+?)(?:_(create|Params))?", attribute)
    if match is None or match[1].lower() not in available():
        raise AttributeError(f"module {__name__!r} has no attribute {attribute!r}")
    cls = tracker_class(match[1])
    return getattr(cls, match[2]) if match[2] else cls


def __dir__() -> list[str]:
    suffixes = ("", "_create", "_Params")
    return [*__all__, *(f"Tracker{name.upper()}{suffix}" for name in available() for suffix in suffixes)]

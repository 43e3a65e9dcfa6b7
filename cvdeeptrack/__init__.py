"""Object trackers that replace `cv2.TrackerKCF_create()` by changing one line."""

from __future__ import annotations

from typing import Any

from .boxes import Box
from .dropin import patch_cv2, unpatch_cv2
from .errors import InputError, PluginError
from .frames import Frame
from .multi import MultiTracker, MultiTracker_create
from .params import Params, setting
from .recovery import Estimate, RecoveringTracker
from .registry import available, create, register, tracker_class
from .registry import spelling as _spelling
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
    "patch_cv2",
    "register",
    "setting",
    "tracker_class",
    "unpatch_cv2",
]


def __getattr__(attribute: str) -> Any:
    return _spelling(__name__, attribute)


def __dir__() -> list[str]:
    suffixes = ("", "_create", "_Params")
    return [*__all__, *(f"Tracker{name.upper()}{suffix}" for name in available() for suffix in suffixes)]

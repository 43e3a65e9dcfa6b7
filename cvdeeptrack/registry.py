"""Finding trackers by name. A plugin is imported only when it is asked for."""

from __future__ import annotations

import functools
import re
from importlib import metadata
from typing import Any

from .errors import InputError, PluginError, unknown_name
from .tracker import Tracker

ENTRY_POINT_GROUP = "cvdeeptrack.trackers"
_classes: dict[str, type[Tracker]] = {}


@functools.cache
def _installed() -> dict[str, metadata.EntryPoint]:
    entries = metadata.entry_points(group=ENTRY_POINT_GROUP)
    # The built-ins go last, so that another package's clashing name cannot displace them.
    ordered = sorted(entries, key=lambda entry: entry.value.startswith("cvdeeptrack_plugins."))
    return {entry.name.lower(): entry for entry in ordered}


def available() -> list[str]:
    """The names of all installed and registered trackers."""
    return sorted({*_installed(), *_classes})


def register(name: str, cls: type[Tracker]) -> None:
    """Add a tracker class under `name`, in place of any that has the name."""
    if not isinstance(name, str) or not name:
        raise InputError(f"A tracker's name must be non-empty text, got {name!r}.")
    if not (isinstance(cls, type) and issubclass(cls, Tracker)):
        raise InputError(f"Cannot register {cls!r} as {name!r}: it is not a subclass of cvdeeptrack.Tracker.")
    _classes[name.lower()] = cls


def require_known(name: str) -> str:
    """The name as the registry spells it. This imports no plugin."""
    key = str(name).lower()
    if key not in _classes and key not in _installed():
        raise unknown_name("tracker", name, available())
    return key


def tracker_class(name: str) -> type[Tracker]:
    key = require_known(name)
    if key not in _classes:
        entry = _installed()[key]
        try:
            register(key, entry.load())
        except Exception as error:
            raise PluginError(f"Tracker {key!r} ({entry.value}) failed to load: {error}") from error
    return _classes[key]


def create(name: str, **settings: Any) -> Tracker:
    """Build a tracker by name. The settings are the fields of its Params, and `preset`."""
    cls = tracker_class(name)
    return cls(cls.Params(**settings))


def spelling(module: str, attribute: str) -> Any:
    """A module's `__getattr__` for OpenCV's spellings: TrackerDSF, TrackerDSF_create, TrackerDSF_Params."""
    match = re.fullmatch(r"Tracker(\w+?)(?:_(create|Params))?", attribute)
    if match is None or match[1].lower() not in available():
        raise AttributeError(f"module {module!r} has no attribute {attribute!r}")
    cls = tracker_class(match[1])
    return getattr(cls, match[2]) if match[2] else cls

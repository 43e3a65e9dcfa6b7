"""Many targets at once."""

from .tracker import MAX_TARGETS, MultiTracker, MultiTracker_create

__all__ = ["MAX_TARGETS", "MultiTracker", "MultiTracker_create"]

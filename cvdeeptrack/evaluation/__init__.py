"""Comparing trackers on annotated footage."""

from .annotations import read_boxes
from .clips import Clip
from .datasets import load_dataset
from .metrics import Run, measure
from .runner import evaluate
from .trackers import TrackerSpec, tracker_spec
from .tracking import track_frames

__all__ = [
    "Clip",
    "Run",
    "TrackerSpec",
    "evaluate",
    "load_dataset",
    "measure",
    "read_boxes",
    "track_frames",
    "tracker_spec",
]

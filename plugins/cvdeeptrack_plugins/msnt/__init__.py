"""Multiscale deep sparse networks under a particle filter (Wang et al., Optical Engineering 56(4), 2017)."""

from .params import MSNTParams
from .tracker import TrackerMSNT

__all__ = ["MSNTParams", "TrackerMSNT"]

"""DSF: a ResNet locator and a masked VGG scale estimator, both trained online."""

from .params import DSFParams
from .tracker import TrackerDSF

__all__ = ["DSFParams", "TrackerDSF"]

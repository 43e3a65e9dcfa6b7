"""DCF: the correlation filter alone. It needs no download and never imports torch."""

from .tracker import TrackerDCF

__all__ = ["TrackerDCF"]

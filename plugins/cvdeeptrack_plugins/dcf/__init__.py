"""DCF: the correlation filter alone. It needs no weights and never imports torch."""

from .tracker import TrackerDCF

__all__ = ["TrackerDCF"]

"""Found or lost, and where to search next."""

from .tracker import Estimate, RecoveringTracker, RecoveryParams

__all__ = ["Estimate", "RecoveringTracker", "RecoveryParams"]

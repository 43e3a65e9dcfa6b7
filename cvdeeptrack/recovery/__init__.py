"""Found or lost, and where to search next."""

from .judge import Estimate
from .tracker import RecoveringTracker, RecoveryParams

__all__ = ["Estimate", "RecoveringTracker", "RecoveryParams"]

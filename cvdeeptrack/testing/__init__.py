"""The behaviour that every tracker promises, as pytest tests. It needs pytest.

Run `python -m cvdeeptrack.testing NAME`, or put this in a test file:

    class TestMine(TrackerContract):
        subjects = subjects_of("mine")
"""

import pytest

_CHECKS = ("calls", "inputs", "isolation", "losing", "motion", "subject")
pytest.register_assert_rewrite(*(f"{__name__}.{module}" for module in _CHECKS))

from .contract import TrackerContract  # noqa: E402
from .subject import Subject, subjects_of  # noqa: E402

__all__ = ["Subject", "TrackerContract", "subjects_of"]

"""The contract suite on every installed tracker, preset and device."""

import cvdeeptrack
from cvdeeptrack.testing import TrackerContract, subjects_of


class TestContract(TrackerContract):
    subjects = tuple(subject for name in cvdeeptrack.available() for subject in subjects_of(name))

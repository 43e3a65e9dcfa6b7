"""The contract suite on every installed tracker, preset and device."""

import dataclasses

import cvdeeptrack
from cvdeeptrack.testing import TrackerContract, subjects_of


class TestContract(TrackerContract):
    subjects = tuple(
        dataclasses.replace(subject, slow_init=subject.preset == "paper")
        for name in cvdeeptrack.available()
        for subject in subjects_of(name)
    )

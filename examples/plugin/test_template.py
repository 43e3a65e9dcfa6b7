from cvdeeptrack.testing import TrackerContract, subjects_of


class TestTemplate(TrackerContract):
    subjects = subjects_of("template")

import cv2

trackers = [
    cv2.TrackerKCF_create(),
    cv2.TrackerKCF.create(),
    cv2.legacy.TrackerKCF_create(),
    cv2.legacy.TrackerKCF.create(),
    cv2.legacy_TrackerKCF.create(),
]
answers = set()
for tracker in trackers:
    tracker.init(frames[0], first_box)
    for frame in frames[1:]:
        ok, box = tracker.update(frame)
    answers.add(tracker.result)
assert len(answers) == 1

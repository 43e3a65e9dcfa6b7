import cv2

if hasattr(cv2, "legacy") and hasattr(cv2.legacy, "TrackerKCF_create"):
    tracker = cv2.legacy.TrackerKCF_create()
else:
    tracker = cv2.TrackerKCF_create()
assert tracker.update(frames[0])[0] is False  # The loop runs before the user has chosen a box.
tracker.init(frames[0], tuple(map(float, first_box)))
for frame in frames[1:]:
    ok, box = tracker.update(frame)

import cv2

for version in (cv2.__version__, "5.0.0"):
    minor = int(version.split(".")[1])
    tracker = cv2.Tracker_create("KCF") if minor < 3 else cv2.TrackerKCF_create()
    assert tracker.init(frames[0], first_box)
for frame in frames[1:]:
    ok, box = tracker.update(frame)

import cv2

if hasattr(cv2, "TrackerKCF") and hasattr(cv2.TrackerKCF, "create"):
    tracker = cv2.TrackerKCF.create()
elif hasattr(cv2, "TrackerKCF_create"):
    tracker = cv2.TrackerKCF_create()
else:
    tracker = cv2.legacy.TrackerKCF_create()
if tracker.init(frames[0], first_box) is False:
    raise SystemExit("no start")
for frame in frames[1:]:
    ok, box = tracker.update(frame)

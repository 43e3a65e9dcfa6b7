import cv2

kind = "KCF"
if kind == "BOOSTING":
    tracker = cv2.TrackerBoosting_create()
elif kind == "KCF":
    tracker = cv2.TrackerKCF_create()
else:
    tracker = cv2.TrackerCSRT_create()
if not tracker.init(frames[0], first_box):
    raise SystemExit("no start")
for frame in frames[1:]:
    ok, box = tracker.update(frame)
    cv2.rectangle(frame, box, (0, 255, 0), 2)

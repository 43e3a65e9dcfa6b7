import cv2

tracker = cv2.TrackerKCF_create()
cv2.rectangle(frames[0], first_box, (0, 255, 0), 2)
tracker.init(frames[0], first_box)
ok, box = tracker.update(frames[0])
assert ok and max(abs(new - old) for new, old in zip(box, first_box, strict=True)) <= 1
for frame in frames[1:]:
    ok, box = tracker.update(frame)
    assert ok

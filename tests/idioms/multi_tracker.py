import cv2

for group in (cv2.MultiTracker_create(), cv2.legacy.MultiTracker_create()):
    ok, boxes = group.update(frames[0])
    assert ok and len(boxes) == 0
    tracker = cv2.legacy.TrackerKCF_create()
    assert group.add(tracker, frames[0], first_box)
    assert group.add(cv2.TrackerMedianFlow_create(), frames[0], first_box)
    for frame in frames[1:]:
        ok, boxes = group.update(frame)
    box, other = ([int(number) for number in row] for row in boxes)
    assert abs(box[0] - other[0]) < 5

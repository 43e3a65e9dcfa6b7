import cv2

# The camera blacks out for three frames; the script detects again after one False, or after three.
stream = [*frames[:2], *[frames[0] * 0] * 3, *frames]
for patience in (1, 3):
    tracker, misses, detections = None, 0, 0
    for frame in stream:
        if tracker is not None:
            ok, box = tracker.update(frame)
            misses = 0 if ok else misses + 1
            if misses >= patience:
                tracker = None
        elif frame.any():
            tracker, misses, detections = cv2.TrackerKCF_create(), 0, detections + 1
            tracker.init(frame, first_box)
    assert detections == 2

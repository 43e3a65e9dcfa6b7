import itertools
import weakref

import cv2

box, dropped = first_box, []
for previous, frame in itertools.pairwise(frames):
    tracker = cv2.TrackerKCF_create()
    tracker.init(previous, box)
    ok, box = tracker.update(frame)
    dropped.append(weakref.ref(tracker))
assert [reference() for reference in dropped if reference()] == [tracker]

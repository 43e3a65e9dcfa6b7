import cv2

FACTORIES = {
    "boosting": cv2.TrackerBoosting_create,
    "mil": cv2.TrackerMIL_create,
    "kcf": cv2.TrackerKCF_create,
    "tld": cv2.TrackerTLD_create,
    "medianflow": cv2.TrackerMedianFlow_create,
    "mosse": cv2.TrackerMOSSE_create,
    "csrt": cv2.TrackerCSRT_create,
}
tracker = {name: factory() for name, factory in FACTORIES.items()}["kcf"]
tracker.init(frames[0], first_box)
for frame in frames[1:]:
    ok, box = tracker.update(frame)

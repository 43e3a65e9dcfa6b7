"""The classic OpenCV tracking loop, with one line changed.

    python examples/replace_kcf.py SOURCE [X,Y,W,H]

SOURCE is a video or a camera index. Without a box, drag one and press Enter. q quits.
"""

import os
import sys

import cv2

import cvdeeptrack

if len(sys.argv) not in (2, 3) or sys.argv[1] in ("-h", "--help"):
    sys.exit(__doc__)
has_display = sys.platform != "linux" or bool(os.environ.get("DISPLAY"))

video = cv2.VideoCapture(int(sys.argv[1]) if sys.argv[1].isdecimal() else sys.argv[1])
ok, frame = video.read()
if not ok:
    sys.exit(f"Cannot read a frame from {sys.argv[1]}.")

if has_display:
    cv2.namedWindow("Tracking", cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
elif len(sys.argv) == 2:
    sys.exit("There is no display to select on: give the box as X,Y,W,H.")

tracker = cvdeeptrack.TrackerMSNT_create()  # was: cv2.TrackerKCF_create()

try:
    box = tuple(map(int, sys.argv[2].split(","))) if sys.argv[2:] else cv2.selectROI("Tracking", frame)
    tracker.init(frame, box)
except (cv2.error, ValueError) as error:
    sys.exit(f"Cannot start on that box. {error}")

while True:
    ok, frame = video.read()
    if not ok:
        break

    found, box = tracker.update(frame)
    print(box if found else "lost")
    if found:
        cv2.rectangle(frame, box, (80, 230, 80), 2)
    else:  # Keep calling update: the tracker is searching for the target.
        cv2.putText(frame, "Lost", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (70, 70, 255), 2)

    if has_display:
        cv2.imshow("Tracking", frame)
        if cv2.waitKey(20) & 0xFF in (ord("q"), 27):
            break

video.release()

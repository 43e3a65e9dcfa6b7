"""Track several targets, and add or remove them while the video runs.

    python examples/multi_object.py [SOURCE] [--tracker NAME]

Drag a box to add a target, and right-click one to remove it.
Keys: space plays or pauses, u removes the newest target, c removes them all, q quits.
"""

import argparse
import sys

import cvdeeptrack
from cvdeeptrack.video.drawing import Painter
from cvdeeptrack.video.sources import open_source
from cvdeeptrack.video.window import Window

HELP = "drag: add   right-click: remove\nspace: play/pause   u: undo   c: clear   q: quit"


def under(point, trackers):
    """The ids of the targets whose box holds the point, oldest first."""
    return [
        identity
        for identity, (_, _, box) in trackers.results.items()
        if box.x <= point[0] <= box.x + box.w and box.y <= point[1] <= box.y + box.h
    ]


def play(source, window, name):
    trackers, painter = cvdeeptrack.MultiTracker(), Painter()
    frame, paused = next(source), not source.live
    while frame is not None:
        lost = sum(not result.found for result in trackers.results.values())
        caption = f"{len(trackers)} targets, {lost} lost{' (paused)' * paused}\n{HELP}"
        key = window.show(painter.paint(frame, trackers.results, caption), paused)
        before = trackers.ids
        if key == "q":
            return
        if key == " ":
            paused = not paused
        if key == "c":
            trackers.clear()
        if key == "u" and trackers.ids:
            trackers.remove(trackers.ids[-1])
        if (click := window.take_right_click()) and (hit := under(click, trackers)):
            trackers.remove(hit[-1])
        if box := window.take_box():
            trackers.add(cvdeeptrack.create(name), frame, box)
        if trackers.ids != before:
            print(f"Targets: {trackers.ids}", flush=True)
        if not paused and not window.dragging:
            frame = next(source, None)
            trackers.update(frame)
    print(source.problem or "The video has ended.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("source", nargs="?", default="0", help="camera index, video, image folder or URL")
    parser.add_argument("--tracker", default="dcf", type=str.lower, choices=cvdeeptrack.available())
    args = parser.parse_args()
    with open_source(args.source) as source, Window("targets", None if source.live else source.fps) as window:
        play(source, window, args.tracker)


if __name__ == "__main__":
    try:
        main()
    except (cvdeeptrack.InputError, cvdeeptrack.PluginError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)

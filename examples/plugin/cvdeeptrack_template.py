"""A complete cvdeeptrack plugin: template matching at three sizes."""

import cv2

from cvdeeptrack import Box, Frame, Params, Result, Tracker, setting
from cvdeeptrack.features.patches import crop

SIDE, MARGIN = 32, 24  # Of the template and around it, in resampled pixels.
WINDOW = SIDE + 2 * MARGIN


class TemplateParams(Params):
    min_score: float = setting(0.5, "The correlation under which the target is lost.", 0.0, 1.0)


class TrackerTemplate(Tracker):
    Params = TemplateParams

    def _start(self, frame: Frame, box: Box) -> None:
        self.template = crop(frame, box, SIDE, SIDE).copy()

    def _track(self, frame: Frame) -> Result:
        last = self.result.box
        score, box = max(self._search(frame, last.scaled(zoom)) for zoom in (0.96, 1.0, 1.04))
        found = score >= self.params.min_score
        return Result(found, score, box if found else last)

    def _search(self, frame: Frame, box: Box) -> tuple[float, Box]:
        window = crop(frame, box.scaled(WINDOW / SIDE), WINDOW, WINDOW)
        _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(window, self.template, cv2.TM_CCOEFF_NORMED))
        return score, box.centred(box.cx + (x - MARGIN) * box.w / SIDE, box.cy + (y - MARGIN) * box.h / SIDE)

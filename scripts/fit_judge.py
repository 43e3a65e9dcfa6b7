"""Fit the weights in cvdeeptrack/recovery/judge.json: python -m scripts.fit_judge

DCF tracks each clip as it is, backwards, at three times the speed and with edits, and every box that its
judge weighs is labelled from the ground truth. What the tracker meets depends on the weights, so each round
tracks with the last round's weights and fits on all rounds so far.
"""

from __future__ import annotations

import argparse
import itertools
import json
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import ClassVar
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.cases import CASES, LONGEST_GAP, Case
from benchmarks.common import clips
from cvdeeptrack import Estimate, Frame
from cvdeeptrack.boxes import iou
from cvdeeptrack.evaluation.clips import Clip
from cvdeeptrack.recovery import judge
from cvdeeptrack_plugins.dcf import TrackerDCF

Weights = dict[str, tuple[float, ...]]
LONGEST_RUN, EDITED_FRAMES = 3000, 120
PATIENCE = 30
"""Frames off a visible target before the tracker is started again."""
PENALTY = 1e-4
LEAST_WEIGHTS = {"bias": None, "first_over_scenery": 10.0}
"""A track that settles on scenery is rare here, since it is restarted, but in use it never ends."""
LEAST_TO_RESUME = {"unlike_scenery": 7.0}
"""So is a lost track whose guess wanders onto a twin in the scenery."""
LENIENCY = {judge.HOLDING: 0.8, judge.REGAINING: -0.1, judge.ELSEWHERE: 0.2}
"""Added to the log odds. A dropped track stops learning, so a wrong drop costs more than its own frame."""


class LoggingJudge(judge.Judge):
    log: ClassVar[list[judge.Assessment]] = []

    def assess(self, frame: Frame, estimate: Estimate, situation: str) -> judge.Assessment:
        self.log.append(super().assess(frame, estimate, situation))
        return self.log[-1]


def versions(clip: Clip, unrelated: Clip) -> Iterator[Case]:
    frames, truth = list(itertools.islice(clip.frames(), LONGEST_RUN)), clip.truth[:LONGEST_RUN]
    yield from ((frames[::step], truth[::step]) for step in (1, -1, 3))
    if not np.isnan(truth[:EDITED_FRAMES]).any():
        other = list(itertools.islice(unrelated.frames(), LONGEST_GAP))
        for edit in CASES.values():
            yield edit(frames[:EDITED_FRAMES], truth[:EDITED_FRAMES], other)


@mock.patch("cvdeeptrack.recovery.tracker.Judge", LoggingJudge)
def labelled_rows(clip: Clip, unrelated: Clip, weights: Weights) -> np.ndarray:
    """For each box weighed: the evidence, the situation, the label, and a weight."""
    judge.WEIGHTS = weights
    rows = []
    for frames, truth in versions(clip, unrelated):
        patience = max(PATIENCE, len(truth) // 6)
        tracker, misses = TrackerDCF(), patience
        for frame, box in zip(frames, truth, strict=True):
            LoggingJudge.log.clear()
            visible = not np.isnan(box[0])
            if visible and misses >= patience and min(box[2:]) >= 1:
                tracker.init(frame, box)
                misses = 0
            elif tracker.started:
                found, _ = tracker.update(frame)
                misses = 0 if found and iou(tracker.result.box, box) > 0.1 else misses + visible
            for seen in LoggingJudge.log:
                label = np.clip((iou(seen.estimate.box, box) - 0.1) / 0.2, 0, 1)
                rows.append(
                    (
                        *seen.evidence,
                        judge.SITUATIONS.index(seen.situation),
                        label,
                        min(300 / len(truth), 1) ** 0.7,
                    )
                )
    return np.array(rows, np.float32)


def fit(rows: np.ndarray, situation: str) -> tuple[float, ...]:
    evidence, labels, shares = rows[:, :-3].astype(float), rows[:, -2], rows[:, -1] / rows[:, -1].sum()
    penalties = PENALTY * (evidence.std(axis=0) > 0) * np.maximum(evidence.var(axis=0) / 0.04, 1)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = evidence @ weights
        loss = shares @ (np.logaddexp(0, odds) - labels * odds) + penalties @ weights**2
        return loss, (shares * (expit(odds) - labels)) @ evidence + 2 * penalties * weights

    least = LEAST_WEIGHTS | ({} if situation == judge.HOLDING else LEAST_TO_RESUME)
    bounds = [(least.get(term, 0.0), None) for term in judge.Evidence._fields]
    weights = minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights[-1] += LENIENCY[situation]
    return tuple(weights.round(2).tolist())


def refit(rows: np.ndarray) -> Weights:
    weights = {name: fit(rows[rows[:, -3] == index], name) for index, name in enumerate(judge.SITUATIONS)}
    named = {name: dict(zip(judge.Evidence._fields, values, strict=True)) for name, values in weights.items()}
    judge.WEIGHTS_FILE.write_text(json.dumps(named, indent=1) + "\n", encoding="utf-8")
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    pool = [clip for name in ("otb", "field", "longterm") for clip in clips(name)]
    unrelated = pool[len(pool) // 2 :] + pool[: len(pool) // 2]
    weights, rows = judge.WEIGHTS, []
    with ProcessPoolExecutor() as workers:
        for _ in range(parser.parse_args().rounds):
            rows += workers.map(labelled_rows, pool, unrelated, itertools.repeat(weights))
            weights = refit(np.concatenate(rows))
            print(weights)


if __name__ == "__main__":
    main()

import json
import subprocess
import sys
from pathlib import Path

import pytest
from evaluation_helpers import square_boxes, write_clip

from cvdeeptrack.evaluation import evaluate

pytest.importorskip("distributed", reason="needs Dask: run .ci/adapters.sh")

EXAMPLE = Path(__file__).parents[2] / "examples/evaluate_with_dask.py"


def test_the_example_on_a_local_cluster_matches_a_plain_run(tmp_path):
    for count in (6, 9, 12):
        write_clip(tmp_path / f"clips/clip{count}", square_boxes(count))
    expected = evaluate(tmp_path / "clips", "dcf")["dcf"]
    arguments = ["clips", "--tracker", "dcf", "--workers", "2", "--report", "report"]
    subprocess.run([sys.executable, EXAMPLE, *arguments], cwd=tmp_path, check=True, timeout=240)
    spread = json.loads((tmp_path / "report/results.json").read_text())["dcf"]
    assert (spread["success_curve"], list(spread["clips"])) == (
        expected["success_curve"],
        list(expected["clips"]),
    )

import os
import subprocess
import sys

import numpy as np
import pytest
from evaluation_helpers import square_boxes, write_images

from cvdeeptrack.boxes import iou

trax = pytest.importorskip("trax", reason="needs vot-trax: run .ci/adapters.sh")


def test_the_trax_client_tracks_restarts_and_quits(tmp_path):
    from trax.client import Client

    boxes = square_boxes(6)
    boxes[5] = np.nan
    write_images(tmp_path, boxes)
    images = [{"color": trax.FileImage.create(str(path))} for path in sorted(tmp_path.iterdir())]
    command = [sys.executable, "-m", "cvdeeptrack.evaluation.adapters.trax", "dcf"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TRAX_")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as server:
        client = Client(stream=(server.stdin.fileno(), server.stdout.fileno()), log=lambda message: None)
        assert client.tracker_name == "dcf"
        for start in (3, 0):
            client.initialize(images[start], [(trax.Rectangle.create(*boxes[start]), {})], {})
            for index in range(start + 1, 5):
                [(region, properties)], _ = client.frame(images[index], {}, [])
                assert iou(region.bounds(), boxes[index]) > 0.75
                assert float(properties.get("confidence")) > 0.3
        [(lost, properties)], _ = client.frame(images[5], {}, [])
        assert (lost.bounds(), float(properties.get("confidence"))) == (region.bounds(), 0)
        client.quit()
        assert server.wait(30) == 0

"""Make the README's animation from the demo: python scripts/make_animation.py [OUTPUT]"""

import itertools
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cvdeeptrack.cli.comparison import attempt, side_by_side
from cvdeeptrack.evaluation.trackers import tracker_spec
from cvdeeptrack.video.scene import Scene

TRACKERS = ("opencv-kcf", "dcf")
WIDTH = 880
STEP = 2
MAX_BYTES = 1_000_000

output = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "docs/images/demo.gif"
scene = Scene()
pictures = side_by_side([attempt(tracker_spec(name), scene) for name in TRACKERS], scene)
frames = []
for picture in itertools.islice(pictures, 0, None, STEP):
    size = WIDTH, picture.shape[0] * WIDTH // picture.shape[1]
    frames.append(cv2.resize(picture, size, interpolation=cv2.INTER_AREA)[..., ::-1])

# With one palette and no dithering the background never changes, and is stored once.
# Median cut serves the large areas, and maximum coverage the small bright labels.
sample = Image.fromarray(np.vstack(frames[::12]))
common = sample.quantize(150, Image.Quantize.MEDIANCUT)
rare = sample.quantize(100, Image.Quantize.MAXCOVERAGE)
palette = Image.new("P", (1, 1))
palette.putpalette(common.getpalette()[: 3 * 150] + rare.getpalette()[: 3 * 100])
first, *rest = (
    Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames
)
output.parent.mkdir(parents=True, exist_ok=True)
first.save(output, save_all=True, append_images=rest, duration=1000 * STEP / scene.fps, loop=0, optimize=True)
print(f"Wrote {output}: {output.stat().st_size:,} bytes.")
if output.stat().st_size > MAX_BYTES:
    sys.exit(f"That is over {MAX_BYTES:,} bytes: lower WIDTH or raise STEP.")

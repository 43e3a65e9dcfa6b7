import contextlib
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from footage import SCENE, numbered_frames, numbers_of, read_video

from cvdeeptrack import Box, InputError, Result
from cvdeeptrack.video import drawing
from cvdeeptrack.video.boxfiles import BoxWriter, MotWriter
from cvdeeptrack.video.writer import CODECS, VideoWriter

FOUND = Result(True, 1.0, Box(204, 150, 17, 50))
LOST = Result(False, 0.082, Box(204, 150, 17, 50))


def write_all(writer, items):
    with contextlib.closing(writer):
        for item in items:
            writer.write(item)


@contextlib.contextmanager
def file_size_limit(size):
    """Writes past `size` fail part way, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_box_csv(tmp_path):
    write_all(BoxWriter(tmp_path / "a.csv"), [{0: FOUND}, {0: LOST}])
    assert (tmp_path / "a.csv").read_bytes() == (
        b"frame,id,x,y,w,h,score,found\n0,0,204.00,150.00,17.00,50.00,1.000,1\n1,0,,,,,0.082,0\n"
    )


def test_mot_text_counts_from_one_and_leaves_out_the_lost(tmp_path):
    write_all(MotWriter(tmp_path / "a.txt"), [{0: LOST}, {0: LOST, 1: FOUND}])
    assert (tmp_path / "a.txt").read_text() == "2,2,205.00,151.00,17.00,50.00,1.000,-1,-1,-1\n"


def test_a_csv_that_runs_out_of_room_keeps_whole_frames(tmp_path):
    with pytest.raises(OSError, match=r"a\.csv: .* first 3 frames"), file_size_limit(300):
        write_all(BoxWriter(tmp_path / "a.csv"), [{0: FOUND, 1: FOUND}] * 9)
    assert (tmp_path / "a.csv").read_text().endswith("\n2,1,204.00,150.00,17.00,50.00,1.000,1\n")


@pytest.mark.parametrize("suffix", CODECS)
def test_odd_and_changing_frame_sizes_lose_nothing(tmp_path, suffix):
    frames = numbered_frames(3, 65, 49) + numbered_frames(5, 30, 20)[3:]
    path = tmp_path / f"sortie é{suffix.upper()}"
    write_all(VideoWriter(path, 29.97), frames)
    written = read_video(path)
    assert {frame.shape for frame in written} == {(50, 66, 3)}
    assert numbers_of(written) == pytest.approx(range(5), abs=1)


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
def test_a_video_that_was_cut_short_is_an_error(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (60, 120, 160, 3), np.uint8)
    with pytest.raises(OSError, match="of 60 frames could be written"), file_size_limit(100_000):
        write_all(VideoWriter(tmp_path / f"a{suffix}", 30), noise)


def test_a_filling_disk_leaves_a_video_that_plays(tmp_path, monkeypatch):
    free = iter([10**9] * 7 + [10**5])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free)))
    with pytest.raises(OSError, match=r"disk is full.* first 7 frames"):
        write_all(VideoWriter(tmp_path / "a.mp4", 30), SCENE)
    assert len(read_video(tmp_path / "a.mp4")) == 7


def test_a_frame_too_large_to_encode_is_refused(tmp_path):
    write_all(VideoWriter(tmp_path / "a.mp4", 30), numbered_frames(1, 8190, 16))
    with pytest.raises(InputError, match="limit is 8190"):
        write_all(VideoWriter(tmp_path / "a.mp4", 30), numbered_frames(1, 8191, 16))
    assert len(read_video(tmp_path / "a.mp4")) == 1


def test_found_and_lost_look_different_and_the_frame_is_untouched():
    frame = np.zeros((360, 640, 3), np.uint8)
    found, lost = (drawing.Painter().paint(frame, {1: result}) for result in (FOUND, LOST))
    corner, side = (199, 204), (175, 204)
    assert tuple(found[corner]) == tuple(found[side]) == drawing.COLOURS[1]
    assert (tuple(lost[corner]), tuple(lost[side])) == (drawing.LOST_COLOUR, (0, 0, 0))
    assert not frame.any()


def test_labels_give_the_id_the_state_and_the_score(monkeypatch):
    labels = []
    monkeypatch.setattr(drawing.cv2, "putText", lambda _, text, *style: labels.append(text))
    painter = drawing.Painter()
    for result in [FOUND, LOST] + [FOUND] * 30:
        painter.paint(SCENE[0], {3: result})
    assert labels[:3] + labels[-1:] == ["#3 1.00", "#3 lost 0.08", "#3 found again 1.00", "#3 1.00"]


def test_a_target_lost_off_screen_still_has_its_label():
    canvas = drawing.Painter().paint(SCENE[0], {0: Result(False, 0.0, Box(-1e6, 1e6, 20, 20))})
    assert tuple(canvas[-1, 0]) == drawing.LOST_COLOUR


@pytest.mark.parametrize(
    "convert",
    [
        lambda grey: grey,
        lambda grey: grey[..., None],
        lambda grey: np.dstack([grey] * 4),
        lambda grey: grey.astype(np.uint16) * 257,
        lambda grey: grey.astype(np.uint16) + 7000,
        lambda grey: grey / 255,
    ],
)
def test_any_pixel_type_is_drawn_with_its_contrast(convert):
    grey = SCENE[0][..., 1]
    canvas = drawing.to_bgr8(convert(grey))
    assert (canvas.dtype, canvas.shape) == (np.uint8, (120, 160, 3))
    assert np.corrcoef(canvas[..., 0].ravel(), grey.ravel())[0, 1] > 0.99
    assert np.ptp(canvas) > 128

import os
import re
import struct
import sys
import threading
import time

import numpy as np
import pytest
from footage import SCENE, numbered_frames, numbers_of, serve_camera, write_images, write_video

from cvdeeptrack import InputError
from cvdeeptrack.video.reader import BackgroundReader
from cvdeeptrack.video.scene import Scene
from cvdeeptrack.video.sources import numbered_images, open_source


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize("name", ["plain.avi", "vidéo 動画.avi", "12:30.avi", "100%d.avi", "7"])
def test_a_video_gives_every_frame_in_order(tmp_path, monkeypatch, name, read_ahead):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.avi", numbered_frames(40), fps=12).rename(name)
    with open_source(name, read_ahead=read_ahead) as source:
        assert (source.length, source.fps, source.live) == (40, 12, False)
        assert numbers_of(source) == list(range(40))
        assert (source.problem, source.dropped, list(source)) == (None, 0, [])


def test_a_truncated_video_gives_what_it_has_and_says_so(tmp_path):
    path = write_video(tmp_path / "cut.avi", SCENE)
    os.truncate(path, path.stat().st_size // 2)
    with open_source(path) as source:
        count = len(list(source))
    assert 5 < count < 20
    assert f"after {count} of the 30 frames" in source.problem


def test_reading_goes_on_past_damage_and_says_where_it_is(tmp_path):
    path = write_video(tmp_path / "hole.avi", numbered_frames(40))
    data = bytearray(path.read_bytes())
    starts, ends = (
        [match.start() for match in re.finditer(mark, data)] for mark in (b"\xff\xd8", b"\xff\xd9")
    )
    for start, end in zip(starts[10:13], ends[10:13], strict=True):
        data[start:end] = bytes(end - start)
    path.write_bytes(data)
    with open_source(path) as source:
        assert numbers_of(source) == [*range(10), *range(13, 40)]
    assert "damaged near frame 10" in source.problem


def test_a_phone_video_comes_upright(tmp_path):
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :16] = 255
    path = write_video(tmp_path / "phone.mp4", [frame] * 3)
    data = bytearray(path.read_bytes())
    quarter_turn_clockwise = (0, 1 << 16, 0, -(1 << 16), 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, *quarter_turn_clockwise)
    path.write_bytes(data)
    with open_source(path) as source:
        upright = next(source)
    assert upright.shape == (64, 48, 3)
    assert upright[:16, -16:].mean() > 240


@pytest.mark.parametrize(
    ("name", "content"), [("empty.mp4", b""), ("junk.mp4", b"junk" * 99), ("boxes.txt", b"1,2,3,4\n" * 500)]
)
def test_a_file_that_is_no_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: it is not a video"):
        open_source(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("missing.mp4", "no file or folder"),
        ("", "no file"),
        (".", "no numbered"),
        (99, "no such camera"),
        ("2024", "0 to 99"),
    ],
)
def test_a_missing_source_is_named(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        open_source(source)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such file names")
def test_a_latin_1_name_is_refused_rather_than_crashing_opencv(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered_frames(2)).rename(tmp_path / os.fsdecode(b"\xe9.avi"))
    with pytest.raises(InputError, match="UTF-8"):
        open_source(path)


@pytest.mark.parametrize("inside", ["", "img"])
@pytest.mark.parametrize("name", ["{}.png", "cam2_{}.JPG", "画像 ({}).tif"])
def test_images_sort_by_number(tmp_path, name, inside):
    folder = write_images(tmp_path / "été" / inside, numbered_frames(12), name)
    for clutter in ("._1.png", "cover.jpg", "notes1.txt"):
        (folder / clutter).write_text("not a frame")
    with open_source(tmp_path / "été") as source:
        assert (source.length, numbers_of(source)) == (12, list(range(12)))


@pytest.mark.parametrize("intruder", ["1.jpg", "01.png", "1_mask.png", "1 (2).png", "depth7.png"])
def test_two_series_in_a_folder_are_not_interleaved(tmp_path, intruder):
    (write_images(tmp_path, numbered_frames(3)) / intruder).touch()
    with pytest.raises(InputError, match="one numbered series") as caught:
        numbered_images(tmp_path)
    assert intruder in str(caught.value)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_grey_images_keep_their_depth(tmp_path, dtype):
    grey = np.arange(64 * 48).reshape(48, 64).astype(dtype)
    frame = next(open_source(write_images(tmp_path, [grey])))
    assert frame.dtype == dtype
    assert np.array_equal(frame, np.dstack([grey] * 3))


@pytest.mark.parametrize("read_ahead", [False, True])
def test_a_damaged_image_is_named_in_its_turn(tmp_path, read_ahead):
    (write_images(tmp_path, numbered_frames(5)) / "3.png").write_bytes(b"")
    with open_source(tmp_path, read_ahead=read_ahead) as source:
        assert numbers_of(next(source) for _ in range(3)) == [0, 1, 2]
        with pytest.raises(InputError, match=r"3\.png"):
            next(source)


def test_a_slow_reader_of_a_stream_gets_the_first_frame_and_then_the_newest():
    with serve_camera(numbered_frames(50)) as url, open_source(url) as source:
        first = next(source)
        wait_until(lambda: source.problem)
        assert numbers_of([first, *source]) == [0, 49]
        assert (source.live, source.length, source.dropped) == (True, None, 48)


def test_a_stream_that_goes_silent_ends_after_its_frames():
    with (
        serve_camera(numbered_frames(60), then_hang=True) as url,
        open_source(url, drop_frames=False, timeout=1) as source,
    ):
        assert numbers_of(source) == list(range(60))
        assert "stopped after 60 frames" in source.problem


def test_a_dead_stream_is_reported_without_its_password():
    with serve_camera([], then_hang=True) as url, pytest.raises(InputError, match="no frame") as caught:
        open_source(url.replace("//", "//admin:secret@") + "?token=secret", timeout=0.2)
    assert url in str(caught.value)
    assert "secret" not in str(caught.value)


def test_reading_ahead_is_bounded_and_stops_cleanly():
    frame, calls, released = np.broadcast_to(np.uint8(0), (2160, 3840, 3)), [], threading.Event()
    reader = BackgroundReader(lambda: calls.append(1) or frame, released.set, newest_only=False)
    reader.take()
    wait_until(lambda: len(calls) >= 3)
    assert not released.wait(0.05)
    reader.stop()
    assert (len(calls), released.is_set(), reader.take()) == (3, True, None)


def test_the_scene_is_seeded():
    first, same, other = (Scene(160, 120, 24, seed=seed)[5] for seed in (1, 1, 2))
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("size", [(640, 360, 72), (161, 121, 8), (1280, 720, 300)])
def test_the_scene_draws_the_target_where_its_boxes_say(size):
    scene = Scene(*size)
    hidden = np.flatnonzero(scene.visible == 0)
    assert len(hidden) >= 20
    assert np.isnan(scene.groundtruth[hidden]).all()
    assert scene.boxes[:, 3].max() > 1.5 * scene.boxes[:, 3].min()
    empty = scene[hidden[0]]
    assert all(np.array_equal(scene[index], empty) for index in hidden[::4])
    for index in np.flatnonzero(scene.visible > 0.999)[::25]:
        rows, columns = np.nonzero((scene[index] != empty).any(axis=2))
        x, y, w, h = scene.boxes[index]
        drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert drawn == pytest.approx([x, y, x + w, y + h], abs=1.5)


def test_a_target_too_large_for_the_scene_is_refused():
    with pytest.raises(InputError, match="200 pixel target"):
        Scene(160, 120, 200)

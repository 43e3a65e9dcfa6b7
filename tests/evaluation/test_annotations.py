import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cvdeeptrack import InputError
from cvdeeptrack.evaluation import annotations, read_boxes

BOXES = [[10.5, 20, 30, 40], [np.nan] * 4, [-1, 22, 31.25, 41]]


def read(tmp_path, content, **options):
    path = tmp_path / "groundtruth.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_boxes(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20,30,40\nnan,nan,nan,nan\n-1,22,31.25,41",
        "\ufeff10.5,20,30,40\r\nNaN,NaN,NaN,NaN\r\n-1,22,31.25,41\r\n\r\n",
        "10.5,20,30,40\r0,0,0,0\r-1,22,31.25,41\r",
        "10.5\t20\t30\t40\n0\n-1 22  31.25 41\n",
        "10.5, 20\t30 40\n\n,,,\nnan\n-1, 22, 31.25, 41,,\n",
        "10,5;20;30;40\nNAN;NAN;NAN;NAN\n-1;22;31,25;41\n",
        '"10,5","20","30","40"\n0,0,0,0\n"-1","22","31,25","41"\n',
        "Clip 1\n\nX;Y;Width;Height\n1.05e1;20;30;40\n# hidden\n0;0;0;0\n-1;22;31.25;41\n",
        "frame,h,w,top,left\n0,40,30,20,10.5\n1,nan,nan,nan,nan\n2,41,31.25,22,-1\n",
        "Prise de vue à Genève\n10.5,20,30,40\n0\n-1,22,31.25,41".encode("cp1252"),
    ],
)
def test_files_as_people_save_them_read_the_same(tmp_path, text):
    assert_array_equal(read(tmp_path, text), BOXES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4\n\n1,2,3\n", "line 3.*3 values"),
        ("1,2,3,4\n1,2,3,4,5\n", "line 2.*5 values"),
        ("1,2,3,4\n1,2,,4,5\n", "line 2"),
        ("1,2,3x,4\n1,2,3,4\n", "line 1.*'3x' is not a number"),
        ("1,2,3,4\nlost\n", "line 2.*'lost' is not a number"),
        ("1,2,3,4\n1,2,-3,4\n", "line 2.*negative"),
        ("#N/A,2,3,4\n1,2,3,4\n", "line 1.*'#N/A' is not a number"),
        ("x,y,w,h\n", "has no boxes"),
        ("1,2,nan,4\n", "line 1.*not finite"),
        ("1,2,1e999,4\n", "line 1.*not finite"),
        ("900;2;3;4\n1,020;2;3;4\n", "line 2.*decimal or thousands"),
        ("x1,y1,x2,y2\n1,2,3,4\n", "expected left, top, width, height"),
        ("frame,x,y,w,h\n1,2,3,4\n", "line 2.*4 values under 5 headings"),
        ("1,2,3,4\n".encode("utf-16"), "not UTF-8"),
        ("1," * 60_000, "line 1.*limit"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_file_is_refused_by_name_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"groundtruth.txt.*{message}"):
        read(tmp_path, text)


def test_an_oversized_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(annotations, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, "1,2,3,4\n" * 2)


def test_a_polygon_becomes_its_bounding_box(tmp_path):
    assert_array_equal(read(tmp_path, "5,1,9,4,6,8,2,5"), [[2, 1, 7, 7]])


def test_every_published_otb_annotation_reads(data_dir):
    paths = sorted(data_dir.glob("samples/otb-annotations/*/groundtruth_rect*.txt"))
    assert len(paths) == 100
    for path in paths:
        expected = np.array(path.read_text().replace(",", " ").split(), float).reshape(-1, 4)
        expected[expected[:, 2] == 0] = np.nan
        assert_array_equal(read_boxes(path, origin=1), expected - (1, 1, 0, 0))


def test_uav123_marks_absence_with_nan(data_dir):
    published = read_boxes(data_dir / "samples/uav123-car14.txt", origin=1)
    assert np.isnan(published[273]).all()
    assert_array_equal(published, read_boxes(data_dir / "clips/longterm/uav_car14/groundtruth.txt"))

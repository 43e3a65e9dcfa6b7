"""Reading annotation files: one box or polygon per frame."""

from __future__ import annotations

import csv
import math
import re
import reprlib
from pathlib import Path

import numpy as np

from ..errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_LINE_LENGTH = 100_000
ABSENT = (math.nan,) * 4

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan)", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # Not a spreadsheet's error, such as #REF!.
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d?,\d{3}")
_COLUMN_NAMES = ({"x", "left"}, {"y", "top"}, {"w", "width"}, {"h", "height"})
_OTHER_CONVENTION = re.compile(r"x_?(2|max|c|cent(re|er))|right|(c|cent(re|er))_?x")

Row = tuple[int, list[str]]


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for an annotation file.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV or UTF-8, not as UTF-16 or a workbook.")
    return text.split("\n")


def read_boxes(path: str | Path, *, origin: int = 0, negative_is_absent: bool = False) -> np.ndarray:
    """An (N, 4) array of 0-based x, y, w, h, with NaN rows where the target is absent.

    `origin` is the number that the file gives to the first pixel. A polygon becomes its bounding box.
    """
    path = Path(path)
    rows = _box_rows(path)
    if not rows:
        raise InputError(f"{path} has no boxes: expected a line of x,y,w,h for each frame.")
    _refuse_ambiguous_commas(path, rows)
    boxes = np.empty((len(rows), 4))
    for index, (number, cells) in enumerate(rows):
        try:
            boxes[index] = _box(cells, negative_is_absent)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from None
    boxes[:, :2] -= origin
    return boxes


def read_flags(path: Path, count: int) -> np.ndarray:
    """One whole number per frame, on one line as in LaSOT or a line each as in GOT-10k."""
    flags = []
    for number, line in enumerate(read_lines(path), 1):
        for cell in re.findall(r'[^,;\s"]+', line):
            if not cell.isdecimal():
                raise InputError(f"{path}, line {number}: {reprlib.repr(cell)} is not a whole number.")
            flags.append(int(cell))
    if len(flags) != count:
        raise InputError(f"{path} has {len(flags)} values, but the clip has {count} boxes.")
    return np.array(flags)


def _cells(line: str) -> list[str]:
    # Commas come last: beside another separator they may be decimal marks.
    for separator in ";\t|,":
        if separator in line:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            cells = [cell.strip() for cell in cells]
            filled = [index for index, cell in enumerate(cells) if cell]
            cells = cells[filled[0] : filled[-1] + 1] if filled else []
            if len(cells) >= 4 and not any(" " in cell and _is_number(cell.split()[0]) for cell in cells):
                return cells
    return re.findall(r'[^,;|\s"]+', line)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _box_rows(path: Path) -> list[Row]:
    """The numbered lines that hold boxes, without titles and with the columns that a header names."""
    rows: list[Row] = []
    header: list[str] = []
    for number, line in enumerate(read_lines(path), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {number}: over the limit of {MAX_LINE_LENGTH} characters a line.")
        cells = _cells(line)
        if not cells or _COMMENT.match(cells[0]):
            continue
        if rows or sum(map(_is_number, cells)) >= min(3, len(cells) // 2 + 1):
            rows.append((number, cells))
        else:
            header = [cell.lower() for cell in cells]
    columns = [next((at for at, name in enumerate(header) if name in names), -1) for names in _COLUMN_NAMES]
    if min(columns) >= 0:
        for number, cells in rows:
            if len(cells) not in (1, len(header)):
                raise InputError(f"{path}, line {number}: {len(cells)} values under {len(header)} headings.")
        return [(number, [cells[at] for at in columns] if cells[1:] else cells) for number, cells in rows]
    if len(header) == 4 and any(map(_OTHER_CONVENTION.fullmatch, header)):
        raise InputError(f"{path} has the columns {', '.join(header)}; expected left, top, width, height.")
    return rows


def _refuse_ambiguous_commas(path: Path, rows: list[Row]) -> None:
    marked = [(number, cell) for number, cells in rows for cell in cells if "," in cell]
    if marked and all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in marked):
        number, cell = marked[0]
        raise InputError(
            f"{path}, line {number}: {cell!r} could be a decimal or thousands. Use a decimal point,"
            " and no thousands separator."
        )


def _box(cells: list[str], negative_is_absent: bool) -> tuple[float, ...]:
    for cell in cells:
        if not _is_number(cell):
            raise ValueError(f"{reprlib.repr(cell)} is not a number")
    values = [float(cell.replace(",", ".")) for cell in cells]
    if values == [0] or all(map(math.isnan, values)):  # VOT writes a lone 0.
        return ABSENT
    if not all(map(math.isfinite, values)):
        raise ValueError("some values are not finite; an absent target is nan in every column")
    if len(values) >= 8 and len(values) % 2 == 0:
        left, top = min(values[::2]), min(values[1::2])
        values = [left, top, max(values[::2]) - left, max(values[1::2]) - top]
    if len(values) != 4:
        raise ValueError(f"expected x,y,w,h or a polygon of four or more x,y pairs, got {len(values)} values")
    if min(values[2:]) < 0 and not negative_is_absent:
        raise ValueError("the width or height is negative")
    return tuple(values) if min(values[2:]) > 0 else ABSENT

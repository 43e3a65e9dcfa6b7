"""Checks on file names, made before anything is opened."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import InputError


def opencv_path(path: Path) -> str:
    """The path as OpenCV's video classes need it."""
    text = str(path.absolute())  # FFmpeg would take a relative 12:30.mp4 for a protocol.
    try:
        text.encode()
    except UnicodeEncodeError:  # OpenCV would crash the process.
        raise InputError(f"OpenCV cannot open {text!r}, whose name is not valid UTF-8: rename it.") from None
    return text


def check_outputs(outputs: Mapping[str, Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse outputs, given by the option that names each, that clash or cannot be written."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for option, path in outputs.items():
        identity, folder = _identity(path), Path(os.path.realpath(path)).parent
        if identity in taken:
            raise InputError(f"{option} {path} would overwrite {taken[identity]}: choose another name.")
        taken[identity] = f"the output of {option}"
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder, and {option} takes a file name.")
        if not path.exists() and not folder.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {folder}.")
        if not os.access(path if path.exists() else folder, os.W_OK):
            raise InputError(f"Cannot write {path}: permission denied, or the disk is read-only.")


def _identity(path: Path) -> object:
    """Equal for two names of one file, links included."""
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return os.path.realpath(path).casefold()  # The disk may well ignore letter case.

"""Naming a tracker and its settings on the command line."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from typing import Any

from ..errors import InputError
from ..registry import tracker_class

_BOOLEANS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def add_tracker_options(parser: argparse.ArgumentParser, default: str = "dcf") -> None:
    parser.add_argument(
        "--tracker",
        default=default,
        metavar="NAME",
        help="a name from `cvdeeptrack list`, or NAME:KEY=VALUE,... with settings (default: %(default)s)",
    )
    parser.add_argument("--preset", metavar="NAME", help="a named group of settings, such as paper")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="KEY=VALUE",
        help="one setting from `cvdeeptrack list NAME`; repeat for more",
    )


def chosen_tracker(args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    """The name and the checked settings that the options of `add_tracker_options` ask for."""
    preset = [f"preset={args.preset}"] if args.preset else []
    return parse_tracker(args.tracker, [*preset, *args.settings])


def parse_tracker(text: str, assignments: Iterable[str] = ()) -> tuple[str, dict[str, Any]]:
    """Read NAME or NAME:KEY=VALUE,KEY=VALUE, and any further KEY=VALUE, as arguments for `create`."""
    name, _, inline = text.partition(":")
    name = name.strip().lower()
    params = tracker_class(name).Params
    settings: dict[str, Any] = {}
    # Splitting only before KEY= leaves a comma in a value, such as a path, alone.
    for assignment in [*(re.split(r",(?=\s*[\w-]+\s*=)", inline) if inline else ()), *assignments]:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"Bad setting {assignment!r}: expected KEY=VALUE, such as preset=paper.")
        key = key.strip().lower().replace("-", "_")
        kind = type(params.fields[key].default) if key in params.fields else str
        settings[key] = _typed(value.strip(), kind)
    params(**settings).checked()
    return name, settings


def _typed(text: str, kind: type) -> Any:
    """Text that is not of that kind stays text, for Params to refuse by the setting's name."""
    if kind is bool:
        return _BOOLEANS.get(text.lower(), text)
    try:
        return kind(text)
    except ValueError:
        return text

"""`cvdeeptrack fetch`: download the pretrained weights ahead of time."""

from __future__ import annotations

import argparse


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "fetch",
        help="download the dsf tracker's weights for use offline",
        description="Download and check the pretrained weights (42 MB) that the dsf tracker needs.",
    )
    parser.add_argument(
        "folder", nargs="?", default="", help="where to put them (default: where trackers look for them)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..networks import weights

    folder = weights.fetch(args.folder)
    print(f"The weights are in {folder}")
    if args.folder:
        print(
            f"To use them, set {weights.FOLDER_VARIABLE} or the tracker's `weights` setting to that folder."
        )
    return 0

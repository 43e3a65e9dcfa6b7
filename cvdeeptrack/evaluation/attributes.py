"""Tags that say what makes a clip hard."""

from __future__ import annotations

import re
from pathlib import Path

from .annotations import read_lines

OTB_ATTRIBUTES = {
    "IV": "Illumination variation",
    "SV": "Scale variation",
    "OCC": "Occlusion",
    "DEF": "Deformation",
    "MB": "Motion blur",
    "FM": "Fast motion",
    "IPR": "In-plane rotation",
    "OPR": "Out-of-plane rotation",
    "OV": "Out of view",
    "BC": "Background clutter",
    "LR": "Low resolution",
}


def read_attributes(path: Path) -> dict[str, tuple[str, ...]]:
    """Lines of a clip's name and then its tags, keyed by the name in lower case."""
    tags: dict[str, tuple[str, ...]] = {}
    for line in read_lines(path):
        # Spaces separate only where nothing else does, as a name may hold them.
        cells = re.split(r"[,;|\t]" if re.search(r"[,;|\t]", line) else " ", line.replace('"', ""))
        name, *rest = [cell.strip() for cell in cells if cell.strip()] or [""]
        tags[name.lower()] = tuple(
            dict.fromkeys([*tags.get(name.lower(), ()), *" ".join(rest).upper().split()])
        )
    return tags

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real clips and sample datasets."""
    folder = Path(os.environ.get("CVDEEPTRACK_DATA", ROOT.parent / "shared")).resolve()
    if not (folder / "clips").is_dir():
        pytest.skip(f"no clips under {folder}: set CVDEEPTRACK_DATA to the data folder")
    return folder

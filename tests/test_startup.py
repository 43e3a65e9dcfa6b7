"""What a fresh process loads and compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cvdeeptrack

NOTICE = "cvdeeptrack: compiling for this CPU; later runs start at once.\n"


def python(source, **options):
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0, done.stderr
    return done


def test_importing_patches_nothing_and_dcf_loads_no_torch():
    source = """
import sys, cv2, numpy
before = dict(vars(cv2))
import cvdeeptrack
assert vars(cv2) == before
print([name for name in ("torch", "cvdeeptrack_plugins", "scipy.optimize", "pytest") if name in sys.modules])
frame = numpy.random.default_rng(0).integers(0, 255, (99, 99, 3), "uint8")
cvdeeptrack.patch_cv2("dcf")
multi = cv2.MultiTracker_create()
multi.add(cv2.TrackerKCF_create(), frame, (30, 30, 30, 30))
print(multi.update(frame)[0], multi.sync(frame, [(30, 30, 30, 30)])[0], "torch" in sys.modules)
"""
    assert python(source).stdout == "[]\nTrue True False\n"


def test_a_read_only_install_compiles_once_and_says_so(tmp_path):
    package = tmp_path / "cvdeeptrack"
    shutil.copytree(Path(cvdeeptrack.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in each cache folder's place stops even root from writing there.
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (tmp_path / "unwritable").touch()
    source = "from cvdeeptrack import boxes; print(boxes.__file__, boxes.iou((0, 0, 2, 2), (0, 0, 2, 1)))"

    def notice(home):
        environment = {**os.environ, "HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
        environment.pop("NUMBA_CACHE_DIR", None)
        done = python(source, cwd=tmp_path, env=environment)
        assert done.stdout == f"{package / 'boxes.py'} 0.5\n"
        return done.stderr

    assert [notice(tmp_path / home) for home in ("user", "user", "unwritable")] == [NOTICE, "", NOTICE]

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cvdeeptrack
from cvdeeptrack import InputError, PluginError, registry

EXAMPLE = Path(__file__).parent.parent / "examples/plugin"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages, seen by a fresh registry."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_classes", {})
    registry._installed.cache_clear()
    yield tmp_path
    registry._installed.cache_clear()


def test_a_broken_plugin_breaks_only_itself(site):
    info = site / "broken-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[cvdeeptrack.trackers]\nRaises = raises:X\nabsent = absent:X\nwrong = os:getcwd\ndcf = raises:X\n"
    )
    (site / "raises.py").write_text("raise RuntimeError('no driver')")
    assert {"raises", "absent", "wrong", "dcf", "dsf", "msnt"} <= set(cvdeeptrack.available())
    for name, cause in [("raises", "no driver"), ("absent", "No module"), ("wrong", "not a subclass")]:
        with pytest.raises(PluginError, match=f"'{name}'.*{cause}"):
            cvdeeptrack.create(name)
    with cvdeeptrack.patch_cv2("dcf"):
        assert type(cvdeeptrack.create("DCF")).__module__.startswith("cvdeeptrack_plugins.dcf")


def test_a_registered_class_gets_every_spelling(site):
    class Mine(cvdeeptrack.TrackerDCF):
        pass

    cvdeeptrack.register("Mine", Mine)
    assert "mine" in cvdeeptrack.available() and "TrackerMINE_create" in dir(cvdeeptrack)
    assert type(cvdeeptrack.create("MINE")) is type(cvdeeptrack.TrackerMine_create()) is Mine
    assert cvdeeptrack.TrackerMINE_Params is Mine.Params
    assert not hasattr(cvdeeptrack, "TrackerOther_create")


def test_mistakes_are_named(site):
    with pytest.raises(InputError, match=r"'mnst'\. Did you mean 'msnt'"):
        cvdeeptrack.create("mnst")
    with pytest.raises(InputError, match="not a subclass"):
        cvdeeptrack.register("mine", dict)
    with pytest.raises(InputError, match="non-empty"):
        cvdeeptrack.register("", cvdeeptrack.TrackerDCF)


def test_the_example_plugin_installs_and_passes_the_contract_suite(tmp_path):
    source, target = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, source], check=True
    )
    path = os.pathsep.join(filter(None, [str(target), os.environ.get("PYTHONPATH")]))

    def suite():
        command = [sys.executable, "-m", "cvdeeptrack.testing", "template", "-q"]
        environment = {**os.environ, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    done = suite()
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr

    # The suite must be able to fail: this version never moves, and keeps the caller's frame.
    with (target / "cvdeeptrack_template.py").open("a") as module:
        module.write(
            "TrackerTemplate._track = lambda self, frame: setattr(self, 'f', frame) or self.result\n"
        )
    failures = suite().stdout
    assert "test_it_follows_the_target" in failures and "test_frames_are_neither_written_nor_kept" in failures

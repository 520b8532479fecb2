import os
import signal

import pytest

from evidence.real import DATA, RECORDINGS
from harness import Standin
from machine import Machine

# Started in the background of a shell, the tests and all that they start would ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees this machine's sensors, or the profiles of whoever runs it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRUEWATT_SYSROOT", str(tmp_path / "root"))
    monkeypatch.setenv("TRUEWATT_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    for name in ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "SLURM_JOB_ID", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def standin(tmp_path, monkeypatch):
    return Standin(tmp_path, monkeypatch)


@pytest.fixture
def machine(tmp_path, standin):
    """It has no NVIDIA driver until the test sets one up."""
    standin.set("init=9")
    machine = Machine(tmp_path / "root")
    yield machine
    machine.close()


@pytest.fixture(scope="session")
def real_data():
    """Its scope makes it come first, so that a skip sets up no other fixture."""
    if not RECORDINGS.is_dir():
        missing = f"no real recordings in {DATA}; set TRUEWATT_TEST_DATA"
        (pytest.fail if os.environ.get("TRUEWATT_REQUIRE_TEST_DATA") else pytest.skip)(missing)
    return DATA


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("real_data")

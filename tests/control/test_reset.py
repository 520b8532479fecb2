"""restore --reset, with stand-ins for the makers' tools and files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import assert_refused, truewatt, wait_until
from standin_mig import ODD, add_user, beside_power, journals, layout, set_layout, shape

TESTS = Path(__file__).parents[1]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Only what a test installs is on the PATH, so that no real GPU can be reset."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sleep").symlink_to(shutil.which("sleep"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def add(name, line):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return add


@pytest.fixture
def nvidia(standin, install):
    standin.set("gpus=2")
    beside_power(".clients").touch()
    install("nvidia-smi", f'exec {sys.executable} {TESTS / "standin/nvidia_smi.py"} "$@"')
    return standin


def caps(standin):
    return [standin.settings(gpu)[0] for gpu in (0, 1)]


@pytest.mark.parametrize("name", ["1", "gpu1", "GPU-a1"])
def test_only_the_named_gpu_is_reset(nvidia, name):
    add_user(os.getpid(), gpu=0)
    set_layout(ODD, gpu=1)
    done = truewatt("restore", "--reset", name, "--json", "-")
    assert json.loads(done.stdout)["reset"] == "gpu1" and caps(nvidia) == [650, 700]
    assert "gpu1 is reset; its MIG instances were 2g.20gb:2/0c,3g.40gb:4/1c/1c" in done.stderr


def test_a_gpu_that_gives_no_reading_can_be_reset(nvidia):
    nvidia.set("gpus=2,power=0,counter=0,ring=0")
    assert result_of("restore", "--reset", "0")["reset"] == "gpu0" and caps(nvidia) == [700, 650]


@pytest.mark.parametrize(
    ("driver", "kind", "name", "status", "words"),
    [
        ("", "compute", "1", 1, ["gpu1 is in use by"]),
        ("", "graphics", "1", 1, ["gpu1 is in use by"]),
        (",mig=2", "mps", "1", 1, ["gpu1 is in use by"]),
        (",mig=2,refuse=0", "", "1", 1, ["cannot tell which processes", "sudo"]),
        (",refuse=0", "", "1", 1, ["Insufficient Permissions", "status 4", "sudo"]),
        ("", "", "2", 2, ["no GPU '2'", "gpu0, gpu1"]),
        ("", "", "GPU-a", 2, ["more than one"]),
    ],
)
def test_a_refusal_resets_nothing(nvidia, driver, kind, name, status, words):
    nvidia.set("gpus=2" + driver)
    if kind:
        add_user(os.getpid(), kind, gpu=1)
    assert_refused(truewatt("restore", "--reset", name), status, *words)
    assert caps(nvidia) == [650, 650]


def test_without_the_tool(standin, install):
    assert_refused(truewatt("restore", "--reset", "0"), 1, "cannot run nvidia-smi")


def test_a_gpu_that_another_truewatt_holds_is_not_reset(nvidia):
    with subprocess.Popen([PROGRAM, "limit", "--gpu", "0", "--power", "300W", "--", "sleep", "60"]) as limit:
        wait_until(lambda: journals() and caps(nvidia)[0] == 300)
        assert_refused(truewatt("restore", "--reset", "0"), 1, "another truewatt")
        limit.terminate()


def test_after_the_reset_the_journal_is_put_back(machine, nvidia):
    machine.files("proc/sys/kernel/random", boot_id="the-boot")
    set_layout("1 1 256\ngi 7 0 0\nci 7 0 4 0 9\n")
    Path("state/journal").mkdir(parents=True)
    shutil.copy(
        TESTS / "fixtures/journal-v2.json", "state/journal/the-boot-GPU-a0000000-0000-0000-0000-000000000000.json"
    )
    assert truewatt("restore", "--reset", "0").returncode == 0
    assert layout() == shape(ODD) and caps(nvidia) == [432, 650] and not journals()


def open_gpu(machine, address):
    # The keys are those of the kernel's Documentation/gpu/drm-usage-stats.rst.
    machine.files("proc/4194999/fdinfo", **{"5": f"pos:\t0\ndrm-pdev:\t{address}"})
    (machine.files("proc/4194999/fd") / "5").symlink_to("/dev/dri/renderD129")


def amd_pair(machine, hives, answer):
    """The files are those of the kernel's amdgpu_xgmi.c and amdgpu_fence.c. Only gpu1 has the one that resets."""
    for address, hive, minor in zip(("0000:c1:00.0", "0000:c6:00.0"), hives, (1, 9), strict=True):
        card = machine.amd_gpu(address, "0x740f", 3, lambda t: 300 * t)
        machine.files(card / "xgmi_hive_info", xgmi_hive_id=hive)
        machine.files(card / f"drm/card{minor}")
    machine.files("sys/kernel/debug/dri/9", amdgpu_gpu_recover=answer)


def test_amd_is_reset_through_its_driver(machine, install):
    amd_pair(machine, (11, 12), 0)
    open_gpu(machine, "0000:c1:00.0")
    assert result_of("restore", "--reset", "1")["reset"] == "gpu1"
    assert_refused(truewatt("restore", "--reset", "0"), 1, "gpu0 is in use by a process (pid 4194999)")


def test_amd_is_not_reset_while_its_hive_is_in_use(machine, install):
    amd_pair(machine, (11, 11), 0)
    open_gpu(machine, "0000:c1:00.0")
    assert_refused(truewatt("restore", "--reset", "1"), 1, "0000:c1:00.0", "XGMI")


def test_amds_failures_are_told(machine, install):
    amd_pair(machine, (11, 12), -62)
    assert_refused(truewatt("restore", "--reset", "1"), 1, "error -62")
    assert_refused(truewatt("restore", "--reset", "0"), 1, "dri/1/amdgpu_gpu_recover", "debugfs")


def test_intel_is_reset_by_xpu_smi_which_would_kill_its_users(machine, install):
    card = machine.pci_card("0000:18:00.0", "0x8086", device="0x0bd5")
    machine.files(card / "hwmon/hwmon2", name="i915", energy1_input=5_000_000)
    install("xpu-smi", 'echo "$@" >> calls')
    assert result_of("restore", "--reset", "0")["reset"] == "gpu0"
    open_gpu(machine, "0000:18:00.0")
    assert_refused(truewatt("restore", "--reset", "0"), 1, "gpu0 is in use")
    assert Path("calls").read_text() == "config -d 0000:18:00.0 --reset\n"

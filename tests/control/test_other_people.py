"""Other people's GPUs and settings are not touched. The stand-in's cap starts at 650 W."""

import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM
from harness import assert_refused, truewatt, wait_until

QUICK = ["--trials", "1", "--trial-time", "0.1s", "--iterations", "1", "--warm-up", "0", "--idle", "0"]


@pytest.fixture
def stranger():
    with subprocess.Popen(["sleep", "120"]) as process:
        yield process.pid
        process.kill()


def caps_seen(standin, *words):
    done = truewatt(*words, "--", "cp", f"{standin.power}.settings", "seen")
    assert done.returncode == 0, done.stderr
    return [struct.unpack_from("I", Path("seen").read_bytes(), 32 * gpu)[0] / 1000 for gpu in (0, 1)], done.stderr


def set_as_operator(standin, field, value):
    with open(f"{standin.power}.settings", "r+b") as file:
        os.pwrite(file.fileno(), struct.pack("I", value), 4 * field)


@pytest.mark.parametrize(
    "words", [["limit", "--power", "250W"], ["limit", "--budget", "250W"], ["run", "--power", "250W"]]
)
def test_a_gpu_that_others_use_is_left_alone_unless_it_is_named(standin, stranger, words):
    standin.set(f"gpus=2,holder={stranger}")
    caps, said = caps_seen(standin, *words)
    assert caps[0] < 650 == caps[1] and f"gpu1 is in use by sleep (pid {stranger})" in said
    assert caps_seen(standin, *words, "--gpu", "1")[0][1] < 650


def test_with_no_gpu_left_nothing_is_set_and_nothing_runs(standin, stranger):
    standin.set(f"holder={stranger}")
    assert_refused(truewatt("limit", "--power", "250W", "--", "echo", "ran"), 125, "gpu0 is in use", "--gpu")


def test_the_process_that_calls_truewatt_is_no_stranger(standin):
    standin.set(f"gpus=2,holder={os.getpid()}")
    assert caps_seen(standin, "limit", "--power", "250W")[0] == [250, 250]


@pytest.mark.parametrize("words", [["sweep", "--power", "300W,400W"], ["bench", "--power", "300W"]])
def test_a_benchmark_asks_which_gpus_are_its_own(standin, stranger, words):
    standin.set(f"gpus=2,holder={stranger}")
    assert_refused(truewatt(*words, *QUICK, "--", "true"), 1, "gpu1 is in use", "--gpu gpu0")
    assert caps_seen(standin, *words, *QUICK, "--gpu", "gpu0")[0][1] == 650


def test_an_amd_gpu_that_others_have_open_is_left_alone(machine, stranger):
    files = []
    for address in "0000:c1:00.0", "0000:c6:00.0":
        card = machine.amd_gpu(address, "0x740f", 3, lambda t: 300 * t)
        folder = machine.files(card / "hwmon/hwmon0", power1_cap=280_000_000, power1_cap_max=300_000_000)
        files.append(folder / "power1_cap")
    # The keys are those of the kernel's Documentation/gpu/drm-usage-stats.rst.
    machine.files(f"proc/{stranger}/fdinfo", **{"5": "pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t0000:c6:00.0"})
    (machine.files(f"proc/{stranger}/fd") / "5").symlink_to("/dev/dri/renderD129")
    assert truewatt("limit", "--power", "200", "--", "cat", *files).stdout.split() == ["200000000", "280000000"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_later_cap_stays(standin, ending):
    words = [PROGRAM, "limit", "--power", "400W", "--", "sh", "-c", "touch began; exec sleep 60"]
    with subprocess.Popen(words, start_new_session=True, stderr=subprocess.PIPE, text=True) as limit:
        wait_until(Path("began").exists)
        set_as_operator(standin, 0, 250_000)
        os.killpg(limit.pid, ending)
        assert "stays at 250 W" in limit.stderr.read()  # after a kill, the guardian says so
    assert standin.settings()[0] == 250 and "nothing to restore" in truewatt("restore").stdout


@pytest.mark.parametrize(("later_mhz", "events", "at_the_end"), [(1200, 0, 1200), (1700, 0, 1700), (1200, 4, 0)])
def test_a_later_lock_stays_where_the_clock_shows_it(standin, later_mhz, events, at_the_end):
    standin.set(f"events={events}")  # 4 is the power cap, which could be what holds the clock down
    words = [PROGRAM, "limit", "--clock", "1500", "--", "sh", "-c", "touch began; exec sleep 60"]
    with subprocess.Popen(words) as limit:
        wait_until(Path("began").exists)
        set_as_operator(standin, 1, later_mhz)
        limit.terminate()
    assert standin.settings()[1] == at_the_end


def test_a_sweep_stops_at_a_later_cap(standin):
    truewatt("sensors")
    set_as_operator(standin, 0, 250_000)
    shutil.copy(f"{standin.power}.settings", "lowered")
    set_as_operator(standin, 0, 650_000)
    lower = ["dd", "if=lowered", f"of={standin.power}.settings", "conv=notrunc"]
    done = truewatt("sweep", "--power", "300W,400W", *QUICK, "--", *lower)
    assert done.returncode == 1 and "somebody else has set the power limit of gpu0 to 250 W" in done.stderr
    assert standin.settings()[0] == 250


@pytest.mark.parametrize("is_reset", [False, True])
def test_a_kept_lock_comes_back_unless_it_was_reset(standin, is_reset):
    assert truewatt("limit", "--keep", "--clock", "1200").returncode == 0
    if is_reset:
        set_as_operator(standin, 1, 0)
    assert truewatt("limit", "--clock", "1500", "--", "true").returncode == 0
    assert standin.settings()[1] == (0 if is_reset else 1200)

"""Holding settings on the stand-in driver, whose cap starts at 650 W, and putting them back."""

import json
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from evidence.program import PROGRAM
from harness import JOB, assert_refused, by_id, truewatt, wait_until

AT_FIRST = [650, 0, 0, 1410, 2619, 0, 0]
FIXTURE = Path(__file__).parents[1] / "fixtures/journal-v1.json"


def start(*arguments):
    return subprocess.Popen([PROGRAM, "limit", *arguments], start_new_session=True, stderr=subprocess.PIPE)


def seen_while_held(standin, *options):
    done = truewatt("limit", *options, "--", "sh", "-c", f"cp {standin.power}.settings seen; exit 7")
    assert done.returncode == 7, done.stderr
    assert standin.settings() == AT_FIRST
    shutil.copy("seen", f"{standin.power}.settings")
    return standin.settings(), done.stderr


def test_every_setting_is_held_and_put_back(standin):
    options = "--power 250W --clock 1200 --memory-clock 1593MHz --persistence on --compute-mode exclusive-process"
    held, said = seen_while_held(standin, *options.split())
    assert held == [250, 1200, 1593, 1410, 2619, 1, 3]
    assert "an earlier lock cannot be read" in said


def test_an_old_driver_gets_application_clocks(standin):
    standin.set("old=1")
    assert seen_while_held(standin, "--clock", "1190")[0] == [650, 0, 0, 1200, 2619, 0, 0]


def test_however_it_ends_the_cap_is_back_within_two_seconds(standin):
    choose = random.Random(1)
    truewatt("sensors")
    were_capped = 0
    for round_number in range(100):
        process = start("--power", "250W", "--", "sleep", "20")
        if round_number % 2:
            wait_until(lambda: standin.settings()[0] == 250)
        time.sleep(choose.uniform(0, 0.03))
        were_capped += standin.settings()[0] == 250
        stop = choose.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
        choose.choice([os.kill, os.killpg])(process.pid, stop)
        ended = time.monotonic()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wait_until(lambda: standin.settings() == AT_FIRST and not list(Path("state/journal").glob("*.json")))
        assert time.monotonic() - ended < 2
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    assert were_capped >= 50


@pytest.mark.parametrize(
    ("driver", "options", "words"),
    [
        ("gpus=2,refuse=1", "--power 250W", ["gpu1", "permission", "sudo"]),
        ("gpus=2,refuse=0", "--power 250W", ["gpu0", "permission"]),
        ("gpus=2", "--persistence on --power 100W", ["200 W to 700 W"]),
        ("gpus=2", "--power 250W --clock 5000", ["600 MHz to 1980 MHz"]),
        ("gpus=2", "--power 250W --gpu 5", ["no GPU '5'"]),
    ],
)
def test_a_refusal_changes_nothing_and_runs_nothing(standin, driver, options, words):
    standin.set(driver)
    assert_refused(truewatt("limit", *options.split(), "--", "echo", "ran"), 125, *words)
    assert standin.settings(0) == standin.settings(1) == AT_FIRST
    assert not list(Path("state/journal").glob("*"))


def test_only_keep_outlasts_the_command(standin):
    assert "650 W -> 300 W" in truewatt("limit", "--power", "300W", "--dry-run").stdout
    assert_refused(truewatt("limit", "--power", "300W"), 125, "--keep")
    assert standin.settings()[0] == 650
    assert truewatt("limit", "--power", "300W", "--keep").returncode == 0
    assert "nothing to restore" in truewatt("restore").stdout
    assert standin.settings()[0] == 300


def test_a_second_user_is_turned_away(standin, monkeypatch):
    truewatt("sensors")
    with start("--power", "250W", "--", "sleep", "20") as first:
        wait_until(lambda: standin.settings()[0] == 250)
        assert "left alone" in truewatt("restore").stdout
        assert json.loads(truewatt("restore", "--json", "-").stdout)["in_use"] == 1
        monkeypatch.setenv("TRUEWATT_STATE_DIR", "another")
        assert_refused(truewatt("limit", "--power", "300W", "--", "true"), 125, "another truewatt")
        first.terminate()
    assert standin.settings() == AT_FIRST


@pytest.mark.parametrize(("boot", "cap"), [("the-boot", 432), ("a-later-boot", 650)])
@pytest.mark.parametrize("command", ["restore", "run -- true"])
def test_an_abandoned_journal_is_undone_in_its_own_boot_only(standin, machine, boot, cap, command):
    standin.set("")
    truewatt("sensors")
    machine.files("proc/sys/kernel/random", boot_id=boot)
    Path("state/journal").mkdir(parents=True)
    shutil.copy(FIXTURE, "state/journal/the-boot-GPU-a0000000-0000-0000-0000-000000000000.json")
    assert truewatt(*command.split()).returncode == 0
    assert standin.settings()[0] == cap


def test_caps_in_files_of_amd_and_rapl(machine):
    card = machine.amd_gpu("0000:c1:00.0", "0x740f", 3, lambda t: 300 * t)
    caps = machine.files(card / "hwmon/hwmon0", power1_cap=280_000_000, power1_cap_max=300_000_000)
    machine.zone("intel-rapl:0", "package-0", 80)
    zone = machine.files(
        "sys/class/powercap/intel-rapl:0", constraint_0_name="long_term", constraint_0_power_limit_uw=125_500_000
    )
    files = [caps / "power1_cap", zone / "constraint_0_power_limit_uw"]
    done = truewatt("limit", "--power", "200", "--cpu-power", "90W", "--", "cat", *files)
    assert done.stdout.split() == ["200000000", "90000000"], done.stderr
    assert [file.read_text() for file in files] == ["280000000\n", "125500000\n"]


def test_run_takes_the_same_settings(standin):
    result = standin.run(JOB, "compute", "0.5", options=["--power", "300W"])
    assert by_id(result["regions"])["compute"]["mean_w"] == pytest.approx(300, rel=0.05)
    assert standin.settings() == AT_FIRST


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be sudo")
def test_under_sudo_the_command_is_the_callers(standin, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "65534")
    monkeypatch.setenv("SUDO_GID", "65534")
    assert truewatt("limit", "--power", "300W", "--", "id", "-u").stdout == "65534\n"
    assert truewatt("limit", "--power", "300W", "--as-root", "--", "id", "-u").stdout == "0\n"
    quick = ["--trials", "1", "--trial-time", "0.1s", "--iterations", "1", "--warm-up", "0", "--idle", "0"]
    assert truewatt("bench", *quick, "--", "sh", "-c", "test $(id -u) = 65534").returncode == 0


def test_a_budget_holds_while_the_load_moves(standin):
    standin.set("gpus=4")
    truewatt("sensors")
    with start("--budget", "1100W", "--", "sleep", "30") as limit:
        wait_until(lambda: standin.settings()[0] != 650)
        drawn, began = [0] * 4, time.clock_gettime(time.CLOCK_BOOTTIME)
        while (elapsed := time.clock_gettime(time.CLOCK_BOOTTIME) - began) < 12:
            busy = [{0, 1}, {1, 2, 3}, {0, 3}, {1, 2}][int(elapsed / 3)]
            for gpu in range(4):
                if drawn[gpu] != (watts := standin.settings(gpu)[0] if gpu in busy else 72):
                    drawn[gpu] = watts
                    standin.draw(watts, gpu)
            time.sleep(0.005)
        limit.terminate()
    starts = [began + tenth / 10 for tenth in range(71)]
    means = [sum(standin.energy_between(t, t + 5, gpu) for gpu in range(4)) / 5 for t in starts]
    print(min(means), max(means))
    assert 0.97 * 1100 < min(means) <= max(means) < 1.03 * 1100
    assert standin.settings(3) == AT_FIRST


def test_below_the_lowest_caps_a_budget_lowers_the_clocks(standin):
    standin.set("gpus=2")
    truewatt("sensors")
    for gpu in (0, 1):
        standin.draw(200, gpu)
    with start("--budget", "300W", "--gpu", "0,1", "--", "sleep", "30") as limit:
        wait_until(lambda: 0 < standin.settings(1)[1] < 1900)
        assert standin.settings(1)[0] == 200
        limit.terminate()
    assert standin.settings(1) == AT_FIRST


def test_a_plan_follows_the_phases(standin):
    phases = [
        {"name": name, "best": {"power_limit_w": w, "duration_s": 1}} for name, w in (("compute", 300), ("memory", 400))
    ]
    Path("plan.json").write_text(json.dumps({"best": {"power_limit_w": 500}, "phases": phases}))
    began = time.clock_gettime(time.CLOCK_BOOTTIME)
    assert truewatt("limit", "--plan", "plan.json", "--", JOB, "compute", "0.55", "memory", "1").returncode == 0
    watts = [standin.energy_between(began + t, began + t + 0.2) / 0.2 for t in (0.6, 1.6)]
    assert watts == pytest.approx([300, 400], rel=0.02)
    assert standin.settings() == AT_FIRST


def test_a_gpu_within_the_cpus_package_can_be_capped(machine):
    card = machine.amd_gpu("0000:c1:00.0", "0x15bf", 3, None)
    (card / "gpu_metrics").write_bytes(struct.pack("<HBB", 120, 2, 1).ljust(120, b"\0"))  # an APU's table
    machine.files(card / "hwmon/hwmon0", power1_input=20_000_000, power1_cap=30_000_000, power1_cap_max=50_000_000)
    machine.zone("intel-rapl:0", "package-0", 20)
    assert "gpu0: power limit 30 W -> 25 W" in truewatt("limit", "--power", "25W", "--dry-run").stdout

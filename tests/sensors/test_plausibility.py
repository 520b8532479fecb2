"""Channels are held against each other and against what they show of themselves, and no sensor holds up a command."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from evidence.coverage import Case, analyze_case
from evidence.program import holds, result_of
from evidence.simulation import Load, Sensor
from harness import IDLE_W, WORK, assert_refused, by_id, codes, plain_build, truewatt
from machine import measure


def test_an_amd_counter_of_unknown_unit_is_not_read(machine):
    machine.amd_gpu("0000:03:00.0", "0x73bf", 3, lambda t: 270 + 250 / 65 * t, watts=250)
    assert measure(0.5)["total"]["mean_w"] == pytest.approx(250, rel=0.01)


def test_a_counter_far_below_a_power_of_unknown_making_is_not_believed():
    rows = "".join(f"{t / 50},{600 + t // 5 % 11},{10 * (t // 5)}\n" for t in range(500))
    Path("log.csv").write_text("time [s],gpu0 power [W],gpu0 energy [J]\n" + rows)
    assert result_of("analyze", "log.csv")["total"]["mean_w"] == pytest.approx(605, rel=0.01)


def test_an_intel_card_whose_own_counter_is_dead_gives_its_package(machine):
    chip = machine.files(machine.pci_card("0000:03:00.0", "0x8086") / "hwmon/hwmon0", name="xe", energy1_input=0)
    machine.files(chip, power1_cap=190 * 10**6)
    machine.moving(chip / "energy2_input", lambda t: int(1e9 + 120e6 * t))
    assert measure(1)["total"]["mean_w"] == pytest.approx(120, rel=0.1)
    assert "190 W -> 150 W" in truewatt("limit", "--power", "150W", "--dry-run").stdout


def test_a_node_below_its_parts_is_not_trusted(machine):
    machine.hwmon("power_meter", "device", power1_average=250 * 10**6, power1_average_interval=100)
    machine.amd_gpu("0000:03:00.0", "0x74a1", 6, lambda t: 1e6 + 600 * t, watts=600)
    result = measure(1, "--boundary", "node")
    assert "channels_disagree" in codes(result) and result["total"]["high_j"] > 550 * result["duration_s"]


def test_no_cap_is_written_into_a_zone_that_is_switched_off(machine):
    machine.zone("intel-rapl:0", "package-0", 100)
    limit = {"constraint_0_name": "long_term", "constraint_0_power_limit_uw": 150 * 10**6}
    machine.files("sys/class/powercap/intel-rapl:0", enabled=0, **limit)
    assert_refused(truewatt("limit", "--cpu-power", "80W", "--", "true"), 125, "switched off")


def test_a_sensor_that_is_slower_than_its_preset_is_believed_within_seconds():
    random, load, time = np.random.default_rng(1), Load.idle(9, 25), 0.5
    while time < 7.5:
        time = load.put("light", load.put("heavy", time, random.uniform(0.5, 0.9), 400), random.uniform(0.5, 0.9), 100)
    result = analyze_case(Case(load, Sensor(0.5, window=0.1), "ada", column="power.draw.instant [W]"), random)
    assert result["channels"][0]["sensor_model"]["period_s"] == pytest.approx(0.5, rel=0.02)
    assert all(holds(region, load.energy_of(region["name"])) for region in result["regions"])


def test_a_desktop_card_is_expected_to_be_slow_from_driver_570_on(standin):
    standin.set("geforce_570=1,ring=0,counter=0")
    result = standin.run(WORK, 0, 400, 1.2)
    assert by_id(result["channels"])["gpu0/power"]["sensor_model"]["period_s"] == pytest.approx(0.5, rel=0.06)
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.1)


@pytest.mark.parametrize("interval_ms", [300_000, 2**32 - 1, 0])
def test_a_meter_that_may_be_minutes_behind_is_neither_waited_for_nor_trusted(machine, interval_ms):
    machine.hwmon("power_meter", "device", power1_average=180 * 10**6, power1_average_interval=interval_ms)
    done = truewatt("run", "--json", "-", "--", "sleep", 1)
    total = json.loads(done.stdout)["total"]
    assert total["mean_w"] == pytest.approx(180, rel=0.01) and not total["resolved"]


NO_LOCKS = """#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
int refuse(int file, int what, void* argument) __asm__("fcntl64");
int refuse(int file, int what, void* argument) {
  return what == F_GETLK || what == F_SETLK ? (errno = %d, -1) : syscall(SYS_fcntl, file, what, argument);
}
"""


@plain_build
@pytest.mark.parametrize("error", [37, 38], ids=["ENOLCK", "ENOSYS"])
def test_a_file_system_without_locks_takes_a_recording(standin, monkeypatch, error):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "shim.so"], input=NO_LOCKS % error, text=True, check=True
    )
    monkeypatch.setenv("LD_PRELOAD", str(Path("shim.so").resolve()))
    standin.run("sleep", 0.3)
    assert result_of("analyze", standin.recording)["total"]["mean_w"] == pytest.approx(IDLE_W, rel=0.01)


def test_the_ring_shows_a_burst_between_two_updates_of_the_fields(standin):
    standin.set("geforce_570=1,counter=0")
    result = standin.run(WORK, 0, IDLE_W, 0.3, 450, 0.15, IDLE_W, 0.3)
    # The total goes to the narrower interval, which is the ring's or the mean's by the phase of the updates.
    (ring,) = (c for c in result["channels"] if c["id"] == "gpu0/power_samples")
    assert ring["energy_j"] == pytest.approx(standin.true_energy(), rel=0.03)
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.03)


def test_slow_calls_leave_the_polls_of_power_alone(standin):
    standin.set("gpus=8,slow_ms=40")
    result = standin.run("sleep", 2)
    # On one thread, the counters and process lists would take two thirds of its time.
    assert by_id(result["channels"])["gpu7/power"]["samples"] > 50 * result["duration_s"]

"""RAPL, on a powercap tree and through the kernel's real perf events."""

import json
import os
import signal
import subprocess
import time

import pytest

from evidence.program import PROGRAM, holds
from harness import add_zone, assert_refused, codes, truewatt, wait_until
from machine import counted, measure, watts


def test_each_joule_is_counted_once(machine):
    for zone in [
        ("intel-rapl:0", "package-1", 100),
        ("intel-rapl:0:0", "core", 70),
        ("intel-rapl:0:1", "dram", 20),
        ("intel-rapl:1", "package-0-die-0", 50),
        ("intel-rapl:2", "package-0-die-1", 40),
    ]:
        machine.zone(*zone)
    result = measure(1.5)
    assert watts(result) == pytest.approx({"cpu0-die0": 50, "cpu0-die1": 40, "cpu1": 100, "dram1": 20}, rel=0.03)
    assert (result["total"]["mean_w"], result["boundary"]) == (pytest.approx(210, rel=0.03), "cpu")


@pytest.mark.parametrize("options", [[], ["--rate", "0.1"]])
def test_a_wrap_every_two_seconds_is_undone_at_any_rate(machine, options):
    machine.zone("intel-rapl:0", "package-0", 100, most=200_000_000)
    result = measure(5, *options)
    assert result["total"]["mean_w"] == pytest.approx(100, rel=0.01)
    assert "counter_restart" not in codes(result)


def test_a_stall_that_could_hide_a_wrap_is_a_gap(machine, tmp_path):
    machine.zone("intel-rapl:0", "package-0", 100, most=100_000_000)
    command = [PROGRAM, "run", "--json", "-", "--", "sh", "-c", "sleep 0.5; touch started; sleep 2.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        wait_until((tmp_path / "started").exists)
        running.send_signal(signal.SIGSTOP)
        time.sleep(1.4)
        running.send_signal(signal.SIGCONT)
        result = json.load(running.stdout)
    assert "gap" in codes(result) and holds(result["total"], 100 * result["duration_s"])


def test_a_dead_counter_never_gives_zero_joules(machine):
    add_zone(machine.root, "intel-rapl:0", "package-0")
    assert_refused(truewatt("run", "--json", "-", "--", "sleep", 0.2), 125, "never rises")


def test_an_unreadable_zone_is_named_with_its_remedy(machine, standin):
    add_zone(machine.root, "intel-rapl:0", "package-0").unlink()
    standin.set("card=a100")
    result = measure(0.1)
    assert result["boundary"] == "gpu"
    assert any(w["code"] == "not_covered" and "udev" in w["message"] for w in result["warnings"])


def test_perf_events_stand_in_for_an_unreadable_zone(machine):
    """The tree points at the kernel's CPU clock, whose nanoseconds it scales to 100 W and 20 W."""
    add_zone(machine.root, "intel-rapl:0", "package-0").unlink()
    unit = machine.files("sys/bus/event_source/devices/power", type=1, cpumask=min(os.sched_getaffinity(0)))
    events = {
        "energy-pkg": "event=0x00",
        "energy-pkg.scale": 1e-7,
        "energy-ram": "event=0x00",
        "energy-ram.scale": 2e-8,
    }
    machine.files(unit / "events", **events)
    if "cannot open its perf events" in truewatt("sensors").stdout:
        pytest.skip("this kernel does not let us open perf events")
    result = measure(1)
    assert watts(result) == pytest.approx({"cpu0": 100, "dram0": 20}, rel=0.02)
    assert "not_covered" not in codes(result)


def test_cpu_joins_the_total_unless_the_job_holds_part_of_the_node(machine, standin, monkeypatch):
    standin.set("gpus=2,card=a100")
    machine.zone("intel-rapl:0", "package-0", 100)
    assert counted(measure(0.1)) == {"gpu0", "gpu1", "cpu0"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert counted(measure(0.1)) == {"gpu1"}


def test_filtering_is_told(machine):
    machine.moving(add_zone(machine.root, "intel-rapl:0", "package-0"), lambda t: int(t * 50) * 2_000_000)
    assert "RAPL updates only every" in truewatt("sensors").stdout
    machine.files("proc", cpuinfo="model name: Xeon\nflags: fpu sgx avx")
    assert "filtered_rapl" in codes(measure(0.1))

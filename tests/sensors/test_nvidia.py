"""The real loading and polling code, on the stand-in driver."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

from evidence.program import ROOT, holds
from harness import WORK, assert_refused, by_id, codes, plain_build, truewatt


@pytest.mark.parametrize(
    ("settings", "column"),
    [
        ("card=h100", "total_energy_consumption"),
        ("smooth=1,latency_us=300", "total_energy_consumption"),
        pytest.param("counter=0", "power samples", marks=pytest.mark.alone),
        ("counter=0,ring=0", "power.draw.average"),
        ("counter=0,instant=0,ring=0", "power.draw"),
    ],
)
@pytest.mark.parametrize(
    "work", [["600", "0.3"], ["72", "0.015", "600", "0.3"], ["72", "0.17", "600", "0.3", "72", "0.13"]]
)
def test_a_short_burst_is_measured_within_3_percent(standin, settings, column, work):
    standin.set(settings)
    result = standin.run(WORK, 0, *work)
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.03)
    assert holds(result["total"], standin.true_energy())
    assert [c["column"] for c in result["channels"] if c["in_total"]] == [column]
    assert result["total"]["marginal"]["energy_j"] == pytest.approx(0.3 * (600 - 72), rel=0.05)
    assert not result["simulated"] and result["boundary"] == "gpu"


@pytest.mark.parametrize(
    ("settings", "preset", "window", "lag"),
    [
        ("card=h100", "h100", 0.025, 0),
        ("card=a100", "a100", 0, 0.0126),
        ("card=rtx3090", "rtx3090", 0.1, 0),
        ("card=k40m,instant=0", "k40m", 0, 0.0534),
    ],
)
def test_the_preset_follows_card_and_field(standin, settings, preset, window, lag):
    standin.set(settings)
    model = by_id(standin.run("true")["channels"])["gpu0/power"]["sensor_model"]
    assert (model["source"], model["name"], model["window_s"], model["lag_s"]) == ("preset", preset, window, lag)


def test_state_is_recorded_and_throttling_is_told(standin):
    standin.set(f"events={0x4 | 0x20}")
    result = standin.run(WORK, 0, 500, 1.2)
    gpu = result["devices"][0]
    assert (gpu["facts"]["driver"], gpu["facts"]["default_limit_w"]) == ("550.54.15", "700")
    highest = {name: value["max"] for name, value in gpu["status"].items() if name != "clock_event_reasons"}
    assert highest == {
        "temperature_c": 61,
        "sm_clock_mhz": 1980,
        "memory_clock_mhz": 2619,
        "utilization_percent": 100,
        "memory_used_mib": 4096,
        "performance_state": 0,
        "enforced_limit_w": 650,
        "processes": 1,
        "other_processes": 0,
        "memory_temperature_c": 55,
        "encoder_percent": 12,
        "decoder_percent": 34,
        "pcie_sent_mib_per_s": 2,
        "pcie_received_mib_per_s": 5,
    }
    assert {"power_bound", "thermal_throttle"} <= codes(result)
    assert gpu["peak_w"] == pytest.approx(500, rel=0.02)


@pytest.mark.parametrize(
    ("settings", "code"),
    [("fail=0.1", "failed_reads"), ("restart_at=1.5", "counter_restart"), ("lose_ms=150", "channels_disagree")],
)
def test_faults_are_survived_and_told(standin, settings, code):
    standin.set("card=rtx3090," + settings)
    result = standin.run(WORK, 0, 400, 2.5)
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.02)
    assert code in codes(result)


@pytest.mark.parametrize("fault", ["lost_at", "hang_at"])
def test_one_failing_gpu_does_not_spoil_the_other(standin, fault):
    standin.set(f"gpus=2,{fault}=0.6")
    result = standin.run(WORK, 0, 400, 2)
    assert by_id(result["devices"])["gpu0"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.02)
    assert not result["complete"] and "incomplete" in codes(result)
    assert not [w for w in result["warnings"] if w["code"] == "gap" and w["message"].startswith("gpu0")]


def test_a_busy_gpu_gives_no_idle_baseline(standin):
    with subprocess.Popen([WORK, "0", "300", "30"]) as other_job:
        result = standin.run("sleep", 0.3)
        other_job.kill()
    assert result["total"]["marginal"] is None and "not_at_rest" in codes(result)


@pytest.mark.parametrize(("visible", "counted"), [("2,0", ["gpu0", "gpu2"]), ("GPU-a1", ["gpu1"]), ("1,7,2", ["gpu1"])])
def test_the_total_has_the_gpus_that_the_command_sees(standin, monkeypatch, visible, counted):
    standin.set("gpus=3")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    result = standin.run("true")
    assert [c["device"] for c in result["channels"] if c["in_total"]] == counted


@pytest.mark.parametrize(
    ("settings", "cause"), [("init=18", "different versions"), ("power=0,counter=0", "neither power nor energy")]
)
def test_an_unusable_driver_is_named(standin, settings, cause):
    standin.set(settings)
    assert_refused(truewatt("run", "--", "true"), 125, cause)


def test_our_declarations_match_nvidias_header():
    header = next(Path(sysconfig.get_path("purelib")).glob("nvidia/**/nvml.h"))
    source = ROOT / "tests/sensors/nvml_declarations.cpp.in"
    command = ["c++", "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT}/src", f"-I{header.parent}", "-xc++", source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_counter_that_loses_10_ms_a_read(standin):
    standin.set("card=rtx3090,lose_ms=10")
    result = standin.run(WORK, 0, 400, 3)
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.02)


def test_mig_instances_count_their_card_once(standin, monkeypatch):
    standin.set("gpus=2,mig=2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-b4,MIG-b5")
    result = standin.run("true")
    assert [c["device"] for c in result["channels"] if c["in_total"]] == ["gpu1"]
    assert "ambiguous_devices" in codes(result)


def test_another_job_on_the_gpu_is_told(standin):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other_job:
        standin.set(f"holder={other_job.pid}")
        assert "shared_device" in codes(standin.run("true"))
    standin.set("holder=4200001")  # as the host numbers it, seen from a container
    assert "shared_device" in codes(standin.run("true"))
    standin.set("")
    assert "shared_device" not in codes(standin.run(WORK, 0, 300, 1.2))


@plain_build
def test_a_step_of_the_wall_clock_changes_nothing(standin):
    standin.preload_kernel(clock_step=-3600)
    result = standin.run(WORK, 0, 400, 1)
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.02)
    assert result["duration_s"] < 10 and "gap" not in codes(result)

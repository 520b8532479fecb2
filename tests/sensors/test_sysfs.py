"""AMD and Intel GPUs and other hwmon chips, and the choice among sensors."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM
from harness import IDLE_W, assert_refused, by_id, codes, query, truewatt, wait_until
from machine import counted, measure, watts


@pytest.mark.parametrize("content", range(3, 10))
def test_each_amd_table_gives_its_counter(machine, content):
    machine.amd_gpu(
        "0000:05:00.0", "0x740f" if content == 3 else "0x74a1", content, lambda t: 5e6 + 412.5 * t, watts=412
    )
    result = measure(0.6)
    channels = by_id(result["channels"])
    assert channels["gpu0/energy"]["in_total"] and channels["gpu0/power"]["mean_w"] == pytest.approx(412, rel=1e-3)
    assert result["total"]["mean_w"] == pytest.approx(412.5, rel=0.002)  # a tick of 15.3 uJ would be 0.27% high
    assert result["devices"][0]["status"]["memory_temperature_c"]["max"] == 51


def test_an_unknown_amd_table_is_named_and_hwmon_is_used(machine):
    card = machine.amd_gpu("0000:05:00.0", "0x74a1", 12, lambda t: 1e9 * t)
    machine.files(card / "hwmon/hwmon0", power1_input=250_000_000)
    result = measure(0.3)
    assert result["total"]["mean_w"] == pytest.approx(250, rel=0.01)
    assert any("version 1.12" in warning["message"] for warning in result["warnings"])


def test_rocm_numbers_gpus_as_its_driver_does_and_a_cgroup_hides_some(machine, monkeypatch):
    for bus in (5, 6, 7):
        machine.amd_gpu(f"0000:0{bus}:00.0", "0x74a1", 5, lambda t: 1 + 300 * t)
    for node, (simds, bus) in enumerate([(0, 0), (304, 7), (304, 5)]):
        properties = f"simd_count {simds}\nlocation_id {bus << 8}\ndomain 0\nunique_id {0xABC000 + bus}"
        machine.files(f"sys/class/kfd/kfd/topology/nodes/{node}", properties=properties)
    for visible, expected in (("0,1", {"gpu0", "gpu2"}), ("0", {"gpu2"}), ("GPU-0000000000abc005", {"gpu0"})):
        monkeypatch.setenv("ROCR_VISIBLE_DEVICES", visible)
        assert counted(measure(0.1)) == expected


def test_intel_cards_are_counted_without_their_tiles(machine):
    first, second = (machine.pci_card(f"0000:{bus}:00.0", "0x8086", device="0x0bd5") for bus in (18, 42))
    machine.pci_card("0000:00:02.0", "0x8086")
    for folder, name, file, power in [
        (first / "hwmon/hwmon1", "i915_gt0", "energy1_input", 100),
        (first / "hwmon/hwmon2", "i915", "energy1_input", 250),
        (second / "hwmon/hwmon3", "xe", "energy2_input", 90),
    ]:
        machine.moving(machine.files(folder, name=name) / file, lambda t, power=power: int(power * 1e6 * t))
    assert watts(measure(1)) == pytest.approx({"gpu0": 250, "gpu1": 90}, rel=0.03)


def test_an_unknown_chip_is_shown_and_counted_only_if_named(machine):
    machine.zone("intel-rapl:0", "package-0", 100)
    machine.hwmon("pmbus", power1_input=340_000_000, power1_label="pin")
    result = measure(0.3, "--boundary", "components")
    assert (counted(result), watts(result)["pmbus-power1"]) == ({"cpu0"}, pytest.approx(340, rel=0.01))
    assert watts(measure(0.3, "--devices", "pmbus-power1")) == {"pmbus-power1": pytest.approx(340, rel=0.01)}


def test_sentinels_are_absent_readings(machine):
    folder = machine.hwmon("power_meter", "device", power1_average_interval=100)
    machine.moving(folder / "power1_average", lambda t: 4294967295000 if int(t * 10) % 4 == 0 else 400_000_000)
    result = measure(1)
    assert result["total"]["mean_w"] == pytest.approx(400, rel=0.01) and "impossible_readings" in codes(result)


def test_devices_and_channels_can_be_chosen(machine, standin):
    standin.set("gpus=2")
    machine.zone("intel-rapl:0", "package-0", 100)
    result = measure(0.2, "--devices", "gpu1", "--channels", "power_average", "-o", "run.twr")
    assert ([one["id"] for one in result["channels"]], watts(result)) == (
        ["gpu1/power_average"],
        {"gpu1": pytest.approx(IDLE_W, rel=0.02)},
    )
    assert query("run.twr", "SELECT DISTINCT device FROM channels") == [("gpu1",)]
    assert measure(1, "--channels", "energy")["total"]["mean_w"] == pytest.approx(2 * IDLE_W + 100, rel=0.02)
    assert counted(measure(0.1, "--sensors", "rapl")) == {"cpu0"}
    for option, value in (("--devices", "gpu7"), ("--channels", "enregy"), ("--sensors", "nvdia"), ("--pin", "999")):
        assert_refused(truewatt("run", option, value, "--", "true"), 125, option)


def test_the_sampler_is_pinned_and_the_command_is_not(standin):
    cores = os.sched_getaffinity(0)
    with subprocess.Popen(
        [PROGRAM, "run", "--pin", str(max(cores)), "--", "sh", "-c", "nproc > cores; cat"], stdin=subprocess.PIPE
    ) as running:
        wait_until(lambda: Path("cores").exists() and Path("cores").read_text())
        threads = [os.sched_getaffinity(int(one.name)) for one in Path(f"/proc/{running.pid}/task").iterdir()]
    assert {max(cores)} in threads and int(Path("cores").read_text()) == len(cores)


def test_sensors_shows_the_tree_and_what_is_missing(machine, standin):
    standin.set("card=gh200,mig=2,events=36")
    add = machine.files("sys/class/powercap/intel-rapl:0", name="package-0")
    done = truewatt("sensors", "--json", "sensors.json")
    assert done.returncode == 0 and done.stdout.startswith("module0")
    for words in (
        "\n  gpu0 ",
        "\n    gpu0-memory ",
        "preset gh200",
        "650 W, default 700 W",
        "memory 55 C",
        "MIG 2",
        "power cap, heat",
        "compute mode default",
        "udev",
        add.parent.name,
    ):
        assert words in done.stdout
    survey = json.loads(Path("sensors.json").read_text())
    assert by_id(survey["devices"])["gpu0"]["power_w"] == pytest.approx(IDLE_W, abs=1)
    assert "CPU and DRAM (RAPL)" in {absence["kind"] for absence in survey["unavailable"]}

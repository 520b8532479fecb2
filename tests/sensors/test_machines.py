"""Whole machines: the total is right, and has each joule once."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from evidence.program import BUILD, holds, result_of
from harness import IDLE_W, WORK, add_zone, by_id, codes, output_of, plain_build, query, truewatt
from machine import counted, measure, watts


@plain_build
def test_eight_h100_with_two_xeons_and_a_bmc(machine, standin):
    standin.set("gpus=8")
    standin.preload_kernel(ipmi=1800)
    machine.files("dev", ipmi0="")
    machine.hwmon("power_meter", "device", power1_average=1790_000_000, power1_average_interval=1000)
    for socket in (0, 1):
        machine.zone(f"intel-rapl:{socket}", f"package-{socket}", 200)
        machine.zone(f"intel-rapl:{socket}:0", "dram", 30)
    result = standin.run(WORK, 3, 600, 1.5)
    assert counted(result) == {*(f"gpu{i}" for i in range(8)), "cpu0", "cpu1", "dram0", "dram1"}
    truth = sum(standin.true_energy(gpu) for gpu in range(8)) + 460 * result["duration_s"]
    assert (result["total"]["energy_j"], result["boundary"]) == (pytest.approx(truth, rel=0.01), "components")
    node = json.loads(truewatt("analyze", standin.recording, "--boundary", "node", "--json", "-").stdout)
    assert (counted(node), node["total"]["mean_w"]) == ({"ipmi"}, pytest.approx(1800, rel=0.01))


def test_a_frontier_node_replaying_hpl(machine, real_data, monkeypatch):
    cards, cray = (
        np.loadtxt(real_data / "recordings/mi250x-hpl" / name, delimiter=",", skiprows=1)
        for name in ("counter.csv", "cray.csv")
    )
    start = 30  # in the thick of the run

    def replay(table, column, seconds):
        return np.interp(start + seconds, table[:, 0], table[:, column])

    for card, buses in enumerate([("c1", "c6"), ("c9", "ce"), ("d1", "d6"), ("d9", "de")]):
        joules_at = lambda t, card=card: replay(cards, card + 1, t) * 1e-6  # noqa: E731
        machine.amd_gpu(f"0000:{buses[0]}:00.0", "0x7408", 3, joules_at, watts=0xFFFF)
        machine.amd_gpu(f"0000:{buses[1]}:00.0", "0x7408", 3, None)
    names = ["energy", "cpu_energy", *(f"accel{i}_energy" for i in range(4))]
    machine.cray(lambda t: {name: replay(cray, i + 1, t) for i, name in enumerate(names)})
    result = measure(12, "-o", "run.twr")  # each end can fall anywhere between two updates of the counter

    facts = dict(query("run.twr", "SELECT key, value FROM facts WHERE owner = 'run'"))
    zero = machine.start + time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    ends = [int(facts[key]) * 1e-9 - zero for key in ("start_ns", "end_ns")]
    used = lambda table, column: np.diff(replay(table, column, np.array(ends)))[0]  # noqa: E731
    assert counted(result) == {"gpu0", "gpu2", "gpu4", "gpu6", "cpu"}
    truth = sum(used(cards, i) for i in range(1, 5)) * 1e-6 + used(cray, 2)
    assert result["total"]["energy_j"] == pytest.approx(truth, rel=0.01)
    assert by_id(result["devices"])["node"]["energy_j"] == pytest.approx(used(cray, 1), rel=0.01)
    assert "not_covered" not in codes(result)

    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "3,4,5")
    result = measure(0.2)
    assert counted(result) == {"gpu2", "gpu4"} and "ambiguous_devices" in codes(result)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1,2")
    assert counted(measure(0.2)) == {"gpu4"}


def test_four_mi300a_in_partitions(machine, monkeypatch):
    for socket in range(4):
        for function in range(2):
            joules_at = lambda t, watts=300 + 50 * socket: 1e6 + watts * t  # noqa: E731
            address = f"000{socket}:02:00.{function}"
            machine.amd_gpu(address, "0x74a0", 5, joules_at, 300 + 50 * socket, current_compute_partition="TPX")
    machine.zone("intel-rapl:0", "package-0", 300)
    result = measure(1.5)
    assert counted(result) == {"gpu0", "gpu1", "gpu2", "gpu3"}
    assert (result["total"]["mean_w"], result["boundary"]) == (pytest.approx(1500, rel=0.01), "components")
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "3,4,5")
    assert counted(measure(0.1)) == {"gpu1"}


@pytest.mark.parametrize("card", ["gh200", "h100"], ids=["module from NVML", "module from ACPI"])
def test_gh200(machine, standin, card):
    standin.set(f"card={card}")
    for label, power in (("Module", IDLE_W + 150), ("Grace", 90), ("CPU", 60), ("SysIO", 5)):
        files = {"power1_average": power * 10**6, "power1_average_interval": 50}
        machine.hwmon("power_meter", "device", power1_oem_info=f"{label} Power Socket 0", **files)
    result = measure(1.2, "-o", "run.twr")
    assert (counted(result), result["total"]["mean_w"]) == ({"module0"}, pytest.approx(IDLE_W + 150, rel=0.01))
    assert ("gpu0-memory" in watts(result)) == (card == "gh200")
    for boundary, device, power in (("gpu", "gpu0", IDLE_W), ("cpu", "cpu0", 90)):
        part = json.loads(truewatt("analyze", "run.twr", "--boundary", boundary, "--json", "-").stdout)
        assert (counted(part), part["total"]["mean_w"]) == ({device}, pytest.approx(power, rel=0.01))


@pytest.mark.parametrize(
    ("chips", "total"),
    [
        ([{"VDD_IN": 9, "VDD_CPU_GPU_CV": 4, "VDD_SOC": 2}], 9),
        ([{"VDD_GPU_SOC": 12, "VDD_CPU_CV": 5, "VIN_SYS_5V0": 6}, {"NC": 99, "VDDQ_VDD2_1V8AO": 2}], 23),
    ],
    ids=["Orin NX", "AGX Orin"],
)
def test_jetson(machine, chips, total):
    for rails in chips:
        folder = machine.hwmon("ina3221", in7_label="sum of shunt voltages", in7_input=5000, curr7_input=9000)
        for i, (label, power) in enumerate(rails.items(), 1):
            machine.files(folder, **{f"in{i}_label": label, f"in{i}_input": 5000, f"curr{i}_input": power * 200})
    assert measure(0.5)["total"]["mean_w"] == pytest.approx(total, rel=0.01)


@pytest.fixture
def laptop(machine, standin):
    machine.zone("intel-rapl:0", "package-0", 15)
    machine.zone("intel-rapl:0:1", "uncore", 3)
    machine.zone("intel-rapl:1", "psys", 28)
    machine.zone("intel-rapl-mmio:0", "package-0", 15)
    battery = {"type": "Battery", "status": "Discharging", "voltage_now": 12_000_000, "current_now": -2_500_000}
    machine.files("sys/class/power_supply/BAT0", **battery)
    machine.hwmon("BAT0", power1_input=30_000_000)
    standin.set("card=rtx3090")
    return machine.files(machine.pci_card("0000:01:00.0", "0x10de") / "power", runtime_status="suspended")


def test_a_laptop_whose_gpu_sleeps(laptop, standin):
    result = measure(1)
    assert not standin.power.exists()  # the driver was never started
    assert (counted(result), result["complete"]) == ({"cpu0"}, True)
    assert watts(result).pop("gpu0") is None
    assert [watts(result)[name] for name in ("cpu0", "psys", "battery")] == pytest.approx([15, 28, 30], rel=0.02)
    assert "asleep" in codes(result)
    assert counted(measure(0.2, "--boundary", "node")) == {"battery"}


def test_a_laptop_whose_gpu_is_woken_by_the_command(laptop, standin):
    result = standin.run("sh", "-c", f"sleep 1; echo active > {laptop}/runtime_status; sleep 0.3; {WORK} 0 200 2")
    assert (counted(result), result["complete"]) == ({"cpu0", "gpu0"}, True)
    assert by_id(result["devices"])["gpu0"]["energy_j"] == pytest.approx(400 + 0.3 * IDLE_W, rel=0.05)


def test_a_virtual_machine_with_dead_rapl(machine, standin):
    standin.set("card=a100")
    add_zone(machine.root, "intel-rapl:0", "package-0")
    result = standin.run(WORK, 0, 300, 0.5)
    assert (counted(result), result["boundary"], result["complete"]) == ({"gpu0"}, "gpu", True)
    assert "dead_counter" in codes(result) and holds(result["total"], standin.true_energy())


@plain_build
def test_cray_files_that_are_read_across_an_update_are_not_believed(machine, standin):
    machine.cray(lambda t: {"energy": 1e6 + 800 * t})
    standin.preload_kernel(torn=machine.root / "sys/cray/pm_counters/energy")
    result = measure(1.5)
    assert (result["boundary"], result["total"]["mean_w"]) == ("node", pytest.approx(800, rel=0.02))
    assert not codes(result) & {"impossible_readings", "counter_restart"}


@pytest.fixture
def gated_rail(machine):
    """The current of a Jetson's GPU rail, at 5 V, beside a CPU rail of 1 W."""
    rails = {"in1_label": "VDD_GPU", "in1_input": 5000, "curr1_input": 0}
    rails |= {"in2_label": "VDD_CPU", "in2_input": 5000, "curr2_input": 200}
    return machine.hwmon("ina3221", **rails) / "curr1_input"


def test_a_rail_that_is_off_counts_as_no_power(machine, gated_rail):
    machine.moving(gated_rail, lambda seconds: 800 * (int(seconds) % 2))
    result = measure(4)
    assert watts(result)["vdd_gpu"] == pytest.approx(2, rel=0.1) and "impossible_readings" not in codes(result)


def test_live_views_count_it_so_too(machine, gated_rail):
    assert "no reading" not in truewatt("sensors").stdout
    machine.moving(gated_rail, lambda seconds: 800 * (int(seconds) % 2))
    result = result_of("top", "--interval", "4s", "--count", "1")
    assert by_id(result["devices"])["vdd_gpu"]["energy_j"] == pytest.approx(2 * result["duration_s"], rel=0.1)


@plain_build
def test_python_takes_a_list_of_devices(gated_rail, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    gated_rail.write_text("800\n")
    code = "import time, truewatt\nwith truewatt.measure(devices=['vdd_gpu', 'vdd_cpu']) as m: time.sleep(0.3)\n"
    assert float(output_of(sys.executable, "-c", code + "print(m.total.mean_w)")) == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize(("second_boot", "verdict"), [("a", "more"), ("b", "cannot tell")])
def test_calibration_cancels_only_on_one_machine(machine, monkeypatch, tmp_path, second_boot, verdict):
    """Two containers can have one host name."""
    for name, boot, power in (("a", "a", 100), ("b", second_boot, 104)):
        machine.root = tmp_path / name
        monkeypatch.setenv("TRUEWATT_SYSROOT", str(machine.root))
        machine.files("proc/sys/kernel/random", boot_id=boot)
        machine.zone("intel-rapl:0", "package-0", power)
        result = measure(0.3)
        # The figures are set here, since the files above move only as steadily as this process is scheduled.
        result["total"] |= {"energy_j": power, "low_j": power - 0.1, "high_j": power + 0.1}
        Path(f"{name}.json").write_text(json.dumps(result))
    assert result_of("compare", "a.json", "b.json")["verdict"] == verdict

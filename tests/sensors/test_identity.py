"""A device is known by its hardware and its place, whatever NVML, CUDA, a container or Slurm call it."""

import os
from pathlib import Path

import pytest

from evidence.program import result_of
from harness import IDLE_W, WORK, assert_refused, by_id, codes, truewatt
from machine import counted, measure, watts

GRACE_W = 150


def acpi_meter(machine, label, power):
    machine.hwmon(
        "power_meter", "device", power1_oem_info=label, power1_average=power * 10**6, power1_average_interval=50
    )


def test_grace_hoppers_counter_belongs_to_its_module(standin):
    standin.set("card=gh200")
    result = standin.run(WORK, 0, 400, 1, options=["--gpu", "0"])
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.03)
    assert by_id(result["channels"])["module0/energy"]["mean_w"] == pytest.approx(
        result["total"]["mean_w"] + GRACE_W, rel=0.03
    )


def test_two_gpus_share_one_module(standin):
    standin.set("card=gb200,gpus=4")
    result = standin.run("sleep", 0.5)
    assert counted(result) == {"module0", "module1"}
    assert result["total"]["mean_w"] == pytest.approx(4 * IDLE_W + 2 * GRACE_W, rel=0.01)


def test_two_gpus_share_one_module_in_a_log():
    def gpu(number):
        readings = f"<module_power_readings><power_draw>{460 + number} W</power_draw></module_power_readings>"
        own = "<gpu_power_readings><power_draw>165 W</power_draw></gpu_power_readings>"
        return f'<gpu id="0000:0{number}:00.0"><serial>16500{number // 2}</serial>{own}{readings}</gpu>'

    gpus = "".join(map(gpu, range(4)))
    polls = (
        f"<nvidia_smi_log><timestamp>Mon Jun  8 10:00:0{s} 2026</timestamp>{gpus}</nvidia_smi_log>\n" for s in range(5)
    )
    Path("log.xml").write_text('<?xml version="1.0" ?>\n' + "".join(polls))
    assert result_of("analyze", "log.xml")["total"]["mean_w"] == pytest.approx(460 + 462, rel=0.01)


def test_a_container_pays_for_its_own_module_alone(machine, standin):
    standin.set("card=gh200,first_slot=2")
    for socket in range(4):
        machine.pci_card(f"0000:{0x10 + socket:02x}:00.0", "0x10de", numa_node=socket)
        acpi_meter(machine, f"Module Power Socket {socket}", 600)
        acpi_meter(machine, f"Grace Power Socket {socket}", 90)
    assert counted(measure(0.5)) == {"gpu0"}
    result = measure(4, "--boundary", "components")  # many updates of the counter, so that one's timing is small
    assert (counted(result), watts(result)["module2"]) == ({"module2"}, pytest.approx(IDLE_W + GRACE_W, rel=0.01))


def test_unlike_gpus_are_numbered_as_cuda_numbers_them(standin, monkeypatch):
    standin.set("gpus=2,mixed=1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert counted(standin.run("true")) == {"gpu1"}
    assert "gpu1: power limit" in truewatt("limit", "--power", "300W", "--dry-run").stdout
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert counted(standin.run("true")) == {"gpu0"}


def test_no_gpu_is_capped_if_cuda_cannot_say_which_is_meant(standin, monkeypatch):
    standin.set("gpus=2,mixed=1,serial=7")  # so that CUDA knows none of their UUIDs
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert_refused(truewatt("limit", "--power", "300W", "--", "true"), 125, "CUDA_DEVICE_ORDER")
    assert "ambiguous_devices" in codes(standin.run("true"))


def test_mig_is_told_without_any_variable(standin):
    standin.set("mig=1")
    assert "ambiguous_devices" in codes(standin.run("true"))


@pytest.mark.parametrize(("vendor", "total"), [("AuthenticAMD", 120), ("GenuineIntel", 240)])
def test_zones_per_die_add_up_only_on_intel(machine, vendor, total):
    machine.files("proc", cpuinfo=f"vendor_id\t: {vendor}")
    for die in range(2):
        machine.zone(f"intel-rapl:{die}", f"package-0-die-{die}", 120)
    assert measure(1)["total"]["mean_w"] == pytest.approx(total, rel=0.1)


def test_the_amd_energy_driver_gives_its_sockets(machine):
    chip = machine.hwmon("amd_energy", energy1_label="Ecore000", energy2_label="Esocket0", energy1_input=5)
    machine.moving(chip / "energy2_input", lambda t: int(180e6 * t))
    result = measure(1)
    assert (counted(result), result["total"]["mean_w"]) == ({"cpu0"}, pytest.approx(180, rel=0.1))


def test_a_meter_with_a_socket_is_never_the_node(machine):
    for label, power in (("Total Power in uW", 150), ("CPU Rail Power in uW", 70), ("Total CPU Energy In uJ", 900)):
        acpi_meter(machine, f"{label} socket 1", power)
    assert watts(measure(0.3)) == {"cpu1": pytest.approx(150), "cpu1-cores": pytest.approx(70)}


@pytest.fixture
def slurm_job(machine, standin, monkeypatch):
    """Starts on a node with two GPUs, one reserved core, and a job that has all the other cores."""
    standin.set("gpus=2")
    machine.zone("intel-rapl:0", "package-0", 200)
    Path("slurm.conf").write_text("NodeName=login CoreSpecCount=0\nNodeName=n[1-4] Gres=gpu:2 CoreSpecCount=1\n")
    for name, value in {"SLURM_CONF": "slurm.conf", "SLURM_JOB_ID": "7", "SLURMD_NODENAME": "n3"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", str(max(os.cpu_count() - 1, 1)))


@pytest.mark.usefixtures("slurm_job")
def test_a_slurm_job_has_only_the_gpus_that_it_was_given(monkeypatch):
    assert counted(measure(0.2)) == {"cpu0"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    assert counted(measure(0.2)) == {"cpu0", "gpu0", "gpu1"}


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core is the whole node")
@pytest.mark.usefixtures("slurm_job")
def test_a_job_on_some_cores_is_told_that_the_package_is_shared():
    Path("slurm.conf").write_text("NodeName=n3 Gres=gpu:2\n")
    assert "shared_device" in codes(measure(0.2))


def test_one_list_in_two_variables_is_applied_once(machine, monkeypatch):
    for bus in range(3):
        machine.amd_gpu(f"0000:0{bus}:00.0", "0x74a1", 6, lambda t: 1e6 + 300 * t)
    for name in ("ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1,2")
    assert counted(measure(0.2)) == {"gpu1", "gpu2"}


@pytest.mark.parametrize("rank", [0, 1])
def test_the_nodes_of_a_job_cannot_lose_their_names(standin, monkeypatch, rank):
    for name, value in {"PMI_RANK": rank, "PMI_SIZE": 2, "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 1}.items():
        monkeypatch.setenv(name, str(value))
    assert_refused(truewatt("run", "--anonymous", "-o", "job/", "--", "touch", "ran"), 125, "--anonymous")
    assert not Path("ran").exists()

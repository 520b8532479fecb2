"""`truewatt characterize`, from simulated logs and live on stand-ins."""

import shutil
import socket
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from evidence.coverage import characterize_simulated
from evidence.program import PROGRAM, ROOT, result_of
from evidence.simulation import Load, Sensor
from harness import WORK, assert_refused, by_id, codes, truewatt
from replay import replay


@pytest.mark.parametrize(
    "sensor",
    [
        Sensor(0.02, window=0.01, delay=0.004),
        Sensor(0.037, lag=0.11, delay=0.012),
        Sensor(0.1, window=1),
        Sensor(0.0373, window=0.257, delay=0.0158),
        Sensor(0.081, window=0.458, delay=0.0364),
        Sensor(0.1, window=0.025, delay=0.02),
        Sensor(0.143, lag=0.02),
        Sensor(0.2, window=0.2, delay=0.05),
    ],
    ids=lambda sensor: sensor.terms,
)
def test_a_simulated_sensor_is_recovered(sensor):
    model = characterize_simulated(sensor, np.random.default_rng(1))
    assert model["period_s"] == pytest.approx(sensor.period, rel=0.01)
    assert (model["window_s"], model["lag_s"]) == pytest.approx((sensor.window, sensor.lag), rel=0.1)
    assert model["delay_s"] == pytest.approx(sensor.delay, abs=0.005)


def test_a_meter_gives_gain_offset_and_its_clocks_shift():
    random = np.random.default_rng(2)
    load = Load.idle(12)
    for start in np.arange(2, 10, 0.37):
        load.put("kernel", start, random.uniform(0.05, 0.3), 250)
    Sensor(0.1, window=0.05).write_log(Load(0.93 * load.watts + 4), Path("log.csv"), random)
    rows = "".join(f"{t + 3.21:.4f},{w}\n" for t, w in zip(load.times[::10], load.watts[::10]))
    Path("meter.csv").write_text("time [s],power [W]\n" + rows)
    regions = load.write_regions(Path("regions.csv"))
    channel = result_of("characterize", "log.csv", "--regions", regions, "--reference", "meter.csv")["channels"][0]
    assert channel["sensor_model"]["gain"] == pytest.approx(0.93, abs=0.005)
    assert channel["sensor_model"]["offset_w"] == pytest.approx(4, abs=1)
    assert channel["meter_shift_s"] == pytest.approx(-3.21, abs=0.002)

    Path("meter.csv").write_text("time [s],power [W]\n" + "".join(f"{t / 10},100\n" for t in range(120)))
    assert_refused(truewatt("characterize", "log.csv", "--reference", "meter.csv"), 1, "does not follow")


def test_layers_are_compared_and_one_can_be_trusted():
    random = np.random.default_rng(3)
    load = Load.idle(30)
    for start in np.arange(2, 28, 2.1):
        load.put("kernel", start, random.uniform(0.8, 1.4), 250)
    power = Sensor(0.1, window=0.1).write_log(Load(load.watts + 8), Path("a.csv"), random).read_text().splitlines()
    energy = Sensor(0.02, counter=True).write_log(load, Path("b.csv"), random).read_text().splitlines()
    Path("log.csv").write_text("".join(f"{a},{b.split(',')[1]}\n" for a, b in zip(power, energy)))
    inputs = ["log.csv", "--regions", load.write_regions(Path("regions.csv"))]
    assert truewatt("characterize", *inputs, "--trust", "energy", "--json", "profile.json").returncode == 0
    compared = by_id(result_of("characterize", *inputs, "--trust", "energy")["channels"])["gpu0/power"]["compared"]
    assert (compared["offset_w"], compared["shift_s"]) == (pytest.approx(8, abs=1), pytest.approx(0.05, abs=0.007))
    corrected = result_of("analyze", *inputs, "--sensor-model", "profile.json", "--column", "gpu0 power")
    assert corrected["total"]["energy_j"] == pytest.approx(load.energy(0, 30), rel=0.005)


@pytest.mark.alone
def test_live_profile_is_saved_and_used_unasked(standin):
    standin.set("card=a100,lose_ms=10")
    profile = result_of("characterize", "--duration", "12s")
    power, counter = by_id(profile["channels"])["gpu0/power"], by_id(profile["channels"])["gpu0/energy"]
    assert power["sensor_model"]["period_s"] == pytest.approx(0.1012, rel=0.01)
    assert power["sensor_model"]["lag_s"] == pytest.approx(0.0126, rel=0.2)
    assert power["lag_fit"]["misfit_w"] < power["window_fit"]["misfit_w"] and power["read_cost_s"] > 0
    assert counter["lost_per_read_s"] == pytest.approx(0.01, rel=0.2) and counter["safe_read_hz"] < 0.3
    assert "counter_loses_energy" in codes(profile)

    result = standin.run(WORK, 0, 300, 1)
    assert by_id(result["channels"])["gpu0/power"]["sensor_model"]["source"] == "profile"
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.03)


def test_live_on_the_simulator():
    profile = result_of("characterize", "--simulate", "period=30ms,lag=45ms", "--duration", "5s", "--no-save")
    assert profile["simulated"] and not Path("state").exists()
    assert profile["channels"][0]["sensor_model"]["lag_s"] == pytest.approx(0.045, rel=0.1)


def test_the_users_own_command_as_the_load(standin):
    standin.set("card=k40m")
    command = ["--", "sh", "-c", f'exec "{WORK}" 0 200 "$TRUEWATT_LOAD_SECONDS"']
    model = result_of("characterize", "--duration", "5s", *command)["channels"][0]["sensor_model"]
    assert model["period_s"] == pytest.approx(0.0154, rel=0.01)
    assert model["lag_s"] == pytest.approx(0.0534, rel=0.25)
    assert_refused(truewatt("characterize", "--", "false"), 1, "failed with status 1")


@pytest.mark.parametrize(("kind", "watts"), [("cuda", 600), ("cuda-memory", 350), ("hip", 600)])
def test_a_gpu_load_runs_on_the_chosen_gpu(standin, kind, watts):
    standin.set("gpus=2")
    load = [PROGRAM, "load", "--load", kind, "--gpu", 1, "--busy", "400ms", "--lead", "200ms", "--regions", "r.csv"]
    standin.run(*load)
    region = result_of("analyze", standin.recording, "--regions", "r.csv")["regions"][0]
    mean_w = [part["energy_j"] / region["duration_s"] for part in region["devices"]]
    assert mean_w == pytest.approx([72, watts], rel=0.2)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no ptxas here")
@pytest.mark.parametrize("kind", ["cuda", "cuda-fp64"])
def test_the_kernels_assemble(standin, monkeypatch, kind):
    monkeypatch.setenv("STANDIN_PTX", "load.ptx")
    assert truewatt("load", "--load", kind, "--busy", "1ms").returncode == 0
    assert ("fma.rn.f64" in Path("load.ptx").read_text()) == (kind == "cuda-fp64")
    for architecture in ("sm_75", "sm_90"):
        assert subprocess.run(["ptxas", f"-arch={architecture}", "load.ptx"]).returncode == 0


@pytest.mark.alone
def test_hardware_check_passes_on_a_sound_gpu_and_fails_without_one(standin, monkeypatch):
    monkeypatch.setenv("TRUEWATT", str(PROGRAM))
    command = [ROOT / "scripts/hardware-check", "--quick", "out"]
    subprocess.run(command)
    rows = [row for row in Path("out/table.txt").read_text().splitlines() if "seconds taken" not in row]
    assert len(rows) == 15 and all(row.startswith("pass") for row in rows), rows
    with tarfile.open("out/capture.tar.gz") as archive:
        content = b"".join(archive.extractfile(member).read() for member in archive)
    assert b"a0000000-0000" not in content and str(ROOT).encode() not in content
    assert f'"{socket.gethostname()}'.encode() not in content

    kept, again = replay("out/capture.tar.gz", "step", standin)
    assert again["regions"][0]["energy_j"] == pytest.approx(kept["regions"][0]["energy_j"], rel=0.01)
    standin.set("init=9")
    assert subprocess.run(command).returncode == 1


def test_a_profile_that_cannot_be_saved_is_still_given_and_the_command_fails(standin, monkeypatch):
    Path("not-a-folder").touch()
    monkeypatch.setenv("TRUEWATT_STATE_DIR", "not-a-folder")
    done = truewatt("characterize", "--duration", "12s", "--json", "p.json")
    assert done.returncode == 1 and "cannot save the profile" in done.stderr
    assert "sensor_model" in Path("p.json").read_text()

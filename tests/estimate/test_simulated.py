"""The estimator on simulated sensors, where the truth is known. benchmarks/accuracy.py runs many more cases."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

from evidence.coverage import KINDS, Case, analyze_case, phases, run_case, run_kernel_case
from evidence.program import holds, result_of
from evidence.simulation import KERNEL_SENSORS, Load, Sensor
from harness import by_id, codes, truewatt

SLOW_LAG = Sensor(0.015, lag=0.83, noise_w=0.05)


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.mark.parametrize("sensor", KERNEL_SENSORS)
def test_kernels_far_shorter_than_the_period(sensor):
    outcomes = [outcome for seed in range(2) for outcome in run_kernel_case(sensor, seed)]
    errors = np.abs([outcome.error for outcome in outcomes])
    assert errors.mean() <= 0.01 and errors.max() <= 0.04
    assert np.median([outcome.half_width for outcome in outcomes]) <= 0.04


@pytest.mark.parametrize("kind", KINDS)
def test_the_interval_holds_the_truth(kind):
    assert np.mean([outcome.held for seed in range(8) for outcome in run_case(kind, seed)]) >= 0.88


def test_equal_work_gets_equal_energy_through_a_slow_lag(random):
    load = Load.idle(12, 50)
    for name, start, seconds in (("first", 2, 1), ("second", 3.3, 1), ("double", 4.6, 2)):
        load.put(name, start, seconds, 160)
    energy = {r["name"]: r["energy_j"] for r in analyze_case(Case(load, SLOW_LAG), random)["regions"]}
    assert (energy["second"], energy["double"]) == pytest.approx((energy["first"], 2 * energy["first"]), rel=0.02)


@pytest.mark.parametrize("sensor", [SLOW_LAG, Sensor(0.1, lag=0.83), Sensor(0.02, counter=True)])
def test_the_curve_shows_unmarked_phases_and_a_last_spike(random, sensor):
    load = Load.idle(12, 50)
    for start, seconds, watts in ((2, 2, 150), (4, 1.5, 90), (5.5, 2, 130), (7.5, 0.1, 250)):
        load.put(None, start, seconds, watts)
    log = sensor.write_log(load, Path("log.csv"), random, poll=0.0037)
    done = truewatt("export", log, "--format", "csv", "--sensor-model", sensor.terms, "--median", 3)
    rows = [{k: float(v) for k, v in row.items() if k != "device"} for row in csv.DictReader(io.StringIO(done.stdout))]

    def between(start, end):
        return [row["power_w"] for row in rows if start <= row["time_s"] < end]

    for start, end, watts in ((2.2, 3.8, 150), (4.2, 5.3, 90), (5.7, 7.3, 130), (7.9, 9, 50)):
        assert np.mean(between(start, end)) == pytest.approx(watts, rel=0.03)
    assert max(between(7.4, 7.65)) > 160
    assert sum(row["power_w"] * row["duration_s"] for row in rows) == pytest.approx(load.energy(0, 12), rel=0.01)
    truths = [load.energy(row["time_s"], row["time_s"] + row["duration_s"]) / row["duration_s"] for row in rows]
    assert np.mean([row["low_w"] <= truth <= row["high_w"] for row, truth in zip(rows, truths)]) > 0.9


def test_nested_and_overlapping_regions_add_up(random):
    load = Load.idle(16)
    for start in np.arange(2, 12, 1.03):
        load.put("step", start, 0.9, 120)
        load.put("forward", start + 0.1, 0.2 + 0.1 * random.random(), 300)
        load.put("backward", start + 0.45, 0.3 + 0.1 * random.random(), 220)
    load.put("left", 13, 1, 100)
    load.put("right", 13.5, 1, 100)
    result = analyze_case(Case(load, Sensor(0.1, window=0.1)), random, "--each", "step")
    regions = by_id(result["regions"])
    for name, region in regions.items():
        assert region["energy_j"] == pytest.approx(load.energy_of(name), rel=0.01)
    own = load.energy_of("step") - load.energy_of("forward") - load.energy_of("backward")
    assert regions["step"]["self"]["energy_j"] == pytest.approx(own, rel=0.02)
    assert regions["left"]["self"]["energy_j"] == pytest.approx(75, rel=0.02)
    parts = sum(region["self"]["energy_j"] for region in regions.values()) + result["outside_regions"]["energy_j"]
    assert parts == pytest.approx(result["total"]["energy_j"], rel=1e-9)
    steps = [load.energy(start, end) for name, start, end in load.regions if name == "step"]
    assert [row["energy_j"] for row in result["occurrences"]] == pytest.approx(steps, rel=0.01)


def test_a_region_with_a_device_covers_that_device_alone():
    rows = "".join(f"{t / 10},100,300\n" for t in range(101))
    Path("log.csv").write_text("time [s],gpu0 power [W],gpu1 power [W]\n" + rows)
    Path("regions.csv").write_text("name,start,end,device\nboth,1,3,\none,5,7,1\n")
    regions = by_id(result_of("analyze", "log.csv", "--regions", "regions.csv")["regions"])
    assert (regions["both"]["energy_j"], regions["one"]["energy_j"]) == pytest.approx((800, 600), rel=1e-3)
    assert [part["device"] for part in regions["one"]["devices"]] == ["gpu1"]


def test_a_strict_rhythm_under_a_long_mean_is_unresolved(random):
    load = Load.idle(12)
    for start in np.arange(0, 12, 0.1):
        load.put("kernel", start, 0.049, 300)
    load.watts[: len(load.watts) // 100] = load.watts.mean()
    result = analyze_case(Case(load, Sensor(0.1, window=1)), random)
    assert not result["regions"][0]["resolved"] and "unresolved" in codes(result)
    assert holds(result["regions"][0], load.energy_of("kernel"))


@pytest.mark.parametrize("sensor", [Sensor(0.02, window=0.01), Sensor(0.02, lag=0.3), Sensor(0.02, counter=True)])
def test_a_long_total_is_summed_between_its_fitted_ends(random, sensor):
    load = Load(np.concatenate([phases(random, marked=False).watts for _ in range(6)]))
    total = analyze_case(Case(load, sensor), random, "--from", "5", "--to", "135")["total"]
    assert total["energy_j"] == pytest.approx(load.energy(5, 135), rel=0.002)
    assert holds(total, load.energy(5, 135))


def write_steady(watts_at, times):
    rows = "".join(f"{t:.3f},{watts_at(t) + 0.01 * (i % 7):.2f}\n" for i, t in enumerate(times))
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + rows)
    return result_of("analyze", "log.csv", "--sensor-model", "turing")


def test_a_gap_widens_the_interval_and_is_told():
    result = write_steady(lambda _: 200, [t / 10 for t in range(301) if not 100 < t < 200])
    assert "gap" in codes(result) and holds(result["total"], 20 * 200 + 10 * 120)


@pytest.mark.parametrize(
    ("watts_at", "times", "code"),
    [
        (lambda t: 593 if t == 5 else 100, np.arange(100) / 10, "spikes"),
        (lambda t: 65535 if t == 5 else 100, np.arange(100) / 10, "impossible_readings"),
        (lambda _: 100, np.arange(100.0), "slow_polling"),
        (lambda _: 100, np.cumsum([0.02, 0.02, 0.02, 0.09] * 30), "late_polls"),
    ],
)
def test_doubtful_polls_are_told(watts_at, times, code):
    assert code in codes(write_steady(watts_at, times))


def test_time_and_energy_are_split_by_activity():
    states = [(0, 0, 50)] * 100 + [(0, 900, 90)] * 100 + [(100, 900, 300)] * 101
    rows = "".join(f"{t / 10},{use},{memory},{watts}\n" for t, (use, memory, watts) in enumerate(states))
    Path("log.csv").write_text("time [s],utilization.gpu [%],memory.used [MiB],power.draw [W]\n" + rows)
    activity = result_of("analyze", "log.csv", "--sensor-model", "turing")["devices"][0]["activity"]
    energies = {name: part["energy_j"] for name, part in activity.items()}
    assert energies == pytest.approx({"bare_idle": 500, "context_idle": 900, "work": 3000}, rel=0.03)


def test_a_dropout_to_zero_watts_is_a_gap():
    result = write_steady(lambda t: -0.01 * (round(10 * t) % 7) if 3 < t < 6 else 100, np.arange(101) / 10)
    assert result["total"]["energy_j"] == pytest.approx(1000, rel=0.01) and "gap" in codes(result)


def test_a_frozen_counter_is_not_believed():
    Path("log.csv").write_text(
        "time [s],gpu0 energy [J]\n" + "".join(f"{t / 10},{10 * min(t, 50)}\n" for t in range(101))
    )
    Path("regions.csv").write_text("name,start,end\nlate,6,9\n")
    result = result_of("analyze", "log.csv", "--regions", "regions.csv")
    assert "stuck" in codes(result) and not result["total"]["resolved"]
    assert holds(result["total"], 990) and holds(result["regions"][0], 299)


def test_a_device_that_stops_counts_only_while_it_was_read():
    rows = "".join(f"{t / 10},100,{300 if t <= 20 else ''}\n" for t in range(101))
    Path("log.csv").write_text("time [s],gpu0 power [W],gpu1 power [W]\n" + rows)
    Path("regions.csv").write_text("name,start,end,device\nall,1,5,\nunseen,6,7,gpu1\n")
    result = result_of("analyze", "log.csv", "--regions", "regions.csv")
    regions = by_id(result["regions"])
    assert not result["complete"] and regions["unseen"]["energy_j"] is None
    assert regions["all"]["energy_j"] + result["outside_regions"]["energy_j"] == pytest.approx(1600)


@pytest.mark.parametrize(
    ("sensor", "model"),
    [
        (Sensor(0.1, window=1), "a100"),
        (Sensor(0.1, window=1), "period=100ms,window=25ms"),
        (Sensor(0.1, window=0.1, delay=0.4), "period=100ms,window=100ms"),
        (Sensor(0.1, window=0.1, delay=0.3), None),
    ],
)
def test_readings_overrule_a_wrong_model_or_clock(random, sensor, model):
    load = Load.idle(30)
    for start in np.cumsum(random.uniform(0.4, 1, 30)) + 2:
        load.put("kernel", start, random.uniform(0.05, 0.3), 300)
    result = analyze_case(Case(load, sensor, model), random)
    assert holds(result["regions"][0], load.energy_of("kernel"))
    assert ("model_mismatch" in codes(result)) == (model is not None)

"""Rules that hold for any log, and what the readings alone say of their sensor."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from evidence import played
from evidence.coverage import Case, analyze_case, characterize_simulated, phases, run_case
from evidence.program import error_of, holds, result_of
from evidence.simulation import STEP, Load, Sensor
from harness import by_id, codes

SECOND_MEAN = Sensor(0.1, window=1, noise_w=0.05)
TENTH_MEAN = Sensor(0.1, window=0.1)
DRAW = "power.draw [W]"


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def rhythm(random, cycle):
    load = Load.idle(13, 110)
    for start in np.arange(2, 10, cycle):
        load.put("kernel", start, cycle / 2, 400 * random.uniform(0.99, 1.01))
    return load


def steps(random):
    load = Load.idle(30)
    for start in np.arange(2, 26, 6):
        load.put(None, start + random.random(), random.uniform(2, 4), random.uniform(150, 350))
    return load


@pytest.mark.parametrize("sensor", [TENTH_MEAN, SECOND_MEAN], ids=["100 ms", "1 s"])
@pytest.mark.parametrize("fault", ["last missing", "warm-up missing", "half a cycle early"])
def test_faulty_marks_split_energy_and_make_none(random, sensor, fault):
    load = rhythm(random, 0.0995)
    load.regions = {"last missing": load.regions[:-1], "warm-up missing": load.regions[9:]}.get(fault, load.regions)
    model = "turing" if sensor == TENTH_MEAN else "h100"
    result = analyze_case(Case(load, sensor, model, column=DRAW, marks_early=0.05 * ("early" in fault)), random)
    total, kernel = result["total"], result["regions"][0]
    assert total["energy_j"] == pytest.approx(load.energy(0, 13), rel=0.01)
    assert kernel["high_j"] <= total["high_j"] and holds(kernel, load.energy_of("kernel"))
    assert (
        abs(error_of(kernel, load.energy_of("kernel")))
        <= abs(error_of(kernel, load.energy_of("kernel"), "raw_j")) + 0.05
    )


def test_slower_polls_give_no_narrower_interval(random):
    load = Load.idle(30)
    for start in np.arange(2, 26, 6):
        load.put("kernel", start + random.random(), 2, 300)
    load.ramp_edges(0.1)
    quick, slow = (
        analyze_case(Case(load, TENTH_MEAN, "turing", poll), random)["regions"][0] for poll in (0.0071, 0.503)
    )
    assert slow["high_j"] - slow["low_j"] >= quick["high_j"] - quick["low_j"] and holds(slow, load.energy_of("kernel"))


def test_operators_do_not_make_their_phases_worse(random):
    case = replace(
        played.operators(random), sensor=Sensor(0.1, window=0.025), model="h100", column="power.draw.instant [W]"
    )
    regions = analyze_case(case, random)["regions"]
    for name in ("forward", "backward"):
        assert by_id(regions)[name]["energy_j"] == pytest.approx(case.load.energy_of(name), rel=0.03)
    assert all(60 < region["mean_w"] < 600 for region in regions)


@pytest.mark.parametrize(
    ("sensor", "model", "column"),
    [
        (SECOND_MEAN, None, DRAW),
        (SECOND_MEAN, None, "power.draw.average [W]"),
        (SECOND_MEAN, "turing", DRAW),
        (TENTH_MEAN, "h100", DRAW),
        (TENTH_MEAN, None, DRAW),
    ],
)
def test_the_readings_show_their_filter_without_marks(random, sensor, model, column):
    load = steps(random)
    result = analyze_case(Case(load, sensor, model, column=column), random, "--from", "7.5", "--to", "9.5")
    assert result["channels"][0]["sensor_model"]["window_s"] == pytest.approx(sensor.window, rel=0.11)
    assert result["total"]["energy_j"] == pytest.approx(load.energy(7.5, 9.5), rel=0.03)
    assert holds(result["total"], load.energy(7.5, 9.5)) and ("model_mismatch" in codes(result)) == (model is not None)


def test_a_smooth_load_is_not_taken_for_a_long_mean(random):
    load = phases(random, marked=False)
    load.watts = 200 + 80 * np.sin(load.times * random.uniform(0.5, 2)) + 30 * np.sin(load.times * 3.1)
    result = analyze_case(Case(load, TENTH_MEAN, "turing", column=DRAW), random)
    assert result["channels"][0]["sensor_model"]["window_s"] == 0.1


def test_even_bursts_under_quick_polls_are_no_aliasing(random):
    load = Load.idle(30)
    for start in np.arange(2, 26, 6):
        load.put(None, start, 1.5, 150)
    assert "aliasing" not in codes(analyze_case(Case(load, Sensor(0.001), None, poll=0.002), random))


def test_bursts_that_utilisation_misses_are_not_called_idle():
    rows = "".join(f"{t / 10},{100 * (t // 10 * 10 % 14 < 7)},{600 if t % 14 < 7 else 80}\n" for t in range(300))
    Path("log.csv").write_text("time [s],utilization.gpu [%],power.draw [W]\n" + rows)
    assert result_of("analyze", "log.csv", "--sensor-model", "turing")["devices"][0]["activity"] == {}


def test_rows_a_second_apart_are_one_gpu():
    rows = "".join(f"2025/03/14 09:00:{t:02}.{t:03}, {(60, 180, 120)[t % 3]} W\n" for t in range(40))
    Path("log.csv").write_text("timestamp, power.draw [W]\n" + rows)
    assert result_of("analyze", "log.csv")["total"]["mean_w"] == pytest.approx(120, rel=0.03)


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("kind", played.PLAYED)
def test_recorded_work_is_no_further_off_than_the_plain_sum(kind):
    outcomes = [outcome for seed in range(4) for outcome in run_case(kind, seed, played.PLAYED)]
    assert np.mean([abs(o.error) for o in outcomes]) <= np.mean([abs(o.plain_error) for o in outcomes]) + 0.005


def bursts(random):
    load, time = Load.idle(30), 2.0
    while time < 26:
        time = load.put("kernel", time, random.uniform(0.2, 1.5), 300) + random.uniform(0.3, 1.5)
    return load


@pytest.mark.parametrize(("period", "lag", "fall"), [(0.02, 0.08, 0.05), (0.1, 0.5, 0.7)])
def test_a_rise_and_a_fall_of_different_speeds(random, period, lag, fall):
    sensor = Sensor(period, lag=lag, fall_lag=fall)
    model = characterize_simulated(sensor, random)
    assert (model["lag_s"], model["fall_s"]) == pytest.approx((lag, fall), rel=0.03)
    load = bursts(random)
    for given in (None, f"period={period}s,lag={lag}s,fall={fall}s"):
        result = analyze_case(Case(load, sensor, given), random)
        assert result["total"]["energy_j"] == pytest.approx(load.energy(0, 30), rel=0.01)
        assert result["regions"][0]["energy_j"] == pytest.approx(load.energy_of("kernel"), rel=0.015)


def test_an_even_lag_is_not_given_a_fall_for_the_loads_own_ramp(random):
    load = bursts(random)
    for _, start, _ in load.regions:
        load.watts[round(start / STEP) : round((start + 0.15) / STEP)] = 200
    result = analyze_case(Case(load, Sensor(0.02, lag=0.08), None), random)
    assert result["total"]["energy_j"] == pytest.approx(load.energy(0, 30), rel=0.003)


def test_early_marks_move_regions_and_leave_windows(random):
    load = bursts(random)
    start = round(load.regions[3][1] - 0.2, 3)
    window = ("--from", str(start), "--to", str(start + 0.4))
    result = analyze_case(Case(load, TENTH_MEAN, "turing", column=DRAW, marks_early=0.12), random, *window)
    assert result["total"]["energy_j"] == pytest.approx(load.energy(start, start + 0.4), rel=0.05)
    assert result["regions"][0]["energy_j"] == pytest.approx(load.energy_of("kernel"), rel=0.02)


def test_a_preset_with_the_wrong_period_is_not_believed_in_its_filter(random):
    load = steps(random)
    case = Case(load, Sensor(0.015, lag=0.83, noise_w=0.05), "h100", column=DRAW)
    assert holds(analyze_case(case, random, "--from", "2.5", "--to", "3.5")["total"], load.energy(2.5, 3.5))


def test_a_rhythm_with_holes_in_its_marks_does_not_shorten_a_long_lag(random):
    load = rhythm(random, 0.0995)
    load.regions = [mark for i, mark in enumerate(load.regions) if i % 9 != 4]
    result = analyze_case(Case(load, Sensor(0.015, lag=0.833, noise_w=0.05), "k20", column=DRAW), random)
    assert result["total"]["energy_j"] == pytest.approx(load.energy(0, 13), rel=0.02)
    assert holds(result["regions"][0], load.energy_of("kernel"))

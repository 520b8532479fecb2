"""Logs with long waits between their rows, holes in them, or a whole run in each."""

import random
from pathlib import Path

import pytest

from evidence.program import result_of
from harness import assert_refused, codes, counts, truewatt
from sample_logs import CODECARBON, EPOCH, SAMPLES, codecarbon_row


def write(header, rows):
    Path("log.csv").write_text(header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return "log.csv"


def joules(result):
    return pytest.approx(result["total"]["energy_j"], rel=0.01)


def test_a_thermostats_plug_holds_each_reading():
    choose = random.Random(1)
    waits = [choose.randint(*((1500, 2400), (200, 600))[i % 2]) for i in range(20)]
    rows = [(EPOCH + sum(waits[:i]), (2, 900)[i % 2]) for i in range(21)]
    result = result_of("analyze", write("time,power_w", rows))
    assert (2 * sum(waits[::2]) + 900 * sum(waits[1::2]), 1) == (joules(result), len(result["devices"]))


@pytest.mark.parametrize(("sessions", "apart_s"), [(2, 72000), (6, 1200)])
def test_the_time_between_sessions_is_left_out(sessions, apart_s):
    rows = [(EPOCH + k * apart_s + t, 100 + t % 2) for k in range(sessions) for t in range(201)]
    result = result_of("analyze", write("time,gpu_power_w", rows))
    assert (sessions * 200 * 100.5, False) == (joules(result), result["complete"])
    bridged = result_of("analyze", "log.csv", "--gaps", "bridge")
    assert 100.5 * (rows[-1][0] - EPOCH) == joules(bridged)


@pytest.mark.parametrize("idle_rows", [2, 4, 7])
def test_a_counter_that_has_stopped_is_not_carried_on(idle_rows):
    rows = [(5 * i, 1000 + 465 * min(i, 7)) for i in range(8 + idle_rows)]
    assert joules(result_of("analyze", write("time [s],energy [J]", rows))) == 7 * 465


@pytest.mark.parametrize("place", [0, 0.5, 1])
@pytest.mark.parametrize("length", [600, 3 << 20])
@pytest.mark.parametrize("name", ["total-and-parts", "json-lines"])
def test_a_hole_of_zero_bytes_costs_only_its_rows(name, length, place):
    text = SAMPLES[name][2].encode()
    at = int(place * len(text))
    Path("log").write_bytes(text[:at] + bytes(length) + text[at:])
    result = result_of("analyze", "log")
    assert (result["total"]["mean_w"], result["duration_s"]) == pytest.approx((150, 10), rel=0.02)
    assert "skipped_rows" in codes(result)


def test_codecarbons_rows_are_stamped_at_their_ends():
    Path("log").write_text(CODECARBON + codecarbon_row(60, "long", 60) + codecarbon_row(70, "short", 10))
    result = result_of("analyze", "log")
    assert (joules(result), "ambiguous_devices" in codes(result)) == (70 * 150, False)
    Path("log").write_text(CODECARBON + codecarbon_row(60, "long", 60) + codecarbon_row(40, "within", 10))
    assert "ambiguous_devices" in codes(result_of("analyze", "log"))


def test_runs_become_regions():
    Path("log").write_text(SAMPLES["runs-table"][2])
    assert counts(result_of("analyze", "log")) == {"small": 1, "large": 1, "tiny": 1, "medium": 1}


def test_runs_in_order_of_size_look_like_a_counter():
    log = write("n,time_s,energy_j", [(2**i, 1.5 * 2**i, 300 * 2**i) for i in range(6)])
    assert_refused(truewatt("analyze", log), 1, "--rows runs", "--rows moments")
    assert joules(result_of("analyze", log, "--rows", "runs")) == 300 * 63
    assert joules(result_of("analyze", log, "--rows", "moments")) == 300 * 31


def test_each_row_of_energies_counts():
    energies = [7800, 13400, 14700, 15800, 10000]
    log = write("timestamp,epoch_time_s,gpu_energy_j", [(EPOCH + 70 * i, 60, j) for i, j in enumerate(energies)])
    assert joules(result_of("analyze", log)) == sum(energies)
    log = write("timestamp,gpu_energy_j", [(EPOCH + 60 * i, j) for i, j in enumerate(energies)])
    assert joules(result_of("analyze", log, "--per-interval")) == sum(energies)


def test_saccts_rounded_energy_is_refused():
    Path("log").write_text("JobID|Elapsed|ConsumedEnergy\n81|1-00:06:09|96.41K\n82|00:00:02|300\n")
    assert_refused(truewatt("analyze", "log"), 1, "ConsumedEnergyRaw")


def test_a_run_that_cannot_be_read_is_missing_from_the_total():
    Path("log").write_text(SAMPLES["runs-table"][2].replace("2.0,", "n/a,"))
    result = result_of("analyze", "log")
    assert (joules(result), result["complete"]) == (1250, False)


@pytest.mark.parametrize("spelled", ["160,000,000.0;4.0", "160.000.000,0;4,0"])
def test_microjoules_with_marks_between_thousands(spelled):
    Path("log").write_text(f"timestamp;tag;package_0;duration\n{EPOCH};load;{spelled}\n")
    assert joules(result_of("analyze", "log")) == 160

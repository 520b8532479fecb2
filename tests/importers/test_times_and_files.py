"""Spellings of time, changes of the clock, and several files as one measurement."""

import random
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from evidence.program import result_of
from harness import assert_refused, by_id, codes, truewatt

BERLIN = ZoneInfo("Europe/Berlin")
SPELLINGS = [
    "%Y/%m/%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p",
    "%m-%d-%y %H:%M:%S", "%a %b %d %H:%M:%S %Z %Y", "%d %B %Y %H:%M:%S", "%d-%b-%Y %H:%M:%S", "%Y%m%d_%H%M%S",
    "%Y%m%d%H%M%S", "%H:%M:%S", "%b %d %H:%M:%S", 1, 1e3, 1e6, 1e9,
]  # fmt: skip
# Midnight on a date that reads both ways, a new year, and both changes of the clock.
STARTS = [(2024, 2, 1, 22, 59), (2024, 12, 31, 22, 59), (2024, 3, 31, 0, 59), (2024, 10, 27, 0, 59)]


def spell(start, second, spelling):
    moment = (start + timedelta(seconds=second)).astimezone(BERLIN)
    return moment.strftime(spelling) if isinstance(spelling, str) else f"{moment.timestamp() * spelling:.0f}"


def write(name, header, rows, separator=","):
    Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in [header.split(","), *rows]))
    return name


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("start", STARTS, ids=str)
def test_two_minutes_stay_two_minutes(start, spelling):
    start = datetime(*start, tzinfo=timezone.utc)
    separator = random.Random(f"{start}{spelling}").choice(",;\t")
    log = write("log.csv", "time,gpu0 power [W]", [(spell(start, t, spelling), 100) for t in range(121)], separator)
    regions = write("regions.csv", "name,start,end", [("a", spell(start, 50, spelling), spell(start, 80, spelling))])
    result = result_of("analyze", log, "--regions", regions)
    assert (result["duration_s"], result["total"]["energy_j"]) == pytest.approx((120, 12000), rel=1e-4)
    assert result["regions"][0]["duration_s"] == pytest.approx(30)


def test_an_hours_silence_on_an_ordinary_night_is_a_gap():
    start = datetime(2024, 6, 12, 0, 59, tzinfo=timezone.utc)
    rows = [(spell(start, t + 3600 * (t >= 60), SPELLINGS[0]), 100) for t in range(121)]
    result = result_of("analyze", write("log.csv", "time,gpu0 power [W]", rows), "--gaps", "bridge")
    assert (result["duration_s"], "gap" in codes(result)) == (3720, True)


@pytest.mark.parametrize(
    ("times", "unit"), [(range(0, 1001, 100), "ms"), ([45000 + t / 864000 for t in range(11)], "days")]
)
def test_bare_numbers_of_unclear_unit_need_it_given(times, unit):
    log = write("log.csv", "time,gpu0 power [W]", [(t, 100) for t in times])
    assert_refused(truewatt("analyze", log), 1, f"--time-unit {unit}")
    assert result_of("analyze", log, "--time-unit", unit)["duration_s"] == pytest.approx(1, rel=1e-4)


def test_units_and_meanings_come_from_flags_or_values():
    log = write("log.csv", "time [s],power", [(t, 50 + 50 * (t % 2)) for t in range(4)])
    result = result_of("analyze", log, "--unit", "mW", "--per-interval")
    assert result["total"]["energy_j"] == pytest.approx(0.25, rel=0.01)
    assert result["inputs"][0]["columns"] == [{"name": "power", "unit": "mW", "holds": "interval mean"}]
    steps = result_of("analyze", write("log.csv", "time [s],cpu energy [J]", [(t, 10 + t % 2) for t in range(21)]))
    assert (steps["total"]["energy_j"], "assumed" in codes(steps)) == (pytest.approx(220, rel=0.01), True)


def test_the_quick_reader_agrees_with_the_general_one():
    choose = random.Random(1)
    start = datetime(2024, 2, 1, 22, 58, tzinfo=timezone.utc)
    cells = [
        choose.choice([f" {choose.uniform(50, 300):.2f} W"] * 30 + [" [N/A]", " 1e2", " oops"]) for _ in range(12003)
    ]
    rows = [
        (
            spell(start, t / 50, SPELLINGS[0])[:-3],
            f" GPU-{'a' * 20}{gpu}",
            cells[t // 3 * 3 + gpu],
            f" {t // 200 % 7}",
        )
        for t in range(12000)
        for gpu in range(3)
    ]
    header = "timestamp,uuid,power.draw [W],temperature.gpu"
    quick, general = (result_of("analyze", write("log.csv", header, rows, separator)) for separator in ",\t")
    assert quick["inputs"][0]["skipped_rows"] > 500
    assert quick["inputs"] == general["inputs"]
    for ours, theirs in zip(quick["channels"], general["channels"], strict=True):
        assert (ours["samples"], ours["failed_reads"]) == (theirs["samples"], theirs["failed_reads"])
        assert ours["raw_j"] == pytest.approx(theirs["raw_j"], rel=1e-9)
    assert quick["devices"][0]["status"]["temperature_c"]["mean"] == pytest.approx(3, abs=0.2)


def test_a_long_log_is_summed_as_closely_as_it_is_fitted():
    """Steps of 100 to 500 W under a one-second mean."""
    choose = random.Random(2)
    true_w = [level for _ in range(400) for level in [choose.uniform(100, 500)] * 30]
    shown = [sum(true_w[max(k - 10, 0) : k] or true_w[:1]) / min(max(k, 1), 10) for k in range(len(true_w) + 1)]
    log = write("log.csv", "time [s],gpu0 power [W]", [(i / 40 + 0.0125, f"{shown[i // 4]:.2f}") for i in range(48000)])
    model = ["analyze", log, "--sensor-model", "period=100ms,window=1s"]
    summed = result_of(*model)["total"]
    fitted = result_of(*model, "--regions", write("r.csv", "name,start,end", [("all", 1, 1199)]))["total"]
    assert summed["energy_j"] == pytest.approx(sum(true_w) / 10, rel=1e-4)
    assert summed["energy_j"] != pytest.approx(summed["raw_j"], rel=1e-5)
    assert (summed["low_j"], summed["high_j"]) == pytest.approx((fitted["low_j"], fitted["high_j"]), rel=5e-4)


START = datetime(2024, 6, 1, 12, tzinfo=timezone.utc)
BURSTS = [(5, 7), (11, 18), (21, 22), (30, 34)]


def watts(t):
    return 300 if any(start <= t < end for start, end in BURSTS) else 60


TICKS = range(401)


def gpu_log(name="gpu.csv", ticks=TICKS):
    return write(name, "time,gpu0 power [W]", [(spell(START, t / 10, SPELLINGS[0]), watts(t / 10)) for t in ticks])


def meter_log(late_s=0.0, column="wall power [W]"):
    rows = [(START.timestamp() + t / 5 + late_s, 100 + watts(t / 5)) for t in range(-50, 300)]
    return write("meter.csv", f"time,{column}", rows)


def test_a_meter_beside_a_gpu_log_in_another_zone():
    files = ["analyze", gpu_log(), meter_log()]
    assert_refused(truewatt(*files), 1, "+2 h", "--timezone")
    regions = write("regions.csv", "name,start,end", [("a", START.timestamp() + 11, START.timestamp() + 18)])
    result = result_of(*files, "--timezone", "gpu.csv=Europe/Berlin", "--regions", regions)
    assert (result["boundary"], result["duration_s"]) == ("node", pytest.approx(40))
    assert result["total"]["energy_j"] == pytest.approx(40 * 160 + 14 * 240, rel=0.01)
    assert result["regions"][0]["energy_j"] == pytest.approx(7 * 400, rel=0.02)
    shifted = result_of(*files, "--shift", "+2h", "--boundary", "gpu")
    assert shifted["total"]["energy_j"] == pytest.approx(40 * 60 + 14 * 240, rel=0.01)


def test_a_meter_of_unknown_reach_is_not_added():
    result = result_of("analyze", gpu_log(), meter_log(7200, "power [W]"))
    assert [device["in_total"] for device in result["devices"]] == [True, False]


def test_alignment_finds_the_shift_of_a_meter_and_of_regions():
    result = result_of("analyze", gpu_log(), meter_log(-123.4), "--align")
    assert result["inputs"][1]["shift_s"] == pytest.approx(7200 + 123.4, abs=0.15)
    regions = write("r.csv", "name,start,end", [("a", START.timestamp() + a, START.timestamp() + b) for a, b in BURSTS])
    aligned = result_of("analyze", "gpu.csv", "--regions", regions, "--align")
    assert aligned["regions"][0]["energy_j"] == pytest.approx(14 * 300, rel=0.02)
    flat = write("flat.csv", "time [s],wall power [W]", [(t, 100) for t in range(50)])
    assert_refused(truewatt("analyze", "gpu.csv", flat, "--align"), 1, "no shape in common")
    assert_refused(truewatt("analyze", "gpu.csv", flat), 1, "different starts")


def test_parts_of_one_log_join_and_two_hosts_add_up():
    whole = result_of("analyze", gpu_log())["total"]["raw_j"]
    parts = result_of("analyze", gpu_log("b.csv", range(200, 401)), gpu_log("a.csv", range(200)))
    assert (parts["total"]["raw_j"], len(parts["devices"])) == (pytest.approx(whole), 1)
    hosts = result_of("analyze", "gpu.csv", gpu_log("other.csv"))
    assert (hosts["total"]["raw_j"], set(by_id(hosts["devices"]))) == (pytest.approx(2 * whole), {"gpu0", "other:gpu0"})
    assert "ambiguous_devices" in codes(hosts)

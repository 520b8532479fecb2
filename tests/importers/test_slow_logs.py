"""Logs of hours and days: daylight saving, and meters whose load is switched off."""

from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from evidence.program import result_of
from harness import codes

NIGHTS = [
    ("Europe/Berlin", "2025-03-29 18:00"),
    ("Europe/Berlin", "2025-10-25 18:00"),
    ("America/New_York", "2025-03-08 18:00"),
    ("America/New_York", "2025-11-01 18:00"),
    ("Australia/Sydney", "2025-04-05 18:00"),
]


def write_local_log(zone, first, offsets_s, gpus=1):
    start = datetime.fromisoformat(first).replace(tzinfo=ZoneInfo(zone)).astimezone(timezone.utc)
    rows = [
        f"{(start + timedelta(seconds=s)).astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S},{gpu},{500 + i * 7 % 5}\n"
        for i, s in enumerate(offsets_s)
        for gpu in range(gpus)
    ]
    Path("log.csv").write_text("timestamp,index,power.draw [W]\n" + "".join(rows))
    return "log.csv"


@pytest.mark.parametrize(("zone", "first"), NIGHTS)
@pytest.mark.parametrize(("minutes", "gpus"), [(5, 1), (15, 2), (30, 1), (45, 1), (60, 1), (60, 3), (120, 1)])
def test_a_night_of_daylight_saving_has_its_true_length(zone, first, minutes, gpus):
    log = write_local_log(zone, first, range(0, 18 * 3600 + 1, 60 * minutes), gpus)
    guessed, told = result_of("analyze", log), result_of("analyze", log, "--timezone", zone)
    for result in guessed, told:
        assert result["duration_s"] == 18 * 3600
        assert result["total"]["energy_j"] == pytest.approx(gpus * 502 * 18 * 3600, rel=0.005)
    assert "clock_change" in codes(guessed) - codes(told)


@pytest.mark.parametrize("minutes", [5, 15, 60])
@pytest.mark.parametrize("first", ["2025-03-29 18:00", "2025-10-25 18:00"])
def test_a_log_in_utc_is_left_alone(first, minutes):
    result = result_of("analyze", write_local_log("UTC", first, range(0, 18 * 3600 + 1, 60 * minutes)))
    assert result["duration_s"] == 18 * 3600 and "clock_change" not in codes(result)


@pytest.mark.parametrize("first", ["2025-10-11 00:10", "2025-10-26 00:10", "2025-11-14 22:10"])
@pytest.mark.parametrize(("step_s", "rows_before"), [(1, 1), (1, 3), (1, 600), (60, 30)])
def test_a_pause_of_an_hour_in_a_quick_log_is_only_that(first, step_s, rows_before):
    offsets_s = [i * step_s + (3600 - step_s) * (i >= rows_before) for i in range(18000 // step_s)]
    assert result_of("analyze", write_local_log("UTC", first, offsets_s))["duration_s"] == offsets_s[-1]


@pytest.mark.parametrize(
    ("first", "offsets_s"),
    [
        ("2025-03-30 01:45", range(0, 9000, 900)),
        ("2025-10-26 01:00", range(0, 30000, 3600)),
        ("2025-03-29 20:00", [0, 900, 9000, 11000, 26000, 30000]),
        ("2025-10-25 22:00", [s for s in range(0, 30000, 1800) if s != 16200]),
    ],
)
def test_where_the_rows_cannot_tell_the_flag_is_named(first, offsets_s):
    result = result_of("analyze", write_local_log("Europe/Berlin", first, offsets_s))
    assert any(w["code"] == "clock_change" and "--timezone" in w["message"] for w in result["warnings"])


@pytest.mark.parametrize(
    ("meter", "step_s", "rows_off"), [("wall", 60, 180), ("plug", 1, 30), ("plug", 3600, 1), ("node", 60, 180)]
)
def test_what_is_switched_off_draws_nothing(meter, step_s, rows_off):
    on = [200 + i * 7 % 5 for i in range(max(rows_off, 12))]
    watts = on + [0] * rows_off + on
    Path("log.csv").write_text(
        f"time [s],{meter} power [W]\n" + "".join(f"{i * step_s},{w}\n" for i, w in enumerate(watts))
    )
    result = result_of("analyze", "log.csv")
    assert result["total"]["energy_j"] == pytest.approx((sum(watts) - 200) * step_s, rel=0.02)
    assert "impossible_readings" not in codes(result)


def test_a_few_zeros_from_a_node_are_failed_polls():
    watts = [0 if 50 <= i < 55 else 400 + i % 3 for i in range(100)]
    Path("log.csv").write_text("time [s],node power [W]\n" + "".join(f"{i},{w}\n" for i, w in enumerate(watts)))
    result = result_of("analyze", "log.csv")
    assert result["total"]["mean_w"] == pytest.approx(401, rel=0.005) and "impossible_readings" in codes(result)

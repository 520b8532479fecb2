"""Against an external meter, and against a card's own counter."""

import json
from pathlib import Path

import numpy as np
import pytest

from evidence.program import error_of, holds, result_of
from evidence.real import RECORDINGS, ROWS
from harness import codes

pytestmark = pytest.mark.usefixtures("real_data")


def log_and_regions(run):
    return [RECORDINGS / run / "nvidia-smi.csv", "--regions", RECORDINGS / run / "regions.csv"]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.run}-{row.column}")
def test_energy_agrees_with_the_meter(row):
    figures = row.figures(row.model)
    if (row.run, row.column) == ("rtx3090-square", "power.draw"):
        assert not figures[0]["resolved"] or holds(figures[0], row.meter_j[0])
        return
    limits = {
        ("rtx3090-square", "power.draw.instant"): (0.04, 0.015, 0.015),
        ("rtx3090-step", "power.draw"): (0.015, None, 0.02),
    }.get((row.run, row.column), (0.015, 0.015, 0.015))
    assert figures[0]["resolved"]
    for figure, truth, limit in zip(figures, row.meter_j, limits):
        assert abs(error_of(figure, truth)) <= limit if limit else holds(figure, truth)


def test_the_two_ends_of_a_rhythm_split_it_under_a_preset():
    row = next(row for row in ROWS if (row.run, row.column) == ("rtx3090-square", "power.draw.instant"))
    assert row.figures("rtx3090")[0]["energy_j"] == pytest.approx(row.in_own_calibration()[0], rel=0.02)


def test_the_interval_holds_the_meters_figure():
    assert sum(holds(figure, truth) for row in ROWS for figure, truth in zip(row.figures(row.model), row.meter_j)) >= 19


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.run}-{row.column}")
def test_a_preset_alone_gives_the_first_second(row):
    assert abs(error_of(row.figures(row.run.split("-")[0])[2], row.meter_j[2])) <= 0.08


def test_no_model_at_all_resolves_the_a100_kernels():
    result = result_of("analyze", *log_and_regions("a100-square"))
    assert result["regions"][0]["energy_j"] == pytest.approx(725.9, rel=0.02)
    assert "aliasing" in codes(result)


def test_a_beat_is_noticed_without_regions():
    row = ROWS[0]
    window = ["--from", "2023/07/14 10:12:51.5", "--to", "2023/07/14 10:12:52.5"]
    result = result_of("analyze", row.folder / "nvidia-smi.csv", "--sensor-model", row.model, *window)
    assert "aliasing" in codes(result)
    assert holds(result["total"], row.meter_j[2])  # any second of the square wave uses about the same


@pytest.mark.parametrize("as_regions", [False, True])
def test_mi250x_power_alone_matches_its_counter(as_regions):
    folder = RECORDINGS / "mi250x-hpl"
    counter = np.loadtxt(folder / "counter.csv", delimiter=",", skiprows=1)
    model = [folder / "power.csv", "--sensor-model", "period=1ms,lag=1592ms"]
    starts = range(1, 81, 1 if as_regions else 8)
    if as_regions:
        Path("regions.csv").write_text("name,start,end\n" + "".join(f"w{s},{s},{s + 1}\n" for s in starts))
        parts = [region["devices"] for region in result_of("analyze", *model, "--regions", "regions.csv")["regions"]]
    else:
        parts = [result_of("analyze", *model, "--from", str(s), "--to", str(s + 1))["devices"] for s in starts]
    errors = [
        abs(error_of(part, np.diff(np.interp([start, start + 1], counter[:, 0], counter[:, card + 1]))[0] * 1e-6))
        for start, cards in zip(starts, parts)
        for card, part in enumerate(cards)
    ]
    assert np.mean(errors) <= 0.01 and max(errors) <= 0.04


def test_counters_are_differenced():
    devices = result_of("analyze", RECORDINGS / "mi250x-hpl/counter.csv")["devices"]
    assert [d["energy_j"] for d in devices] == pytest.approx([36746.0, 36243.4, 36608.1, 36612.1], rel=1e-4)
    node = result_of("analyze", RECORDINGS / "mi250x-hpl/cray.csv")
    assert (node["boundary"], node["total"]["energy_j"]) == ("node", pytest.approx(180127, rel=1e-3))


def test_characterize_without_the_meter():
    for channel in result_of("characterize", *log_and_regions("a100-square"))["channels"]:
        assert channel["sensor_model"]["period_s"] == pytest.approx(0.1012, rel=0.01)
        assert channel["sensor_model"]["lag_s"] == pytest.approx(0.0126, rel=0.25)
    for channel in result_of("characterize", RECORDINGS / "v100-square/nvidia-smi.csv")["channels"]:
        assert channel["sensor_model"]["period_s"] == pytest.approx(0.0199, rel=0.02)


@pytest.mark.parametrize("run", ["a100-step", "k40m-step", "rtx3090-square"])
def test_characterize_claims_no_precision_where_the_edges_do_not_show(run):
    profile = result_of("characterize", *log_and_regions(run))
    assert "few_edges" in codes(profile) and not any(channel["precise"] for channel in profile["channels"])


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.run}-{row.column}")
def test_characterize_with_the_meter_finds_the_gain(row):
    inputs = [*log_and_regions(row.run), "--column", row.column]
    profile = result_of("characterize", *inputs, "--reference", row.folder / "meter.csv")
    gain = float(dict(term.split("=") for term in row.model.split(","))["gain"])
    assert profile["channels"][0]["sensor_model"]["gain"] == pytest.approx(gain, rel=0.01)
    Path("profile.json").write_text(json.dumps(profile))
    result = result_of("analyze", *inputs, "--sensor-model", "profile.json")
    assert result["total"]["tolerance"] < 0.02 and result["channels"][0]["sensor_model"]["source"] == "profile"

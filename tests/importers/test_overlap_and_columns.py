"""Which columns and rows of a table are added, and what is said of the others."""

import json
import math
import shlex
from pathlib import Path

import pytest

from evidence.program import result_of
from harness import assert_refused, by_id, codes, truewatt

SECONDS = range(121)


def wave(mean_w, period_s=30, phase=0.0):
    """Whole periods fit into the log, so its energy is 120 s times the mean."""
    return lambda t: mean_w * (1 + 0.3 * math.sin(2 * math.pi * t / period_s + phase))


def so_far(watts, start=0):
    return lambda t: start + sum((watts(k) + watts(k + 1)) / 2 for k in range(t))


def scaled(factor, *parts):
    return lambda t: factor * sum(part(t) for part in parts)


CPU, GPU, OTHER = wave(80), wave(200, 40, 1), wave(50, 24, 2)


def table(columns):
    lines = [",".join(["time", *columns])]
    lines += [",".join([str(t), *(f"{value(t):.3f}" for value in columns.values())]) for t in SECONDS]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    return "log.csv"


def long_table(header, devices, apart_s=0):
    rows = [
        f"{t + i * apart_s:.2f},{name},{watts(t):.3f}"
        for t in SECONDS
        for i, (name, watts) in enumerate(devices.items())
    ]
    Path("log.csv").write_text("\n".join([header, *rows]) + "\n")
    return "log.csv"


def mean_w(result):
    return pytest.approx(result["total"]["energy_j"] / 120, rel=0.012)


def advised(result, code, flag):
    """The first use of the flag that a warning spells out."""
    message = next(warning["message"] for warning in result["warnings"] if warning["code"] == code)
    return [flag, shlex.split(message.split(flag + " ")[1].split(" if ")[0])[0]]


@pytest.mark.parametrize(
    ("columns", "watts"),
    [
        ({"package (W)": CPU, "pp0 (W)": scaled(0.7, CPU), "dram (W)": OTHER}, 130),
        ({"GPU_0 (W)": GPU, "GPU_0 Memory (W)": scaled(0.2, GPU), "cpu (W)": CPU}, 280),
        ({"heater (W)": CPU, "used until now (J)": so_far(CPU)}, 80),
        ({"gpu0_w": GPU, "gpu1_w": OTHER, "gpu_avg_w": scaled(0.5, GPU, OTHER)}, 250),
        ({"gpu0_w": GPU, "gpu1_w": GPU}, 400),
        ({"die0 (J)": so_far(CPU, 9e5), "die1 (J)": so_far(CPU, 9e5)}, 80),
        ({"power (W)": scaled(1.2, CPU, GPU), "cpu_w": CPU, "accel0_w": GPU}, 336),
        ({"inlet (W)": scaled(1.03, CPU, GPU), "outlet 1 (W)": CPU, "outlet 2 (W)": GPU}, 288.4),
        ({"web-01 power (W)": CPU, "web-02 power (W)": GPU, "web power limit (W)": lambda t: 500}, 280),
        ({"cluster_gpu_power_kw": wave(200)}, 200e3),
    ],
    ids=lambda case: "+".join(case) if isinstance(case, dict) else "",
)
def test_each_joule_counts_once(columns, watts):
    result = result_of("analyze", table(columns))
    assert (watts, True) == (mean_w(result), result["complete"])


@pytest.mark.parametrize(
    ("columns", "sure_w", "all_w"),
    [
        ({"cpu (W)": CPU, "widget (W)": scaled(0.3, CPU)}, 80, 104),
        ({"server (W)": GPU, "switch (W)": OTHER}, 200, 250),
        ({"node1 (W)": GPU, "node2 cpu (W)": CPU}, 200, 280),
    ],
)
def test_a_device_whose_place_is_open_is_named_and_can_be_added(columns, sure_w, all_w):
    result = result_of("analyze", table(columns))
    assert (sure_w, False) == (mean_w(result), result["complete"])
    told = result_of("analyze", "log.csv", *advised(result, "ambiguous_devices", "--devices"))
    assert (all_w, True) == (mean_w(told), told["complete"])


def test_every_column_is_accounted_for():
    columns = {"gpu0 power [W]": GPU, "gpu0 max power [W]": scaled(1.2, GPU), "loss": CPU, "nic_consumption": OTHER}
    result = result_of("analyze", table(columns))
    uses = {column["name"]: column["use"] for column in result["inputs"][0]["other_columns"]}
    assert uses == {"time": "time", "gpu0 max power": "limit", "loss": "no_power", "nic_consumption": "unclear"}
    assert (mean_w(result), "unread_column" in codes(result)) == (200, True)
    assert all(name in truewatt("analyze", "log.csv").stdout for name in ("gpu0 max power", "loss", "nic_consumption"))
    named = ["--unit", "W", "--column", "gpu0 power", "--column", "nic_consumption"]
    assert mean_w(result_of("analyze", "log.csv", *named)) == 250


def test_a_column_that_is_left_out_gets_its_own_reason():
    rows = [f"2024/01/01 10:00:0{second}.000, [N/A], {100 + second} W, 2.0" for second in range(9)]
    header = "timestamp, power.draw.average [W], power.draw.instant [W], inforom.pwr"
    Path("log.csv").write_text("\n".join([header, *rows]) + "\n")
    uses = {c["name"]: c["use"] for c in result_of("analyze", "log.csv")["inputs"][0]["other_columns"]}
    assert (uses["power.draw.average"], uses["inforom.pwr"]) == ("empty", "no_power")


def test_a_word_such_as_cap_in_a_devices_name_does_not_hide_it():
    result = result_of("analyze", table({"web-01 power (W)": GPU, "cap-01 power (W)": CPU}))
    assert set(by_id(result["devices"])) == {"web01", "cap01"}


def test_json_is_read_as_a_table_is():
    records = [{"t": t, "cpu_w": CPU(t), "gpus": [{"power_w": GPU(t)}, {"power_w": OTHER(t)}]} for t in SECONDS]
    Path("log").write_text("\n".join(map(json.dumps, records)) + "\n")
    assert mean_w(result_of("analyze", "log")) == 330


@pytest.mark.parametrize(
    ("key", "labels", "apart_s"),
    [("socket", "0.0 1.0", 0), ("which", "0 1", 0), ("ip", "10.0.0.7 10.0.0.9", 0.5), ("meter", "70011 70012", 0.5)],
)
def test_rows_are_split_by_what_names_their_device(key, labels, apart_s):
    log = long_table(f"time,{key},power_w", dict(zip(labels.split(), (CPU, wave(80, 24, 2)))), apart_s)
    assert mean_w(result_of("analyze", log)) == 160


def test_labels_in_turn_may_be_devices_or_phases():
    devices = {"a": CPU, "b": wave(80, 24, 2)}
    assert_refused(truewatt("analyze", long_table("time,what,power_w", devices, 0.5)), 1, "--by what", "--gpu-count 1")
    assert mean_w(result_of("analyze", "log.csv", "--by", "what")) == 160
    assert mean_w(result_of("analyze", "log.csv", "--gpu-count", "1")) == 80
    assert mean_w(result_of("analyze", long_table("time,phase,power_w", devices, 0.5))) == 80


def test_rows_of_minima_and_maxima_are_no_devices():
    log = long_table("time,stat,power_w", {"min": scaled(0.8, CPU), "avg": CPU, "max": scaled(1.3, CPU)})
    assert mean_w(result_of("analyze", log)) == 80


def test_counters_in_turn_are_not_taken_for_energy_per_row():
    rows = [f"{t},{1000 * (1 + t % 3) + t}" for t in SECONDS]
    Path("log.csv").write_text("\n".join(["time,energy_j", *rows]) + "\n")
    assert_refused(truewatt("analyze", "log.csv"), 1, "3 counters", "--gpu-count 3")


def false_for_a_while(watts, false_w):
    return lambda t: false_w if t in (60, 61, 62) else watts(t)


@pytest.mark.parametrize(
    "columns",
    [
        {"node_w": false_for_a_while(GPU, 65535)},
        {"node_w": false_for_a_while(GPU, 9999)},
        {"node_w": false_for_a_while(GPU, 262144.5)},
        {"gpu_power_w": false_for_a_while(GPU, 1500), "gpu_power_cap_w": lambda t: 300},
    ],
    ids=["all ones", "all nines", "far above", "above its limit"],
)
def test_false_readings_are_left_out(columns):
    result = result_of("analyze", table(columns))
    assert (mean_w(result), "impossible_readings" in codes(result)) == (200, True)


def test_a_node_below_its_parts_gives_way_to_them():
    result = result_of("analyze", table({"node_w": scaled(0.05, CPU), "cpu_w": CPU, "gpu_w": GPU}))
    assert (mean_w(result), "channels_disagree" in codes(result)) == (280, True)
    assert mean_w(result_of("analyze", "log.csv", "--devices", "node")) == 4


@pytest.mark.parametrize("cells", [("468", "1.232"), ("468", "1,232"), ("468,5", "1.231,5")])
def test_marks_between_thousands(cells):
    Path("log.csv").write_text("Zeit;Leistung (W)\n" + "".join(f"{t};{cells[t // 10 % 2]}\n" for t in SECONDS))
    assert mean_w(result_of("analyze", "log.csv")) == 850


def test_a_refusal_shows_a_command_that_gives_the_right_total():
    done = truewatt("analyze", table({"GPU0": GPU, "GPU1": OTHER}))
    assert_refused(done, 1, "'GPU0', 'GPU1'", "--unit W")
    assert mean_w(result_of("analyze", "log.csv", "--unit", "W")) == 250

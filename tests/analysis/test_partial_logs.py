"""Logs that miss part of what happened: polled slowly, with a gap, or with a GPU whose rows stop."""

from pathlib import Path

import numpy as np
import pytest

from evidence.program import holds, result_of
from harness import truewatt

MODEL = ["--sensor-model", "turing"]


def write_training(seed, poll_ms, is_logged=lambda gpu, ms: True, gpus=1):
    """A minute at 50 W with 30 steps in it, polled in step with a 100 ms mean. Returns each millisecond's watts."""
    random = np.random.default_rng(seed)
    watts, rows, now = np.full(60_000, 50.0), ["name,start,end"], int(random.uniform(8000, 11000))
    for _ in range(30):
        for name, usual_ms, level in (("data", 200, 90), ("forward", 300, 300), ("backward", 600, 400)):
            end = now + int(usual_ms * random.uniform(0.8, 1.2))
            watts[now:end] = level
            rows.append(f"{name},{now / 1000},{end / 1000}")
            now = end
        now += 50
    Path("regions.csv").write_text("\n".join(rows) + "\n")
    shown = [watts[max(tick - 100, 0) : max(tick, 1)].mean() + random.normal(0, 0.3) for tick in range(0, 60_001, 100)]
    polls = [(ms, gpu) for ms in range(0, 60_001, poll_ms) for gpu in range(gpus) if is_logged(gpu, ms)]
    lines = [f"{ms / 1000},{gpu},{shown[ms // 100]:.2f}\n" for ms, gpu in polls]
    Path("log.csv").write_text("time [s],index,power [W]\n" + "".join(lines))
    return watts


def test_slow_polls_in_step_with_the_sensor_leave_the_time_outside_its_energy():
    held = 0
    for seed in range(20):
        watts = write_training(seed, 1000)
        result = result_of("analyze", "log.csv", "--regions", "regions.csv", *MODEL)
        held += holds(result["outside_regions"], watts[watts == 50].sum() / 1000)
    assert held >= 18


def test_an_occurrence_allows_for_a_gpu_that_was_no_longer_read():
    write_training(1, 50, lambda gpu, ms: gpu == 0 or ms < 25_000, gpus=2)
    words = ["analyze", "log.csv", "--regions", "regions.csv", "--each", "backward", *MODEL]
    first, *_, last = result_of(*words)["occurrences"]
    assert (first["resolved"], last["resolved"]) == (True, False)
    assert last["high_j"] == pytest.approx(2 * last["energy_j"], rel=0.02)
    assert " 0 W" not in truewatt(*words, "--gpu", "1").stdout


def test_the_methods_tell_of_a_gap():
    write_training(1, 50, lambda gpu, ms: not 20_000 < ms < 35_000)
    text = " ".join(truewatt("report", "log.csv", "--methods", *MODEL).stdout.split())
    assert "15.0 s in 1 gap(s) had no polls" in text and "cannot tell that figure" in text


def test_regions_on_different_gpus_do_not_nest():
    write_training(1, 50, gpus=2)
    Path("regions.csv").write_text("name,start,end,device\nlong,10,40,0\nbeside,20,22,1\nwithin,25,27,0\n")
    stacks = truewatt("export", "log.csv", "--regions", "regions.csv", "--format", "folded", *MODEL).stdout
    assert {line.split()[0] for line in stacks.splitlines()[1:]} == {"long", "beside", "long;within"}

"""Rare bursts count in full, whatever the sensor and the log's rate and length."""

from pathlib import Path

import numpy as np
import pytest

from evidence.program import holds, result_of
from evidence.simulation import Load, Sensor

SENSORS = {
    "short lag": Sensor(0.1012, lag=0.0126),
    "part-time window": Sensor(0.1, window=0.025),
    "full window": Sensor(0.1, window=0.1),
    "long lag": Sensor(0.015, lag=0.833),
}


def bursty_log(sensor, poll, seconds, burst_s, rest_s, usual_w=30, burst_w=300):
    random = np.random.default_rng(7)
    load = Load.idle(seconds, usual_w)
    time = rest_s
    while time < seconds - rest_s:
        time = load.put(None, time, burst_s * random.uniform(0.7, 1.3), burst_w * random.uniform(0.9, 1.1))
        time += rest_s * random.uniform(0.2, 1.8)
    return sensor.write_log(load, Path("log.csv"), random, poll), load.energy(0, seconds)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(
    ("poll", "seconds", "burst_s", "rest_s"),
    [(0.021, 60, 0.05, 1), (0.103, 200, 0.05, 1), (0.207, 300, 0.3, 8), (1.003, 900, 1.5, 9)],
)
def test_the_total_stays_with_the_plain_sum(sensor, poll, seconds, burst_s, rest_s):
    log, truth = bursty_log(SENSORS[sensor], poll, seconds, burst_s, rest_s)
    for model in [], ["--sensor-model", SENSORS[sensor].terms]:
        total = result_of("analyze", log, *model)["total"]
        assert total["energy_j"] == pytest.approx(total["raw_j"], rel=0.015)
        assert holds(total, truth)


def test_rare_dips_count_as_well():
    log, truth = bursty_log(SENSORS["short lag"], 1.003, 900, 1.5, 9, usual_w=300, burst_w=30)
    assert result_of("analyze", log)["total"]["energy_j"] == pytest.approx(truth, rel=0.015)


def test_bursts_count_within_a_region():
    log, _ = bursty_log(SENSORS["short lag"], 1.003, 900, 1.5, 9)
    Path("regions.csv").write_text("name,start,end\nserving,2,897\n")
    region = result_of("analyze", log, "--regions", "regions.csv")["regions"][0]
    assert region["energy_j"] == pytest.approx(region["raw_j"], rel=0.015)

"""Real traffic through the simulated servers. benchmarks/serving.py runs more of it, on other seeds."""

from statistics import mean

import pytest

from evidence.billing import CASES, HARD_CASES, run_case


@pytest.mark.parametrize("name", CASES)
def test_requests_and_tenants_are_close_and_their_intervals_hold(name, real_data, tmp_path):
    for sensor, score in run_case(CASES[name], 7, 180, tmp_path).items():
        assert score.ours.request < 0.05 and score.ours.tenant < 0.06, sensor
        assert score.ours.request < min(score.by_token.request, score.by_time.request) / 2, sensor
        assert score.requests_held >= 0.9 and score.tenants_held >= 0.9 and score.half_width < 0.2, sensor


@pytest.mark.parametrize("name", HARD_CASES)
def test_intervals_hold_where_the_times_tell_less(name, real_data, tmp_path):
    """The requests of one run share their prices' errors, so it takes several runs to show how often that is."""
    scores = [score for seed in range(7, 15) for score in run_case(HARD_CASES[name], seed, 180, tmp_path).values()]
    assert mean(score.requests_held for score in scores) >= 0.9

"""The tuner on simulated time. benchmarks/tuning.py runs the same on other seeds."""

from statistics import mean

import pytest

from evidence.tuning import LIMIT, best_fixed, holds_truth, modelled, part, real_curves, tuned, uneven_jobs

COMPUTE, MEMORY, LIGHT = modelled(400, 1), modelled(330, 0.75), modelled(95, 1)


def within_limit(receipts, limit=LIMIT):
    return max(receipt["slowdown"] for receipt in receipts) <= limit + 0.005


def saved(receipts):
    return mean(receipt["saved"] for receipt in receipts)


@pytest.mark.parametrize("noise", [0.02, 0.08])
def test_real_curves(real_data, noise):
    curves = real_curves()
    receipts = tuned(({"parts": [part(curve)]} for curve in curves), noise)
    assert len(curves) == 166 and saved(receipts) >= 0.85 * mean(map(best_fixed, curves))
    assert sum(not within_limit([receipt]) for receipt in receipts) <= 2
    assert mean(map(holds_truth, receipts)) >= 0.92


@pytest.mark.parametrize(("steps", "limit"), [(100, 0.05), (300, 0.05), (1000, 0.01), (1000, 0.2), (1000, 0)])
def test_the_limit_holds_whenever_the_run_ends(steps, limit):
    assert within_limit(tuned([{"parts": [part(COMPUTE, steps=steps)], "limit": limit}] * 30), limit)


@pytest.mark.parametrize(("memory", "name"), [(MEMORY, 0), (MEMORY, 1), (modelled(330, 0.75, 0.03), 0)])
def test_phases_that_take_turns_beat_the_best_fixed_cap(memory, name):
    receipts = tuned([{"parts": [part(COMPUTE, steps=250), part(memory, steps=250, name=name)] * 4}] * 30)
    assert saved(receipts) > best_fixed(COMPUTE, memory) and mean(within_limit([one]) for one in receipts) >= 0.9
    assert mean(map(holds_truth, receipts)) >= 0.9


@pytest.mark.parametrize("drift", [0, -0.1, 0.1])
def test_a_job_with_nothing_to_gain_is_never_told_that_it_gained(drift):
    receipts = tuned([{"parts": [part(LIGHT)], "drift": drift}] * 100, 0.05)
    assert max(receipt["told"][0] for receipt in receipts) <= 0
    assert mean(receipt["settings"][0] == "as found" for receipt in receipts) >= 0.9


def test_warm_up_and_unmarked_work_are_not_taken_for_savings():
    turn = [part(COMPUTE, steps=400), part(modelled(400, 1.3), steps=100, name=-1)]
    receipts = tuned([{"parts": [part(modelled(200, 1, 0.2), steps=10), *turn * 5]}] * 30)
    assert within_limit(receipts) and saved(receipts) > 0.03 and mean(map(holds_truth, receipts)) >= 0.9


@pytest.mark.parametrize("name", uneven_jobs(1))
@pytest.mark.parametrize("seconds", [120, 900])
def test_uneven_steps_neither_break_the_limit_nor_fool_the_receipt(name, seconds):
    receipts = tuned([uneven_jobs(seconds)[name]] * 20, 0.02)
    assert sum(not within_limit([one]) for one in receipts) <= 1 and (seconds == 120 or saved(receipts) > 0.05)
    assert mean(map(holds_truth, receipts)) >= 0.9
    assert mean(holds_truth(one, "told_slowdown", "slowdown") for one in receipts) >= 0.85


def test_without_steps_nothing_changes():
    (receipt,) = tuned([{"parts": [part(MEMORY, name=-1)]}])
    assert receipt["told"] == [0, 0, 0] and receipt["saved"] == pytest.approx(0, abs=1e-9)


def test_gpus_with_slack_are_slowed_further():
    slack = modelled(400, 1, 0.016)
    receipts = tuned([{"parts": [part(COMPUTE, slack, slack, steps=10_000)], "idle_w": 60}] * 5)
    assert within_limit(receipts)
    for receipt in receipts:
        first, *others = (int(cap[:-2]) for cap in receipt["settings"][0].split(", "))
        assert max(others) <= first - 50


def test_the_same_observations_give_the_same_choices():
    assert tuned([{"parts": [part(COMPUTE)]}]) == tuned([{"parts": [part(COMPUTE)]}])

"""Simulated ranks that go in step, and wait for rank 5."""

import re

import pytest

from evidence.program import holds, result_of
from harness import assert_refused, by_id, truewatt
from jobs import change, simulate_job


def ranks_of(result):
    return [rank for node in result["nodes"] for rank in node["ranks"]]


def stragglers(result):
    return [rank["rank"] for rank in ranks_of(result) if rank["straggler"]]


@pytest.mark.parametrize(("nodes", "ranks_per_node"), [(3, 2), (1, 8)])
def test_the_straggler_is_named_and_the_energy_of_waiting_is_true(nodes, ranks_per_node):
    truth = simulate_job("job", nodes, 10, ranks_per_node=ranks_per_node)
    result = result_of("analyze", "job")
    ranks, waiting = ranks_of(result), result["waiting"]
    assert stragglers(result) == [5]
    assert holds(waiting, truth[2]) and waiting["energy_j"] == pytest.approx(truth[2], rel=0.02)
    assert sum(rank["waiting"]["energy_j"] for rank in ranks) == pytest.approx(waiting["energy_j"])
    waits = [by_id(rank["regions"])["MPI_Allreduce"]["duration_s"] for rank in ranks]
    assert [rank["waiting_s"] for rank in ranks] == pytest.approx(waits)
    assert [rank["working_s"] for rank in ranks] == pytest.approx([10 - seconds for seconds in waits])
    assert waiting["wasted_share"] == pytest.approx((sum(waits) / len(waits) - waits[5]) / 10)
    if ranks_per_node == 8:  # two to a GPU, whose region also covers the time in which one of them still works
        assert by_id(result["regions"])["MPI_Allreduce"]["energy_j"] > 1.2 * truth[2]
        assert all(rank["own_gpus"] is None for rank in ranks)
    else:
        assert sum(rank["own_gpus"]["energy_j"] for rank in ranks) == pytest.approx(result["total"]["energy_j"])


def test_a_long_table_keeps_the_straggler():
    simulate_job("job", 3, 3, ranks_per_node=8)
    text = truewatt("analyze", "job").stdout
    assert re.search(r"Stragglers +rank 5 on n0\n", text) and re.search(r"\n +5 +n0 .* straggler\n", text)
    assert "and 8 ranks in between" in text


def test_waiting_is_scaled_and_cut_as_the_total_is():
    simulate_job("job", 1, 6, ranks_per_node=4)
    plain, scaled, part = (result_of("analyze", "job", *words) for words in ([], ["--node-factor", "2"], ["--to", "3"]))
    assert scaled["waiting"]["energy_j"] == pytest.approx(2 * plain["waiting"]["energy_j"])
    assert sum(rank["waiting"]["energy_j"] for rank in ranks_of(scaled)) == pytest.approx(scaled["waiting"]["energy_j"])
    assert [rank["working_s"] + rank["waiting_s"] for rank in ranks_of(part)] == pytest.approx([3] * 4)
    assert part["waiting"]["energy_j"] < 0.7 * plain["waiting"]["energy_j"]


def test_any_region_can_be_named_as_waiting():
    truth = simulate_job("job", 2, 3)
    unmarked = result_of("analyze", "job")
    assert unmarked["waiting"] is None and ranks_of(unmarked)[0]["waiting_s"] is None
    named = result_of("analyze", "job", "--waiting", "exchange")
    assert holds(named["waiting"], truth[2])
    assert (named["total"], named["regions"]) == (unmarked["total"], unmarked["regions"])
    assert_refused(truewatt("analyze", "job", "--waiting", "exchang"), 2, "no region named 'exchang'")
    assert_refused(truewatt("analyze", "job/n0.rank0.twr", "--waiting", "exchange"), 2, "ranks of a job")


def test_without_marks_a_straggler_is_a_rank_that_runs_longer():
    simulate_job("job", 4, 2)
    for rank in (0, 1, 3):
        change(f"job/n{rank}.rank{rank}.twr", "UPDATE facts SET value = value - 1000000000 WHERE key = 'end_ns'")
    assert stragglers(result_of("analyze", "job")) == [2]
    for rank in (0, 1, 3):
        change(f"job/n{rank}.rank{rank}.twr", "UPDATE facts SET value = 1 WHERE key = 'exit_status'")
    assert stragglers(result_of("analyze", "job")) == []


def test_a_rank_that_was_cut_off_is_no_straggler():
    simulate_job("job", 1, 4, ranks_per_node=8)
    change("job/n0.rank5.twr", "DELETE FROM facts WHERE key IN ('end_ns', 'exit_status')")
    result = result_of("analyze", "job")
    assert stragglers(result) == [] and ranks_of(result)[5]["working_s"] is None

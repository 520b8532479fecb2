"""Simulated jobs of many nodes, whose sensors all differ from their preset in one way."""

import shutil
from pathlib import Path

import pytest

from evidence.program import holds, result_of
from harness import assert_refused, by_id, codes, truewatt
from jobs import change, simulate_job


def test_a_shared_error_does_not_average_out():
    truth = simulate_job("job", 16, 60)
    result = result_of("analyze", "job")
    for figure, joules in zip([result["total"], *result["regions"]], truth):
        assert holds(figure, joules)
    one = result_of("analyze", "job/n0.rank0.twr")["regions"][1]
    widths = [(figure["high_j"] - figure["low_j"]) / figure["energy_j"] for figure in (one, result["regions"][1])]
    assert widths[1] > 0.6 * widths[0]
    assert [node["name"] for node in result["nodes"] if node["outlier"]] == ["n3"]
    assert result["imbalance"]["energy"] == pytest.approx(16 * result["nodes"][3]["energy_j"] / truth[0] - 1, abs=0.01)
    assert "n3 (+" in truewatt("analyze", "job").stdout


def test_missing_damaged_and_cut_off_nodes_are_named():
    simulate_job("job", 6, 5)
    whole = by_id(result_of("analyze", "job")["nodes"])
    Path("job/n1.rank1.twr").unlink()
    Path("job/n2.rank2.twr").write_bytes(b"\0" * 100)
    change("job/n4.rank4.twr", "DELETE FROM facts WHERE key IN ('end_ns', 'exit_status')")
    result = result_of("analyze", "job")
    assert (result["complete"], result["missing_nodes"], result["missing_ranks"]) == (False, ["n1", "n2"], [1, 2])
    assert [node["name"] for node in result["nodes"] if node["cut_off"]] == ["n4"]
    assert result["nodes"][0]["energy_j"] == whole["n0"]["energy_j"]
    text = truewatt("analyze", "job").stdout
    assert all(part in text for part in ("[INCOMPLETE]", "n1, n2; ranks 1-2", "cut off", "n2.rank2.twr"))


def test_one_job_cannot_stand_in_for_the_missing_rank_of_another():
    simulate_job("job", 2, 2)
    change("job/n1.rank1.twr", "UPDATE facts SET value = 'other' WHERE key = 'job'")
    result = result_of("analyze", "job")
    assert (result["complete"], result["missing_ranks"], "not_alike" in codes(result)) == (False, [0, 1], True)


@pytest.mark.parametrize("has_id", [True, False])
def test_another_nodes_clock_changes_no_energy(has_id):
    simulate_job("job", 2, 5)
    for file in [] if has_id else Path("job").iterdir():
        change(file, "DELETE FROM facts WHERE key = 'job'")
    before = result_of("analyze", "job")
    change("job/n1.rank1.twr", "UPDATE facts SET value = value + 3600000000 WHERE key = 'wall_start_us'")
    change("job/n1.rank1.twr", "DELETE FROM facts WHERE key = 'clock_error_s'")
    after = result_of("analyze", "job")
    assert (after["total"], after["regions"]) == (before["total"], before["regions"])
    assert (before["nodes"][1]["clock"]["error_s"], after["nodes"][1]["start_s"]) == (0.002, 3600)
    assert codes(after) - codes(before) == {"clock_error"} and after["complete"] == has_id


def test_an_earlier_jobs_node_does_not_stand_in_for_a_missing_one():
    simulate_job("job", 2, 5)
    for file in Path("job").iterdir():
        change(file, "DELETE FROM facts WHERE key = 'job'")
    later = shutil.copy("job/n0.rank0.twr", "job/n7.rank0.twr")
    change(later, "UPDATE facts SET value = 'n7' WHERE key = 'node'")
    change(later, "UPDATE facts SET value = value + 3600000000 WHERE key = 'wall_start_us'")
    result = result_of("analyze", "job")
    assert ([node["name"] for node in result["nodes"]], result["complete"]) == (["n7"], False)


def test_an_id_that_is_used_again_does_not_bring_an_earlier_job_in():
    simulate_job("job", 2, 5)
    before = result_of("analyze", "job")["total"]
    stale = shutil.copy("job/n1.rank1.twr", "job/old.rank1.twr")
    change(stale, "UPDATE facts SET value = 'old' WHERE key = 'node'")
    change(stale, "UPDATE facts SET value = value - 3600000000 WHERE key = 'wall_start_us'")
    after = result_of("analyze", "job")
    assert after["total"] == before and any("old.rank1.twr" in w["message"] for w in after["warnings"])


def test_drift_comes_from_the_offsets_at_both_ends():
    simulate_job("job", 2, 5)
    facts = {"init_at_s": 101, "init_offset_s": 0.051, "init_error_s": 1e-5, "final_at_s": 105, "final_offset_s": 0.055}
    for key, value in facts.items():
        change("job/n1.rank1.twr", "INSERT INTO facts VALUES ('host', ?, ?)", f"clock_{key}", value)
    clock = result_of("analyze", "job")["nodes"][1]["clock"]
    assert (clock["offset_s"], clock["drift"]) == pytest.approx((0.05, 0.001))


def test_a_gpu_seen_under_two_host_names_counts_once():
    simulate_job("job", 2, 5)
    change("job/n1.rank1.twr", "UPDATE facts SET value = 'GPU-0-2' WHERE value = 'GPU-1-0'")
    devices = result_of("analyze", "job")["devices"]
    assert [device["id"] for device in devices if not device["in_total"]] == ["n1:gpu0"]


def test_nodes_are_ranked_over_jobs_of_different_lengths():
    for seed, (nodes, seconds) in enumerate([(5, 4), (4, 2), (4, 3)]):
        simulate_job(f"jobs/{seed}", nodes, seconds, seed)
    change("jobs/0/n4.rank4.twr", "UPDATE facts SET value = ? WHERE key = 'node'", "n4 State=DOWN")
    nodes = result_of("nodes", "jobs")["nodes"]
    assert (nodes[-1]["name"], nodes[-1]["compared_jobs"]) == ("n3", 3)
    assert nodes[-1]["low"] < 1.2 < nodes[-1]["high"] < 1.4
    lines = truewatt("nodes", "jobs", "--weights").stdout.splitlines()
    assert lines[-1] == f"NodeName=n3 Weight={nodes[-1]['weight']}"
    assert not any("DOWN" in line for line in lines)


def test_throttling_raises_a_nodes_weight(standin):
    standin.set("events=32")
    standin.run("sleep", "1.2")
    (node,) = result_of("nodes", standin.recording)["nodes"]
    assert (node["relative_energy"], node["throttled_share"], node["weight"]) == (None, 1, 200)


def test_a_folder_with_no_recordings_is_refused():
    Path("empty").mkdir()
    for command in ("analyze", "nodes", "report"):
        assert_refused(truewatt(command, "empty"), 1, "no recordings")

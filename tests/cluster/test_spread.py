"""The analysis of simulated jobs in two steps, with a launcher's variables set by hand."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import assert_refused, codes, truewatt
from jobs import change, finish, open_mpi, simulate_job


def start_spread(rank, ranks, *words):
    environment = {**os.environ, **{name: str(value) for name, value in open_mpi(rank, ranks).items()}}
    return subprocess.Popen([PROGRAM, "analyze", "--spread", *words], env=environment, stderr=subprocess.PIPE)


def spread(*words, ranks=1, dead=None):
    finish([start_spread(rank, ranks, *words) for rank in range(ranks) if rank != dead])


def merge(*words, fitting=None):
    """`fitting` names the nodes that the merge has to fit itself."""
    done = truewatt("analyze", "--merge", *words, "--json", "-")
    assert done.returncode == 0, done.stderr
    assert done.stderr.endswith(f"no current summary: {fitting}\n") if fitting else done.stderr == "", done.stderr
    return json.loads(done.stdout)


def thorough(*words):
    return result_of("analyze", "--thorough", *words)


@pytest.mark.parametrize("ranks", [2, 5])
def test_any_number_of_ranks_gives_the_result_of_one_machine(ranks):
    simulate_job("job", 3, 1, ranks_per_node=2)
    options = ["--each", "compute", "--node-factor", "1.5", "--from", "0.2"]
    spread("job", *options, ranks=ranks)
    assert merge("job", *options) == thorough("job", *options)
    texts = [truewatt("analyze", "job", way, "--explain", *options).stdout for way in ("--merge", "--thorough")]
    assert texts[0] == texts[1] != ""


def test_recordings_on_each_nodes_own_disk():
    simulate_job("job", 3, 1, ranks_per_node=2)
    for file in Path("job").iterdir():
        Path(node := file.name.split(".")[0]).mkdir(exist_ok=True)
        shutil.copy(file, node)
    # Two ranks a host, and a fourth host that took no part in the job.
    finish([start_spread(rank, 8, f"n{rank // 2}", "--summaries", "parts") for rank in range(8)])
    assert merge("parts") == thorough("job")
    assert_refused(truewatt("analyze", "parts"), 1, "--merge")


def test_a_rank_that_dies_leaves_its_nodes_to_the_merge_or_to_the_next_try():
    simulate_job("job", 4, 1)
    spread("job", "--summaries", "parts", ranks=2, dead=1)
    assert merge("job", "parts", fitting="n2, n3") == thorough("job")
    lacking = merge("parts")
    assert (lacking["complete"], lacking["missing_nodes"], lacking["missing_ranks"]) == (False, ["n2", "n3"], [2, 3])
    done = Path("parts/n0.tws").stat().st_ino
    spread("job", "--summaries", "parts")
    assert merge("parts")["complete"] and Path("parts/n0.tws").stat().st_ino == done


def test_a_missing_summary_shows_when_the_recordings_know_no_other_node():
    simulate_job("job", 2, 1)
    for file in Path("job").iterdir():
        change(file, "DELETE FROM facts WHERE key IN ('rank', 'ranks', 'node_list')")
    spread("job", "--summaries", "parts")
    assert merge("parts")["complete"]
    Path("parts/n1.tws").unlink()
    result = merge("parts")
    assert not result["complete"] and "missing_nodes" in codes(result)


def test_a_summary_of_another_recording_is_not_used_but_that_of_a_copy_is():
    simulate_job("job", 3, 1)
    spread("job")
    os.utime("job/n0.rank0.twr", (1, 1))
    change("job/n1.rank1.twr", "UPDATE facts SET value = value - 500000000 WHERE key = 'end_ns'")
    assert merge("job", fitting="n1") == thorough("job")
    spread("job")
    assert merge("job") == thorough("job")


def test_the_summaries_of_an_earlier_job_do_not_stand_in():
    simulate_job("first", 3, 1, seed=1)
    simulate_job("second", 3, 1, seed=2)
    spread("first", "--summaries", "parts")
    spread("second", "--summaries", "parts", ranks=3, dead=2)
    result = merge("parts")
    assert (result["complete"], result["missing_nodes"], len(result["nodes"])) == (False, ["n2"], 2)


def test_summaries_made_with_other_options_are_never_added():
    simulate_job("job", 2, 1)
    spread("job", "--summaries", "parts", "--gpu", "0")
    assert_refused(truewatt("analyze", "parts", "job", "--merge"), 1, "was made with --gpu 0")
    spread("job", "--summaries", "parts", ranks=2, dead=1)
    assert merge("parts", "job", fitting="n1") == thorough("job")
    result = merge("parts")
    assert (result["complete"], result["missing_nodes"]) == (False, ["n1"])


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: data[:-9], "is damaged"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "is damaged"),
        (lambda data: b"", "is damaged, or is no summary"),
        (lambda data: data.replace(b"\n", b"-old\n", 1), "was made by truewatt"),
    ],
)
def test_a_spoilt_summary_is_named(spoil, said):
    simulate_job("job", 2, 1)
    spread("job", "--summaries", "parts")
    Path("parts/n1.tws").write_bytes(spoil(Path("parts/n1.tws").read_bytes()))
    result = merge("parts")
    assert not result["complete"] and any(f"n1.tws {said}" in w["message"] for w in result["warnings"])


def test_damaged_and_cut_off_recordings_end_no_rank_and_are_reported_as_on_one_machine():
    simulate_job("job", 3, 1)
    Path("job/n0.rank0.twr").write_bytes(b"\0" * 100)
    change("job/n1.rank1.twr", "DELETE FROM facts WHERE key IN ('end_ns', 'exit_status')")
    spread("job", "--summaries", "parts", ranks=3)
    result = thorough("job")
    assert merge("parts") == merge("job", "parts") == result and not result["complete"]


def test_a_gpu_that_two_nodes_each_took_for_their_own_never_counts_twice():
    simulate_job("job", 2, 1)
    change("job/n1.rank1.twr", "UPDATE facts SET value = 'GPU-0-2' WHERE value = 'GPU-1-0'")
    spread("job", "--summaries", "parts")
    assert merge("job", "parts", fitting="n1") == thorough("job")
    result = merge("parts")
    assert (result["complete"], result["missing_nodes"]) == (False, ["n1"])


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["job", "--merge"], 1, "has no summaries"),
        (["job/n0.rank0.twr", "--merge"], 1, "is no folder"),
        (["nowhere", "--spread"], 1, "no folder with recordings"),
        (["job", "--spread", "--summaries", "job/n0.rank0.twr"], 1, "cannot write"),
        (["job", "--spread", "--json", "-"], 2, "--merge"),
        (["job", "--spread", "--merge"], 2, "--spread"),
        (["job", "--summaries", "parts"], 2, "--spread"),
        (["job", "--spread", "--regions", "r.csv"], 2, "--regions"),
    ],
)
def test_wrong_use_is_refused(words, status, said):
    simulate_job("job", 1, 1)
    assert_refused(truewatt("analyze", *words), status, said)

"""Every input counts, or the result says that it did not."""

import json
import resource
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import IDLE_W, assert_refused, codes, plain_build, truewatt
from jobs import finish, open_mpi, start_rank


@pytest.mark.parametrize("verb", ["analyze", "report", "export"])
def test_runs_one_after_the_other_are_refused(standin, verb):
    for name in "ab":
        truewatt("run", "-o", f"{name}.twr", "--", "sleep", "0.2")
    assert_refused(truewatt(verb, "a.twr", "b.twr"), 1, "a.twr and b.twr are separate runs")
    assert_refused(truewatt(verb, "a.twr", "./a.twr"), 2, "count twice")


def test_runs_at_once_cover_both_commands(standin, monkeypatch):
    runs = []
    for name, script in ("a", "until [ -e b ]; do sleep 0.05; done"), ("b", "touch b; sleep 3"):
        monkeypatch.setenv("STANDIN", f"serial={len(runs) + 1}")
        runs.append(subprocess.Popen([PROGRAM, "run", "-o", f"{name}.twr", "--", "sh", "-c", script]))
    assert [run.wait() for run in runs] == [0, 0]
    result = result_of("analyze", "a.twr", "b.twr")
    assert result["total"]["energy_j"] > 3 * IDLE_W and not result["complete"]  # a's GPU was not read throughout


def test_two_jobs_one_after_the_other_are_refused(standin):
    for folder in "first", "second":
        finish([start_rank({**open_mpi(0, 1), "PMIX_NAMESPACE": folder}, "true")])
        Path("job").rename(folder)
    assert_refused(truewatt("analyze", "first", "second"), 1, "first is not of the same job")


def test_a_folder_of_separate_runs_is_not_called_complete(standin):
    Path("runs").mkdir()
    truewatt("run", "-o", "runs/a.twr", "--", "true")
    truewatt("run", "--", "sleep", "1")  # what follows within a second counts as one job
    truewatt("run", "-o", "runs/b.twr", "--", "sleep", "1.5")
    result = result_of("analyze", "runs")
    assert result["duration_s"] > 1.5 and not result["complete"]


@pytest.mark.parametrize("verb", [["run"], ["run", "-o", "job/", "--power", "400W"], ["bench"]], ids=" ".join)
@pytest.mark.parametrize("waits", [False, True])
def test_work_that_is_left_in_the_background_is_named(standin, verb, waits):
    quick = ["--trials", "1", "--trial-time", "1ms", "--iterations", "1", "--warm-up", "0", "--idle", "0"]
    script = "sleep 0.1 & wait" if waits else "(setsid tail -f --pid=$PPID /dev/null >/dev/null 2>&1 &)"
    done = truewatt(*verb, *(quick if verb == ["bench"] else []), "--json", "-", "--", "sh", "-c", script)
    left = [w["message"] for w in json.loads(done.stdout)["warnings"] if w["code"] == "left_running"]
    assert done.returncode == 0 and [("tail (pid" in message) for message in left] == ([] if waits else [True])


def test_orphans_that_end_leave_no_zombies(standin):
    script = '(true &); (true &); until [ $(grep -ls "^PPid:.$PPID$" /proc/*/status | wc -l) = 2 ]; do sleep 0.05; done'
    assert "left_running" not in codes(standin.run("sh", "-c", script))


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        ("exit 3", "failed with status 3"),
        ("kill -KILL $PPID", "incomplete"),
        ("sleep 1 &", "left processes"),
        ("trap 'exit 0' TERM; sh -c \"kill $PPID\"; while :; do sleep 0.1; done", "signal 15"),
    ],
)
def test_the_gate_passes_no_run_that_failed_or_was_cut_off(standin, ending, why):
    truewatt("run", "-o", "whole.twr", "--", "sleep", "1.5")
    truewatt("run", "-o", "part.twr", "--", "sh", "-c", f"sleep 1; {ending}")
    truewatt("analyze", "part.twr", "--json", "part.json")
    for pair in ("whole.twr", "part.twr"), ("whole.twr", "part.json"), ("part.json", "whole.twr"):
        done = truewatt("compare", *pair, "--fail-above", "1000%")
        assert done.returncode == 1 and why in done.stderr
    ungated = truewatt("compare", "whole.twr", "part.twr")
    assert ungated.returncode == 0 and why in " ".join(ungated.stdout.split())


@plain_build
@pytest.mark.parametrize("mebibytes", [60, 100])
def test_running_out_of_memory_names_the_file_and_a_remedy(mebibytes):
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + "".join(f"{i},{100 + i % 7}\n" for i in range(200_000)))
    Path("many.csv").write_text("name,start,end\n" + "".join(f"r{i},{i / 8},{i / 8 + 0.1}\n" for i in range(1_000_000)))

    def little_memory():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20, mebibytes << 20))

    done = truewatt("analyze", "log.csv", "--regions", "many.csv", preexec_fn=little_memory)
    assert_refused(done, 1, "not enough memory", "log.csv", "many.csv", "ulimit -v")

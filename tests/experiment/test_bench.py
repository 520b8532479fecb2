import json
import signal
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM
from harness import IDLE_W, WORK, assert_refused, codes, plain_build, query, truewatt

SHORT = ("--trials", 2, "--trial-time", "0.3s", "--iterations", 1, "--warm-up", 0, "--idle", "0.4s")


def bench(*arguments):
    done = truewatt("bench", "--json", "-", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def failed_checks(result):
    assert len(result["audit"]) == 8
    return {check["check"] for check in result["audit"] if not check["passed"]}


@plain_build
def test_a_rhythm_near_the_period_of_a_part_time_sensor(standin):
    standin.set("card=a100,counter=0")
    # Seven cycles to a run, so that the rhythm does not depend on how promptly a busy test machine starts a process.
    result = bench("-o", "bench.twr", "--iterations", 8, "--", WORK, 0, *[350, 0.05, IDLE_W, 0.05] * 7)
    assert failed_checks(result) == {"length"}
    assert {trial["phase_shifts"] for trial in result["trials"]} == {8}

    zero = int(query("bench.twr", "SELECT value FROM facts WHERE key = 'start_ns'")[0][0]) * 1e-9
    work = query("bench.twr", "SELECT start_s, end_s FROM events WHERE kind = 'work'")
    iterations = sum(trial["iterations"] for trial in result["trials"])
    gross = sum(standin.energy_between(zero + start, zero + end) for start, end in work) / iterations
    for kind, truth in (("gross", gross), ("marginal", 7 * 0.05 * (350 - IDLE_W))):
        figure = result["per_iteration"][kind]
        print(kind, figure["energy_j"] / truth - 1, figure["high_j"] / figure["energy_j"] - 1)
        assert figure["energy_j"] == pytest.approx(truth, rel=0.02)
    assert json.loads(truewatt("analyze", "bench.twr", "--json", "-").stdout) == result


def test_a_shortened_protocol_fails_its_checks_and_throttling_is_flagged(standin):
    standin.set("events=32")
    result = bench(*SHORT, "--markdown", "audit.md", "--", WORK, 0, 400, 0.4)
    assert failed_checks(result) == {"warm", "length", "trials"}
    assert all(trial["too_hot"] for trial in result["trials"])
    assert result["per_iteration"]["marginal"]["energy_j"] == pytest.approx(0.4 * (400 - IDLE_W), rel=0.05)
    assert result["per_token"] is None
    assert "| length | **failed** |" in Path("audit.md").read_text()


def test_a_region_as_the_iteration_leaves_start_up_outside(standin):
    mark = f"{PROGRAM} mark"
    step = f"{mark} begin step; {WORK} 0 300 0.4; {mark} end step"
    # The unmarked burst looks like the steps, were they earlier or longer. Neither may be made of them.
    result = bench(*SHORT, "--region", "step", "--", "sh", "-c", f"{WORK} 0 600 0.3; sleep 0.1; {step}; {step}")
    assert [trial["iterations"] for trial in result["trials"]] == [2, 2]
    expected = 0.4 * 300 + (result["duration_s"] - 0.4) * IDLE_W
    assert result["per_iteration"]["gross"]["energy_j"] == pytest.approx(expected, rel=0.08)
    assert_refused(truewatt("bench", *SHORT, "--region", "stpe", "--", "sh", "-c", step), 1, "'stpe'", "'step'")


def test_several_commands_are_interleaved_and_compared(standin):
    result = bench("--trials", 3, *SHORT[2:], "--", WORK, 0, 400, 0.4, ":::", WORK, 0, 200, 0.4)
    first, second = ([trial["start_s"] for trial in one["trials"]] for one in result["benchmarks"])
    assert first[0] < second[-1]
    assert second[0] < first[-1]
    assert result["comparisons"][0]["verdict"] == "less"
    assert result["comparisons"][0]["ratio"] == pytest.approx(0.5, abs=0.05)


def test_a_failing_command_stops_it_and_cleanup_still_runs(standin):
    lines = ("--setup", "echo up >> log", "--cleanup", "echo down >> log")
    done = truewatt("bench", *SHORT, *lines, "--", "sh", "-c", "seq 100000; echo no such model >&2; exit 7")
    assert_refused(done, 1, "status 7", "| 100000", "| no such model")
    assert Path("log").read_text() == "up\ndown\n"
    assert_refused(truewatt("bench", *SHORT, "--setup", "exit 3", "--", "true"), 1, "--setup", "status 3")
    assert_refused(truewatt("bench", *SHORT, "--", "no-such-program"), 1, "cannot run")
    assert_refused(truewatt("bench", "--", "true", ":::"), 2, "no command")


def test_ctrl_c_keeps_the_finished_trials(standin):
    command = [PROGRAM, "bench", "--json", "-", *SHORT[2:], "--trials", 50, "--", WORK, 0, 300, 0.4]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as running:
        next(line for line in running.stderr if "trial 3 of" in line)
        running.send_signal(signal.SIGINT)
        result = json.loads(running.stdout.read())
    assert running.returncode == 1
    assert 2 <= len(result["trials"]) < 50
    assert not result["complete"]
    assert result["per_iteration"]["gross"]["energy_j"] == pytest.approx(120, rel=0.08)


def test_it_goes_on_for_precision_and_says_when_that_is_out_of_reach(standin):
    result = bench("--trials", 1, *SHORT[2:], "--precision", "0.001%", "--", WORK, 0, 300, 0.4)
    assert len(result["trials"]) >= 2
    assert "imprecise" in codes(result)

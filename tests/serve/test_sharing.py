"""Jobs of known power on one stand-in GPU or CPU package, as run and serve share it out."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from exporter import metrics, serving
from harness import IDLE_W, WORK, add_zone, codes, output_of, query, wait_until
from tenants import Job, book

# They take turns on the GPU, as its driver makes them.
STAGGERED = {"train": Job(620, 0.4, 0.3, 8.3), "serve": Job(200, 0.3, 2.3, 10.3), "eval": Job(400, 0.3, 4.3, 12.3)}
TOGETHER = {name: job._replace(start=0.3, end=5.3) for name, job in STAGGERED.items()}
PARTS = ("own", "others", "unattributed", "idle")


@pytest.fixture
def strangers():
    with ExitStack() as stack:
        yield [stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE)).pid for _ in range(3)]


def holds(share, true_j):
    return share["low_j"] <= true_j <= share["high_j"]


def run_beside(standin, jobs, strangers):
    """The command is the job "train"."""
    code = f"""if True:
        import os, sys, time
        sys.path[:0] = {sys.path!r}
        from tenants import Job, book
        time.sleep(book(zip([os.getpid(), *{strangers}], {list(jobs.values())!r})) + 0.3)
    """
    result = standin.run(sys.executable, "-c", code)
    shares = {"train": result["used_by"]["own"]}
    shares |= {
        name: next(p for p in result["processes"] if p["pid"] == pid) for name, pid in zip(list(jobs)[1:], strangers)
    }
    assert sum(result["used_by"][part]["estimated_j"] for part in PARTS) == pytest.approx(result["total"]["energy_j"])
    assert result["used_by"]["idle"]["estimated_j"] == pytest.approx(IDLE_W * result["duration_s"], rel=0.05)
    return result, shares


def test_a_changing_mix_tells_three_jobs_apart(standin, strangers):
    result, shares = run_beside(standin, STAGGERED, strangers)
    for name, job in STAGGERED.items():
        print(name, shares[name]["estimated_j"] / job.work_j)
        # At one price for all, "serve" would get twice its energy.
        assert shares[name]["estimated_j"] == pytest.approx(job.work_j, rel=0.3 if name == "serve" else 0.1)
        assert holds(shares[name], job.work_j)
    assert "shared_device" in codes(result)
    text = output_of(PROGRAM, "analyze", standin.recording)
    assert "Own share" in text and f"process {strangers[0]} on gpu0" in text
    assert "cat" not in str(query(standin.recording, "SELECT details FROM events"))


def test_jobs_that_always_run_together_get_intervals_that_reach_the_truth(standin, strangers):
    _, shares = run_beside(standin, TOGETHER, strangers)
    assert all(holds(shares[name], job.work_j) for name, job in TOGETHER.items())
    assert not shares["serve"]["resolved"]


def test_a_process_that_cannot_be_seen_is_unattributed_and_may_be_ours(standin, strangers):
    shares = run_beside(standin, TOGETHER, [strangers[0], 4_200_002])[0]["used_by"]
    assert holds(shares["unattributed"], TOGETHER["eval"].work_j)
    assert holds(shares["own"], TOGETHER["train"].work_j + TOGETHER["eval"].work_j)


def test_work_that_a_daemon_starts_for_the_command_may_be_its_own(standin):
    job = Job(600, 1, 0.2, 2)
    command = [PROGRAM, "run", "--json", "-", "--", "sh", "-c", "echo started >&2; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stderr.readline() == b"started\n"
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as container:
            time.sleep(book([(container.pid, job)]) + 0.3)
            parts = json.loads(run.communicate()[0])["used_by"]
    assert parts["unattributed"]["estimated_j"] == pytest.approx(job.work_j, rel=0.1)
    assert holds(parts["own"], 0.9 * job.work_j) and parts["others"]["estimated_j"] == 0


def test_a_window_that_cuts_a_count_and_a_scaled_total(standin, strangers):
    jobs = {"train": Job(600, 1, 0.2, 2.5), "next": Job(600, 1, 2.5, 4)}
    run_beside(standin, jobs, strangers)
    start = int(query(standin.recording, "SELECT value FROM facts WHERE key = 'start_ns'")[0][0]) * 1e-9
    turn = float(Path(f"{standin.power}.tenants").read_text().split()[2]) - start
    before = result_of(
        "analyze", standin.recording, "--from", str(turn - 1), "--to", str(turn - 0.1), "--node-factor", "2"
    )
    assert holds(before["used_by"]["own"], 2 * 0.9 * (600 - IDLE_W)) if "used_by" in before else not before["processes"]
    whole = result_of("analyze", standin.recording, "--node-factor", "2")
    assert whole["processes"][0]["estimated_j"] == pytest.approx(whole["used_by"]["others"]["estimated_j"])


def test_a_neighbour_that_only_holds_the_gpu_has_no_share(standin, strangers):
    code = f"""if True:
        import os, sys, time
        sys.path[:0] = {sys.path!r}
        from tenants import Job, book
        time.sleep(book([(os.getpid(), Job(500, 1, 0, 2)), ({strangers[0]}, Job(500, 0, 0, 3))]) - 1)
    """
    assert "used_by" not in standin.run(sys.executable, "-c", code)


def test_a_device_of_ones_own_has_no_shares(standin):
    assert "used_by" not in standin.run(WORK, 0, 300, 1.2)
    assert query(standin.recording, "SELECT count(*) FROM events") == [(0,)]


def test_a_gpu_that_was_never_at_rest_has_no_idle_part(standin, strangers):
    book([(strangers[0], Job(400, 1, -5, 60))])
    shares = standin.run("sleep", 1.5)["used_by"]
    assert (shares["idle_known"], shares["own"]["estimated_j"]) == (False, 0)
    assert shares["idle"]["estimated_j"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("other_cores", "is_told"), [(0.05, False), (3, True)])
def test_a_package_is_shared_by_cpu_time(machine, other_cores, is_told):
    """The command hardly computes. As it starts, that many other cores get busy, at 40 W each."""
    began = []

    def core_seconds(now):
        if not began and Path("started").exists():
            began.append(now)
        return other_cores * (now - began[0]) if began else 0

    ticks = os.sysconf("SC_CLK_TCK")
    machine.moving(machine.files("proc") / "stat", lambda t: f"cpu  {int(ticks * core_seconds(t))} 0 0 0 0 0 0 0 0 0")
    package = add_zone(machine.root, "intel-rapl:0", "package-0")
    machine.moving(package, lambda t: int(1e6 * (20 * t + 40 * core_seconds(t))))
    result = result_of("run", "--", "sh", "-c", "touch started; sleep 3")
    assert ("used_by" in result, "shared_device" in codes(result)) == (is_told, is_told)
    if is_told:
        parts = result["used_by"]
        assert parts["others"]["estimated_j"] + parts["unattributed"]["estimated_j"] > 4 * parts["own"]["estimated_j"]


@pytest.mark.parametrize("jobs", [STAGGERED, TOGETHER], ids=["staggered", "together"])
def test_serve_follows_the_same_rule(standin, machine, jobs):
    standin.set("")
    for number, name in enumerate(jobs, 11):
        machine.files(f"proc/{number}", comm=name, cgroup=f"0::/{name}")
    with serving() as daemon:
        wait_until(lambda: metrics(daemon).get('truewatt_energy_joules_total{device="gpu0"}', 0) > IDLE_W)
        time.sleep(book(enumerate(jobs.values(), 11)) + 2.5)
        found = metrics(daemon)

    def of(metric, name):
        return found[f'truewatt_{metric}_joules_total{{device="gpu0",kind="cgroup",group="/{name}"}}']

    for name, job in jobs.items():
        print(
            name, [of(metric, name) / job.work_j for metric in ("group_least", "estimated_group_energy", "group_most")]
        )
        assert of("group_least", name) <= job.work_j <= of("group_most", name)
    work_j = sum(joules for key, joules in found.items() if "estimated_group" in key)
    assert work_j == pytest.approx(sum(job.work_j for job in jobs.values()), rel=0.1)
    assert work_j + found['truewatt_idle_energy_joules_total{device="gpu0"}'] == pytest.approx(
        found['truewatt_energy_joules_total{device="gpu0"}'],
        abs=len(jobs) + 1,  # groups are published in whole joules
    )

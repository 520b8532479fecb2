"""Ranks of one node, with the variables that each launcher gives them."""

import os
import shutil
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import WORK, assert_refused, by_id, codes, query, truewatt, wait_until
from jobs import finish, first_start_to_last_exit, open_mpi, start_rank

STALE_SLURM = {"SLURM_PROCID": 0, "SLURM_LOCALID": 0, "SLURM_STEP_NUM_TASKS": 1}
LAUNCHERS = {
    "openmpi": lambda r: {**STALE_SLURM, **open_mpi(r, 2)},
    "mpich": lambda r: {**STALE_SLURM, "PMI_RANK": r, "PMI_SIZE": 2, "MPI_LOCALRANKID": r, "MPI_LOCALNRANKS": 2},
    "pals": lambda r: {"PALS_RANKID": r, "PALS_LOCAL_RANKID": r, "PALS_LOCAL_SIZE": 2},
    "srun": lambda r: {
        "SLURM_PROCID": r,
        "SLURM_STEP_NUM_TASKS": 2,
        "SLURM_STEP_TASKS_PER_NODE": "1(x3),2",
        "SLURM_NODEID": 3,
    },
    "torchrun": lambda r: {**open_mpi(0, 1), "RANK": r, "LOCAL_RANK": r, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2},
}


def marked(name, *command):
    words = " ".join(map(str, command))
    return ["sh", "-c", f"{PROGRAM} mark begin {name}; {words}; {PROGRAM} mark end {name}"]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_shared_gpu_is_sampled_once_until_the_last_rank_ends(standin, launcher):
    commands = [["true"], [WORK, 0, 500, 1.5]]
    finish([start_rank(LAUNCHERS[launcher](rank), *command) for rank, command in enumerate(commands)])
    result = result_of("analyze", "job")
    assert result["total"]["energy_j"] == pytest.approx(standin.energy_between(*first_start_to_last_exit()), rel=0.02)
    assert (result["complete"], result["host"]["launcher"]) == (True, launcher)
    assert [rank["rank"] for rank in result["nodes"][0]["ranks"]] == [0, 1]
    assert sorted(bool(query(file, "SELECT * FROM channels")) for file in Path("job").iterdir()) == [False, True]
    assert result_of("analyze", *Path("job").iterdir())["total"] == result["total"]


def test_ranks_that_each_see_one_gpu_as_gpu0(standin):
    ranks = []
    for rank, watts in enumerate([300, 600]):
        own = {"STANDIN": f"serial={rank}", "STANDIN_POWER": f"power{rank}"}
        ranks.append(start_rank({**open_mpi(rank, 2), **own}, *marked(f"part{rank}", WORK, 0, watts, 1.5)))
    finish(ranks)
    result = result_of("analyze", "job")
    assert [device["id"].split(":")[1] for device in result["devices"] if device["in_total"]] == ["gpu0", "gpu1"]
    for rank, watts in enumerate([300, 600]):
        (part,) = by_id(result["regions"])[f"part{rank}"]["devices"]
        assert [part["device"]] == result["nodes"][0]["ranks"][rank]["gpus"]
        idle_s = by_id(result["regions"])[f"part{rank}"]["duration_s"] - 1.5
        assert part["energy_j"] == pytest.approx(1.5 * watts + 72 * idle_s, rel=0.06)


@pytest.mark.parametrize(("gpus", "counted"), [(2, ["gpu0", "gpu1", "cpu0"]), (3, ["gpu0", "gpu1"])])
def test_the_cpu_counts_if_the_ranks_together_hold_every_gpu(standin, machine, gpus, counted):
    standin.set(f"gpus={gpus}")
    machine.zone("intel-rapl:0", "package-0", 80)
    finish([start_rank({**open_mpi(rank, 2), "CUDA_VISIBLE_DEVICES": rank}, "sleep", 0.5) for rank in range(2)])
    result = result_of("analyze", "job")
    assert [device["id"].split(":")[1] for device in result["devices"] if device["in_total"]] == counted
    assert result["complete"]


def test_a_failed_rank_does_not_wait_for_the_others(standin):
    standin.set("gpus=2")
    commands = [["false"], ["sleep", 50]]
    failed, other = (start_rank({**open_mpi(r, 2), "CUDA_VISIBLE_DEVICES": r}, *c) for r, c in enumerate(commands))
    assert (failed.wait(20), other.poll()) == (1, None)
    other.terminate()
    other.communicate(), failed.communicate()
    assert [rank["exit_status"] for rank in result_of("analyze", "job")["nodes"][0]["ranks"]] == [1, 143]


@pytest.mark.parametrize("status", [0, 1])
def test_a_rank_ends_with_its_command_and_its_sensors_are_still_sampled(standin, status):
    script = f"touch first; until [ -e second ]; do sleep 0.05; done; exit {status}"
    first = start_rank({"PMI_RANK": 0}, "sh", "-c", script, options=["--power", "400W"])
    wait_until(Path("first").exists)
    late = f"touch second; until [ -e go ]; do sleep 0.05; done; {marked('late', WORK, 0, 300, 1)[2]}"
    second = start_rank({"PMI_RANK": 1}, "sh", "-c", late)
    first.communicate(timeout=30)  # its output closes too
    assert (first.returncode, second.poll(), standin.settings()[0]) == (status, None, 400)
    Path("go").touch()
    finish([second])
    result = result_of("analyze", "job")
    assert result["complete"] and result["regions"][0]["energy_j"] == pytest.approx(300, rel=0.05)
    assert result["total"]["energy_j"] == pytest.approx(standin.energy_between(*first_start_to_last_exit()), rel=0.02)
    assert sorted(file.suffix for file in Path("job").iterdir()) == [".twr"] * 2 and standin.settings()[0] == 650


def test_what_runs_after_its_sampler_was_killed_is_unresolved(standin):
    script = "touch first; until [ -e second ]; do sleep 0.05; done; sleep 1; kill -KILL $PPID"
    first = start_rank({"PMI_RANK": 0}, "sh", "-c", script)
    wait_until(Path("first").exists)
    late = f"touch second; until [ -e go ]; do sleep 0.05; done; {marked('late', 'sleep', 1)[2]}"
    second = start_rank({"PMI_RANK": 1}, *marked("whole", late))
    first.communicate()
    Path("go").touch()
    finish([second])
    result = result_of("analyze", "job")
    late, whole = result["regions"]
    assert (result["complete"], result["total"]["marginal"], whole["resolved"]) == (False, None, False)
    assert late["energy_j"] is None


def test_torchruns_id_names_the_job(standin):
    for run_id, job in ("none", []), ("train-7", [("train-7",)]):
        variables = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "TORCHELASTIC_RUN_ID": run_id}
        finish([start_rank(variables, "true", options=["--force"])])
        assert query(next(Path("job").iterdir()), "SELECT value FROM facts WHERE key = 'job'") == job


def test_the_attempts_of_a_restarted_job_add_up(standin):
    for attempt in range(2):
        variables = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "TORCHELASTIC_RESTART_COUNT": attempt}
        finish([start_rank(variables, WORK, 0, 500, 1.5)])
    total = result_of("analyze", "job")["total"]
    assert total["energy_j"] == pytest.approx(standin.energy_between(*first_start_to_last_exit()), rel=0.03)


def test_a_killed_run_has_a_plain_sum_to_its_end(standin):
    rank = start_rank({}, "sh", "-c", "sleep 1.7; kill -KILL $PPID")
    rank.communicate()
    total = result_of("analyze", "job")["total"]
    assert total["raw_j"] == pytest.approx(total["energy_j"], rel=0.1)


def test_each_rank_caps_the_gpus_that_it_samples(standin):
    standin.set("gpus=2")
    copy = ["cp", f"{standin.power}.settings", "seen"]
    finish([start_rank(open_mpi(r, 2), *c, options=["--power", "300W"]) for r, c in enumerate([copy, ["true"]])])
    assert [standin.settings(gpu)[0] for gpu in (0, 1)] == [650, 650]
    shutil.copy("seen", f"{standin.power}.settings")
    assert [standin.settings(gpu)[0] for gpu in (0, 1)] == [300, 300]


def test_a_rank_without_a_sensor_runs_only_if_its_node_has_one(standin):
    finish([start_rank({**open_mpi(r, 2), "STANDIN": driver}, "sleep", 0.3) for r, driver in enumerate(["init=9", ""])])
    assert result_of("analyze", "job")["complete"]
    assert_refused(truewatt("analyze", next(Path("job").glob("*rank0*"))), 1, "whole folder")
    standin.set("init=9")
    assert_refused(truewatt("run", "-o", "other/", "--", "echo", "ran"), 125, "no power sensor")


def test_a_folder_is_replaced_only_with_force_and_then_holds_one_job(standin):
    finish([start_rank(open_mpi(rank, 2), "true") for rank in range(2)])
    again = {**os.environ, **{name: str(value) for name, value in open_mpi(0, 1).items()}}
    assert_refused(truewatt("run", "-o", "job/", "--", "echo", "ran", env=again), 125, "--force")
    assert truewatt("run", "-o", "job/", "--force", "--", "sleep", "0.3", env=again).returncode == 0
    result = result_of("analyze", "job")
    assert (len(result["nodes"][0]["ranks"]), result["complete"], "missing_nodes" in codes(result)) == (1, True, True)


def test_ranks_without_a_folder_are_warned(standin, monkeypatch):
    for name, value in open_mpi(1, 2).items():
        monkeypatch.setenv(name, str(value))
    assert "shared_device" in codes(standin.run("true"))
    assert_refused(truewatt("run", "-o", "job/", "--json", "-", "--", "true"), 125, "analyze job/")

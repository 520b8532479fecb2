"""Real Open MPI and real Slurm, in namespaces of their own."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM, ROOT, result_of
from harness import WORK, by_id, counts, output_of, plain_build, truewatt, wait_until
from jobs import first_start_to_last_exit, simulate_job

has_namespaces = subprocess.run(["unshare", "--net", "--pid", "--mount-proc", "--fork", "true"]).returncode == 0
pytestmark = [plain_build, pytest.mark.skipif(not has_namespaces, reason="needs the right to make namespaces")]


@pytest.fixture
def mpi_job(standin, monkeypatch):
    monkeypatch.setenv("WALL_CLOCK", str(BUILD / "lib/libstandin-wall-clock.so"))
    measured = [PROGRAM, "run", "--mpi-calls", "-o", "job/", "--", BUILD / "bin/standin-mpi-job"]
    return [Path(__file__).with_name("two-hosts"), "8", *measured]


def merged(folder):
    done = truewatt("analyze", folder, "--merge", "--json", "-")
    assert (done.returncode, done.stderr) == (0, ""), "the ranks left nodes to the merge"
    return json.loads(done.stdout)


def true_joules(standin, node):
    standin.power = Path(f"power-{node}")
    return sum(standin.energy_between(*first_start_to_last_exit(f"{node}.*.twr"), gpu) for gpu in range(4))


def test_open_mpi_on_two_hosts(standin, mpi_job):
    assert output_of(*mpi_job, 3, timeout=150).count("16 ranks") == 2
    result = result_of("analyze", "job")
    first, second = result["nodes"]
    truth = true_joules(standin, "node1") + true_joules(standin, "node2")
    print(result["total"]["energy_j"] / truth, second["clock"])
    assert result["total"]["energy_j"] == pytest.approx(truth, rel=0.02)
    assert (result["complete"], sum(device["in_total"] for device in result["devices"])) == (True, 8)
    assert counts(result) == {"MPI_Barrier": 16, "solve": 16, "MPI_Allreduce": 16}
    assert by_id(result["regions"])["solve"]["energy_j"] == pytest.approx(2 * 3 * 1500, rel=0.03)
    assert [rank["gpus"] for rank in second["ranks"]] == [[f"node2:gpu{rank % 4}"] for rank in range(8)]
    assert second["clock"]["offset_s"] - first["clock"]["offset_s"] == pytest.approx(0.05, abs=0.001)
    assert result["waiting"]["ranks"] == 16
    output_of(mpi_job[0], 1, PROGRAM, "analyze", "job", "--spread", timeout=150)
    assert merged("job") == result


def test_the_spread_analysis_of_64_nodes_equals_that_on_one_machine():
    simulate_job("job", 64, 1)
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 64]
    output_of(*mpirun, PROGRAM, "analyze", "job", "--spread", "--summaries", "parts", timeout=150)
    assert merged("parts") == result_of("analyze", "job", "--thorough")


def test_killing_one_nodes_ranks_keeps_the_data(standin, mpi_job):
    def has_seconds_of_work():
        done = subprocess.run([PROGRAM, "analyze", "job", "--json", "-"], capture_output=True)
        return done.returncode == 0 and [n["energy_j"] > 4000 for n in json.loads(done.stdout)["nodes"]] == [True] * 2

    with subprocess.Popen([*mpi_job, "60"], stderr=subprocess.DEVNULL):
        wait_until(has_seconds_of_work)
        for file in Path().glob("node2.*.pid"):
            os.killpg(int(file.read_text()), signal.SIGKILL)
    result = result_of("analyze", "job")
    first, second = result["nodes"]
    assert (result["complete"], second["cut_off"]) == (False, True)
    assert first["energy_j"] > 4000
    assert second["energy_j"] > 4000


def test_a_rank_that_leaves_with_0_ends_the_job_as_it_does_without_truewatt(standin, mpi_job):
    assert subprocess.run([*mpi_job, "-1"], capture_output=True, timeout=100).returncode != 0


def under_slurm(script, *settings):
    exported = [
        f"export {name}={os.environ[name]}" for name in os.environ if name.startswith(("LD_", "STANDIN", "TRUEWATT_S"))
    ]
    Path("truewatt.conf").write_text("\n".join([f"program={PROGRAM}", f"jobs={Path.cwd()}/jobs", *exported, *settings]))
    return output_of(ROOT / "scripts/with-slurm", ".", "timeout", 100, "bash", "-ec", script, timeout=150)


def test_a_slurm_job_gets_its_summary_and_srun_counts_each_device_once(standin):
    work = f"[ $SLURM_PROCID != 1 ] || {WORK} 0 572 2"
    under_slurm(
        f"srun -n 3 {PROGRAM} run -o job/ -- sh -c '{work}'; until [ -e jobs/1/summary.txt ]; do sleep 0.1; done; "
        f"srun -n 2 {PROGRAM} analyze job --spread"
    )
    step = result_of("analyze", "job")
    assert merged("job") == step
    assert (len(step["nodes"][0]["ranks"]), step["complete"]) == (3, True)
    assert step["total"]["energy_j"] == pytest.approx(standin.energy_between(*first_start_to_last_exit()), rel=0.02)
    summary = json.loads(Path("jobs/1/summary.json").read_text())
    assert summary["total"]["energy_j"] == pytest.approx(1000 + 72 * summary["duration_s"], rel=0.02)
    print(Path("jobs/1/summary.txt").read_text())
    assert Path("jobs/1/summary.txt").read_text().startswith("slurm-job 1, ")


def test_no_fault_of_the_hooks_drains_the_node(standin):
    faults = ["program=/not/there", "jobs=/proc/nowhere", "(( syntax", "sleep 1000"]
    jobs = "; ".join(f"echo '{fault}' >truewatt.conf; srun echo ran" for fault in faults)
    said = under_slurm(jobs + '; while [ -n "$(squeue -h)" ]; do sleep 0.1; done; sinfo -h -o %T')
    assert said.split() == ["ran"] * 4 + ["idle"]

"""A measurement that was taken is not lost, whatever happens to its file."""

import json
import os
import re
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import IDLE_W, codes, counts, query, truewatt, wait_until

HELD = f"{PROGRAM} mark begin all; touch began; until [ -e go ]; do sleep 0.02; done; {PROGRAM} mark end all"


class HeldRun:
    """A run on the stand-in GPU that lasts until it is let go."""

    def __init__(self, *options, script=HELD, **how):
        words = [PROGRAM, "run", "--json", "-", *options, "--", "sh", "-c", script]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(words, start_new_session=True, **pipes, **how)
        wait_until(Path("began").exists)
        Path("began").unlink()

    def finish(self):
        Path("go").touch()
        printed, self.said = self.process.communicate(timeout=60)
        self.status, self.said = self.process.returncode, " ".join(self.said.split())
        return json.loads(printed)

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def wait_for_rows(recording, table="tail", least=2):
    wait_until(lambda: query(recording, f"SELECT count(*) FROM {table}")[0][0] >= least)


def assert_whole(result):
    assert result["complete"] and counts(result) == {"all": 1}
    assert result["total"]["mean_w"] == pytest.approx(IDLE_W, rel=0.03)


def scratch_files(kind=""):
    return sorted(Path(os.environ["TMPDIR"]).glob(f"truewatt-{kind}*.twr"))


@pytest.mark.parametrize("folder", ["stays", "is removed", "comes back"])
def test_a_recording_that_is_removed_is_written_anew(standin, folder):
    Path("out").mkdir()
    run = HeldRun("-o", "out/a.twr")
    wait_for_rows("out/a.twr")
    if folder == "stays":
        Path("out/a.twr").unlink()
    else:
        subprocess.run(["sh", "-c", "mv out gone && rm -r gone"], check=True)
        wait_until(scratch_files)
        assert not Path("out").exists()
    if folder == "comes back":
        Path("out").mkdir()
    if folder != "is removed":
        wait_until(Path("out/a.twr").exists)
    result = run.finish()
    assert_whole(result)
    assert run.status == 0 and "out/a.twr was removed during the run" in run.said
    assert result_of("analyze", "out/a.twr")["total"] == result["total"]
    assert os.listdir("out") == ["a.twr"] and not scratch_files()


def test_an_emptied_scratch_folder_costs_nothing(standin):
    run = HeldRun()
    wait_for_rows(scratch_files()[0])
    for file in Path(os.environ["TMPDIR"]).iterdir():
        file.unlink()
    assert_whole(run.finish())
    assert run.status == 0 and not scratch_files()


def test_a_reader_that_holds_its_lock_costs_nothing(standin):
    run = HeldRun("-o", "a.twr")
    wait_for_rows("a.twr")
    with closing(sqlite3.connect("a.twr", timeout=10)) as database:
        rows = database.execute("SELECT * FROM facts")
        rows.fetchone()
        assert_whole(run.finish())
    assert run.status == 0
    assert_whole(result_of("analyze", "a.twr"))


def test_with_no_room_anywhere_the_command_runs_on_and_gets_its_summary():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))

    options = ["--simulate", "v100", "--rate", "10000", "-o", "a.twr", "--json", "-"]
    done = truewatt("run", *options, "--", "sleep", "2", preexec_fn=little_room)
    result = json.loads(done.stdout)
    assert (done.returncode, result["exit_status"], result["complete"]) == (125, 0, True)
    assert result["total"]["energy_j"] == pytest.approx(float(result["devices"][0]["facts"]["true_energy_j"]), rel=0.03)
    assert "no other folder would take" in " ".join(done.stderr.split()) and not scratch_files()


def test_a_file_that_takes_the_recordings_name_is_spared(standin):
    run = HeldRun("-o", "a.twr")
    wait_for_rows("a.twr")
    Path("notes").write_text("the command's own output")
    Path("notes").replace("a.twr")
    assert_whole(run.finish())
    (kept,) = scratch_files()
    assert run.status == 125 and kept.name in run.said.replace(" ", "")
    assert Path("a.twr").read_text() == "the command's own output"
    assert_whole(result_of("analyze", kept))


@pytest.mark.parametrize("has_sealed", [False, True])
def test_of_a_file_that_cannot_be_read_any_more_what_is_at_hand_is_given(standin, has_sealed):
    run = HeldRun("-o", "a.twr", "--channels", "power", *(["--rate", "10000"] if has_sealed else []))
    wait_for_rows("a.twr", "chunks" if has_sealed else "tail")
    with closing(sqlite3.connect("a.twr", timeout=10)) as database:
        database.execute("BEGIN EXCLUSIVE")  # between two commits
        os.truncate("a.twr", 0)
    wait_until(scratch_files)
    result = run.finish()
    assert result["complete"] != has_sealed and ("incomplete" in codes(result)) == has_sealed
    assert result["total"]["mean_w"] == pytest.approx(IDLE_W, rel=0.03)


def test_a_killed_run_is_named_once_by_the_next_and_always_by_restore(standin):
    living, killed = HeldRun(), HeldRun()
    for file in scratch_files("running"):
        wait_for_rows(file)
    killed.kill()
    (path,) = re.findall(r"truewatt analyze (\S+)", truewatt("run", "--", "true").stderr)
    assert path not in truewatt("run", "--", "true").stderr and path in truewatt("restore").stdout
    result = result_of("analyze", path)
    assert not result["complete"] and result["total"]["mean_w"] == pytest.approx(IDLE_W, rel=0.03)
    assert "moved_recording" not in codes(living.finish())
    assert scratch_files() == [Path(path)]


def test_killed_runs_do_not_pile_up(standin):
    folder = Path(os.environ["TMPDIR"])
    for age in range(14):
        (folder / f"truewatt-unsaved-{age:02}.twr").write_text("readings")
        os.utime(folder / f"truewatt-unsaved-{age:02}.twr", (0, 2e9 - age))
    (folder / "truewatt-kept-1.twr").write_text("readings")
    truewatt("run", "--", "true")
    assert [file.stem[-2:] for file in scratch_files("unsaved")] == [f"{age:02}" for age in range(10)]
    assert scratch_files("kept")


def test_if_the_json_cannot_be_written_the_readings_are_kept(standin):
    done = truewatt("run", "--json", "/dev/full", "--", "true")
    (kept,) = scratch_files()
    assert done.returncode == 125 and "Energy" in done.stderr and str(kept) in done.stderr
    assert result_of("analyze", kept)["command"] == ["true"]


def test_a_benchmark_keeps_its_finished_trials_when_the_command_fails(standin):
    quick = ["--trials", "3", "--trial-time", "1ms", "--iterations", "1", "--warm-up", "0", "--idle", "0"]
    script = "sleep 0.3; echo >>calls; test $(wc -l <calls) -lt 3"
    done = truewatt("bench", *quick, "--phase-shifts", "1", "--json", "-", "--", "sh", "-c", script)
    result = json.loads(done.stdout)
    assert (done.returncode, result["complete"], len(result["trials"])) == (1, False, 2)
    assert "ended with status 1" in done.stderr

"""No command destroys a file, and a failed write leaves the earlier one whole."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM
from harness import assert_refused, truewatt
from odd_names import write_log

LOG = ["log.csv", "--regions", "regions.csv"]
SIMULATED = ["--simulate", "v100"]
BENCH = [*SIMULATED, "--trials", "2", "--trial-time", "10ms", "--iterations", "1", "--warm-up", "0", "--idle", "0"]
BENCH += ["--phase-shifts", "1"]
WRITERS = {
    "analyze": ["analyze", *LOG, "--json", "out"],
    "report": ["report", *LOG, "-o", "out"],
    "plot": ["plot", *LOG, "-o", "out"],
    "report-json": ["report", *LOG, "--json", "out"],
    **{f: ["export", *LOG, "--format", f, "-o", "out"] for f in ("csv", "regions-csv", "perfetto", "folded")},
    "compare": ["compare", "a.json", "a.json", "--json", "out"],
    "run": ["run", *SIMULATED, "--json", "out", "--", "touch", "ran"],
    "bench": ["bench", *BENCH, "--json", "out", "--", "touch", "ran"],
    "bench-markdown": ["bench", *BENCH, "--markdown", "out", "--", "touch", "ran"],
    "sensors": ["sensors", *SIMULATED, "--json", "out"],
    "top": ["top", *SIMULATED, "--count", "1", "--interval", "0.1s", "--json", "out"],
    "restore": ["restore", "--json", "out"],
    "load": ["load", "--load", "cpu", "--busy", "1ms", "--regions", "out"],
}


@pytest.fixture(autouse=True)
def inputs(isolated):
    write_log()
    assert truewatt("analyze", *LOG, "--json", "a.json").returncode == 0


@pytest.mark.parametrize("writer", WRITERS)
def test_only_an_earlier_output_is_replaced_unless_forced(writer):
    verb, *words = WRITERS[writer]
    notes = "three days of notes 2\n"
    Path("out").write_text(notes)
    assert_refused(truewatt(verb, *words), 125 if verb == "run" else 2, "out is not an earlier output", "--force")
    assert Path("out").read_text() == notes and not Path("ran").exists()
    assert truewatt(verb, "--force", *words).returncode == 0
    assert Path("out").read_bytes() != notes.encode()
    assert truewatt(verb, *words).returncode == 0
    assert not list(Path().glob(".truewatt*")) and not Path("out-2").exists()


def test_an_output_of_another_kind_is_kept():
    before = Path("a.json").read_text()
    assert_refused(truewatt("restore", "--json", "a.json"), 2, "another kind")
    assert_refused(truewatt("export", *LOG, "--format", "csv", "-o", "a.json"), 2, "another kind")
    assert Path("a.json").read_text() == before


def test_the_default_name_of_a_report_spares_another_page():
    Path("report.html").write_text("<!DOCTYPE html>\n<title>Tests</title>")
    assert_refused(truewatt("report", *LOG), 2, "report.html")


@pytest.mark.parametrize(
    "words",
    [
        ["analyze", *LOG, "--json", "./regions.csv"],
        ["analyze", "link.csv", "--json", "log.csv"],
        ["report", "a.json", "--json", "a.json"],
        ["report", *LOG, "-o", "new", "--json", "new"],
        ["bench", "--openai", "localhost:1", "--model", "m", "--prompts", "log.csv", "-o", "log.csv"],
    ],
)
def test_not_even_force_overwrites_an_input(words):
    Path("link.csv").symlink_to("log.csv")
    assert_refused(truewatt(*words, "--force"), 2, "given twice")


def test_a_failed_write_leaves_the_earlier_result_and_gives_the_summary():
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    done = truewatt("analyze", *LOG, "--json", "a.json", preexec_fn=little_room)
    assert done.returncode == 1 and "cannot write a.json" in done.stderr and "Energy" in done.stdout
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_a_file_that_the_command_writes_is_kept_and_so_is_the_result():
    done = truewatt("run", *SIMULATED, "--json", "r.json", "--", "sh", "-c", "echo accuracy 0.93 >r.json")
    assert done.returncode == 125 and "r-2.json" in done.stderr and "Energy" in done.stderr
    assert Path("r.json").read_text() == "accuracy 0.93\n"
    assert json.loads(Path("r-2.json").read_text())["exit_status"] == 0


def test_links_permissions_and_empty_files_are_respected():
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    assert truewatt("analyze", *LOG, "--json", "link").returncode == 0
    assert Path("link").is_symlink() and Path("private").stat().st_mode & 0o777 == 0o600
    assert Path("private").read_text() == Path("a.json").read_text()


def test_an_open_descriptor_is_appended_to():
    Path("job.out").write_text("earlier lines\n")
    with open("job.out", "a") as output:
        subprocess.run([PROGRAM, "export", *LOG, "-o", "/dev/stdout"], stdout=output, check=True)
    assert Path("job.out").read_text().startswith("earlier lines\ntime_s,")


@pytest.mark.parametrize("verb", ["analyze", "export"])
def test_files_are_written_before_a_closed_pipe_ends_the_program(verb):
    reading, writing = os.pipe()
    os.close(reading)
    subprocess.run([PROGRAM, verb, *LOG, "--json", "r.json"], stdout=writing)
    os.close(writing)
    assert json.loads(Path("r.json").read_text())["schema"] == "truewatt.result/1"


def test_top_writes_its_last_update_when_its_reader_has_left():
    with subprocess.Popen(
        [PROGRAM, "top", *SIMULATED, "--interval", "0.1s", "--json", "r.json"], stdout=subprocess.PIPE
    ) as top:
        top.stdout.readline()
        top.stdout.close()
    assert top.returncode == 1 and json.loads(Path("r.json").read_text())["schema"] == "truewatt.top/1"


def test_standard_input_and_the_recordings_in_a_folder_are_inputs_too():
    truewatt("export", *LOG, "-o", "curve.csv")
    with open("curve.csv") as curve:
        assert_refused(truewatt("export", "-", "-o", "curve.csv", stdin=curve), 2, "given twice")
    truewatt("run", *SIMULATED, "-o", "job/", "--", "true")
    assert_refused(truewatt("analyze", "job", "--json", next(Path("job").iterdir()), "--force"), 2, "given twice")


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
@pytest.mark.parametrize("folder", ["rw", "ro"])
def test_a_file_that_is_mounted_by_itself_is_written_in_place(folder):
    Path("out").mkdir()
    Path("out/r.json").touch()
    Path("host.json").touch()
    script = f'mount --bind -o {folder} out out && mount --bind host.json out/r.json && exec "$@"'
    subprocess.run(
        ["unshare", "-m", "sh", "-c", script, "sh", PROGRAM, "analyze", *LOG, "--json", "out/r.json"], check=True
    )
    assert Path("host.json").read_text() == Path("a.json").read_text() and os.listdir("out") == ["r.json"]

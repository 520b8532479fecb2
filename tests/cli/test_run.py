"""`truewatt run` as a wrapper: the command must not notice it, and nothing may be lost."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import assert_refused, codes, query, truewatt, wait_until

RUN = ("run", "--simulate", "v100")


def start(*arguments, **options):
    return subprocess.Popen([PROGRAM, *RUN, *arguments], stdout=subprocess.PIPE, text=True, **options)


def test_arguments_and_pipes_pass_through():
    words = ["two words", "", "$HOME", "--json", "--", "-o", "[a,b]", "'\"\n"]
    script = "import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.read()]))"
    done = truewatt(*RUN, "--", sys.executable, "-c", script, *words, input="piped\n")
    assert json.loads(done.stdout) == [words, "piped\n"]
    assert "SIMULATED" in done.stderr and "\x1b" not in done.stderr


def test_the_command_inherits_no_descriptor_or_signal_setting_of_ours():
    probe = ["sh", "-c", "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status"]

    def ignore_some():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    alone = subprocess.run(probe, capture_output=True, text=True, preexec_fn=ignore_some)
    assert truewatt(*RUN, "-o", "a.twr", "--", *probe, preexec_fn=ignore_some).stdout == alone.stdout


def test_the_command_keeps_the_terminal_and_the_summary_gets_colour(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    done = subprocess.run([PROGRAM, *RUN, "--", "sh", "-c", "test -t 0 -a -t 2"], stdin=theirs, stderr=theirs)
    assert done.returncode == 0
    assert b"\x1b[1m" in os.read(ours, 4096)


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143)])
def test_exit_status(script, status):
    done = truewatt(*RUN, "--json", "-", "--", "sh", "-c", "echo first; " + script)
    first, result = done.stdout.split("\n", 1)
    assert (done.returncode, first, json.loads(result)["exit_status"]) == (status, "first", status)


def test_commands_that_cannot_run():
    Path("text").write_text("no program")
    assert_refused(truewatt(*RUN, "-o", "a.twr", "--", "no-such-program"), 127, "no-such-program")
    assert_refused(truewatt(*RUN, "--", "./text"), 126, "Permission denied")
    assert not Path("a.twr").exists()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(send):
    script = """
import signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print(flush=True)
signal.sigwait([signal.SIGINT])
print("again" if signal.sigtimedwait([signal.SIGINT], 0.3) else "once")
raise SystemExit(9)"""
    with start("-o", "a.twr", "--", sys.executable, "-c", script, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGINT)
        assert process.stdout.read() == "once\n"
    assert process.returncode == 9
    assert result_of("analyze", "a.twr")["complete"]


def test_without_a_sensor_the_command_is_not_started(standin):
    standin.set("init=9")
    done = truewatt("run", "--", "touch", "ran")
    assert_refused(done, 125, "libnvidia-ml.so.1", "not loaded", "powercap", "--simulate")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "options", [["--rate", "0"], ["--simulate", "b0gus"], ["--nonsense"], ["--json", "no/folder"], ["--gpu", "5"]]
)
def test_wrong_options_are_refused_before_the_command(options):
    assert_refused(truewatt(*(["run"] if "--simulate" in options else RUN), *options, "--", "touch", "ran"), 125)
    assert not Path("ran").exists()


def test_analyze_repeats_the_result_of_the_run(monkeypatch):
    monkeypatch.setenv("API_SECRET", "hunter2-hunter2")
    load = [PROGRAM, "load", "--load", "cpu", "--busy", "600ms"]
    result = json.loads(truewatt(*RUN, "-o", "a.twr", "--json", "-", "--", *load).stdout)
    assert result == result_of("analyze", "a.twr")
    assert result["simulated"] and "simulated" in codes(result)
    assert sorted(os.listdir()) == ["a.twr", "state"] and b"hunter2" not in Path("a.twr").read_bytes()
    truth = float(result["devices"][0]["facts"]["true_energy_j"])
    assert result["total"]["energy_j"] == pytest.approx(truth, rel=0.1)
    assert result["total"]["mean_w"] > 1.3 * result["total"]["idle_w"]


def test_a_recording_is_replaced_only_with_force_and_only_by_a_run():
    Path("a.twr").write_text("precious")
    assert_refused(truewatt(*RUN, "-o", "a.twr", "--", "true"), 125, "--force")
    assert truewatt(*RUN, "-o", "a.twr", "--force", "--", "no-such-program").returncode == 127
    assert Path("a.twr").read_text() == "precious"
    assert truewatt(*RUN, "-o", "a.twr", "--force", "--", "true").returncode == 0
    assert_refused(truewatt("analyze", "a.twr", "--json", "a.twr"), 2, "overwritten")
    assert sorted(os.listdir()) == ["a.twr", "state"] and result_of("analyze", "a.twr")["command"] == ["true"]


def test_after_sigkill_all_but_the_last_second_opens():
    with start("-o", "a.twr", "--", "sh", "-c", "echo; exec sleep 60", start_new_session=True) as process:
        process.stdout.readline()
        started = time.monotonic()
        wait_until(lambda: query("a.twr", "SELECT count(*) FROM tail")[0][0] >= 3)
        time.sleep(0.5)
        ran = time.monotonic() - started
        os.killpg(process.pid, signal.SIGKILL)
    result = result_of("analyze", "a.twr")
    assert result["duration_s"] > ran - 1
    assert not result["complete"] and "incomplete" in codes(result)
    assert result["total"]["mean_w"] == pytest.approx(45, rel=0.1)  # idle, but for the shell's start-up


def test_a_driver_that_hangs_at_the_start_can_be_interrupted(standin):
    standin.set("hang_at=0")
    with subprocess.Popen([PROGRAM, "run", "--", "touch", "ran"]) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1)
        process.terminate()
    assert process.returncode == 143 and not Path("ran").exists()

"""top in a real terminal, and in a pipe."""

import subprocess
import tempfile

import pytest

from evidence.program import PROGRAM, result_of
from harness import truewatt, wait_until


def test_top_in_tmux(standin, machine):
    standin.set("gpus=2,holder=11,second=12,mig=2")
    machine.files("proc/11", comm="train\x1b[2J", cgroup="0::/")
    machine.files("proc/12", status="Uid:\t1234\t1234", cmdline="serve\0--api-key\0hunter2\0")
    machine.files("etc", passwd="ada:x:1234:1234::/:/bin/sh")
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words):
            return subprocess.run(["tmux", "-u", "-S", f"{folder}/tmux", *words], capture_output=True, text=True).stdout

        def screen():
            return tmux("capture-pane", "-p")

        tmux("new-session", "-d", "-x", "100", "-y", "30", f"{PROGRAM} top --interval 0.1s; echo ended $?; sleep 30")
        try:
            wait_until(lambda: "idle with a context" in screen())
            standin.draw(645, 1)
            wait_until(lambda: " 75%" in screen() and "  power-bound" in screen() and "█" in screen())
            print(screen())
            assert all(part in screen() for part in ("MIG", "train\\x1b", "wasted", "of 650 W"))
            wait_until(lambda: all(part in screen() for part in ("USER", "ada", "serve --api-key ***", "0 W ┤", "0 s")))
            tmux("send-keys", "d", "Down", "s")
            wait_until(lambda: "sort: energy" in screen() and "gpu1" not in screen())
            tmux("send-keys", "d", "d")
            tmux("resize-window", "-x", "30", "-y", "3")
            wait_until(lambda: [line[:4] for line in screen().splitlines()] == ["tota", "gpu0", "gpu1"])
            tmux("send-keys", "q")
            wait_until(lambda: "ended 0" in screen())
        finally:
            tmux("kill-server")


def test_top_prints_plain_lines_into_a_pipe(standin):
    lines = truewatt("top", "--interval", "0.3s", "--count", "2").stdout.splitlines()
    assert len(lines) == 2
    assert all("gpu0" in line and "of 650 W" in line and "\x1b" not in line for line in lines)


def test_top_gives_its_last_update_as_json(standin):
    result = result_of("top", "--interval", "1s", "--count", "1")
    assert result["devices"][0]["energy_j"] == pytest.approx(72 * result["duration_s"], rel=0.15)

"""tune, live on the stand-in driver."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM, result_of
from harness import assert_refused, codes, truewatt, wait_until

STEPS = str(BUILD / "bin/standin-steps")
AT_FIRST = [650, 0, 0, 1410, 2619, 0, 0]
# It draws all that it may, and slows only below 450 W.
MEMORY = "200,0.04,200,450,0.02,450,650,0.02,650"
LIGHT = "200,0.02,150,650,0.02,150"
TUNE = ("tune", "--max-slowdown", "5%", "--json", "t.json")


def tune(*command, options=(), **settings):
    """The receipt, and the true saving and slowdown."""
    done = truewatt(*TUNE, *options, "--", *command, **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(Path("t.json").read_text()), [float(word) for word in done.stdout.split()]


def near(share, truth):
    return share["low"] - 0.01 <= truth <= share["high"] + 0.01


def test_it_saves_within_the_limit_and_its_command_repeats_that(standin):
    receipt, (saved, slowdown) = tune(STEPS, "step", 800, MEMORY, options=("--knob", "power", "-o", "t.twr"))
    assert saved > 0.12 and slowdown < 0.055 and standin.settings() == AT_FIRST
    assert receipt["gained"] and near(receipt["saved"], saved) and near(receipt["slowdown"], slowdown)
    assert receipt["total"]["energy_j"] == pytest.approx(result_of("analyze", "t.twr")["total"]["energy_j"], rel=0.01)
    _, _, *words = shlex.split(receipt["apply"])
    assert words[:4] == ["limit", "--gpu", "0", "--power"] and words[4] in ("450W", "500W")
    assert f"-> {words[4][:-1]} W" in truewatt(*words[:5], "--dry-run").stdout


def test_where_the_cap_does_nothing_the_clock_is_lowered(standin):
    receipt, (saved, _) = tune(STEPS, "step", 1000, LIGHT)
    assert saved > 0.03 and "MHz" in receipt["phases"][0]["setting"] and standin.settings() == AT_FIRST


def test_with_nothing_to_gain_it_says_so(standin):
    receipt, _ = tune(STEPS, "step", 400, LIGHT, options=("--knob", "power"))
    assert not receipt["gained"] and receipt["apply"] == "" and receipt["phases"][0]["setting"] == "as found"


@pytest.mark.parametrize(("name", "options"), [("-", ()), ("other", ("--region", "step"))])
def test_with_no_sign_of_progress_nothing_changes(standin, name, options):
    receipt, truth = tune(STEPS, name, 150, MEMORY, options=options)
    assert truth == pytest.approx([0, 0], abs=1e-6) and "no_progress" in codes(receipt)
    assert receipt["saved"] == receipt["slowdown"] == {"fraction": 0, "low": 0, "high": 0}


def is_capped(standin):
    return Path(f"{standin.power}.settings").exists() and 0 < standin.settings()[0] < 650


def started(*command):
    return subprocess.Popen([PROGRAM, *TUNE, "--", *map(str, command)], start_new_session=True)


def test_unmarked_work_runs_as_it_was_found(standin):
    with started(STEPS, "step", 100, MEMORY, "-", 3000, MEMORY) as process:
        wait_until(lambda: is_capped(standin))
        wait_until(
            lambda: standin.power.stat().st_size and int.from_bytes(standin.power.read_bytes()[:8], "little") > 130
        )
        assert standin.settings()[0] == 650
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
@pytest.mark.parametrize("after_s", [0, 0.3])
def test_a_kill_at_any_moment_leaves_the_settings_as_they_were(standin, kill, after_s):
    """benchmarks/tuning.py does so a hundred times."""
    with started(STEPS, "step", 3000, MEMORY) as process:
        wait_until(lambda: is_capped(standin))
        time.sleep(after_s)
        kill(process.pid, signal.SIGKILL)
        wait_until(lambda: standin.settings() == AT_FIRST and not list(Path("state/journal").glob("*.json")))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_without_permission_the_command_does_not_start(standin):
    standin.set("gpus=2,refuse=1")
    assert_refused(truewatt(*TUNE, "--", "echo", "ran"), 125, "gpu1", "permission", "sudo")
    assert "down to 200 W" in truewatt("tune", "--dry-run").stdout
    assert standin.settings(0) == standin.settings(1) == AT_FIRST


def test_somebody_elses_cap_ends_the_tuning_and_stays(standin):
    with started(STEPS, "step", 200, MEMORY) as process:
        wait_until(lambda: is_capped(standin))
        with Path(f"{standin.power}.settings").open("r+b") as settings:
            settings.write((333_000).to_bytes(4, "little"))
    assert process.returncode == 0 and standin.settings()[0] == 333
    assert "tuning_stopped" in codes(json.loads(Path("t.json").read_text()))


def test_ranks_are_tuned_together(standin):
    standin.set("gpus=2")
    ranks = [
        subprocess.Popen(
            [PROGRAM, *TUNE, "--knob", "power", "-o", "job/", "--", STEPS, "step", "900", f"{MEMORY} {MEMORY}"],
            env=os.environ
            | dict.fromkeys(("RANK", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES"), rank)
            | {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    saved, slowdown = map(float, ranks[0].communicate()[0].split())
    assert [rank.wait() for rank in ranks] == [0, 0] and standin.settings(0) == standin.settings(1) == AT_FIRST
    assert saved > 0.1 and slowdown < 0.055 and near(json.loads(Path("t.json").read_text())["saved"], saved)
    assert len(result_of("analyze", "job")["devices"]) == 2


def test_a_limit_that_could_be_a_fraction_is_refused():
    assert_refused(truewatt("tune", "--max-slowdown", "0.05", "--", "true"), 125, "5% or 0.05%")


def test_a_rank_without_a_folder_is_refused(standin):
    done = truewatt(*TUNE, "--", "true", env=os.environ | {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"})
    assert_refused(done, 125, "-o DIR/")


class Server(BaseHTTPRequestHandler):
    """Its clients take 2,000 tokens a second. A token takes 20 ms, but 60 ms below the cap that the load needs."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        own, now = self.server, time.monotonic()
        cap = own.standin.settings()[0]
        own.standin.draw(cap)
        tokens, own.last = 2000 * (now - own.last), now
        own.count += tokens
        own.seconds += tokens * (0.02 if cap >= own.needed_w else 0.06)
        own.in_time += tokens * (cap >= own.needed_w)
        own.late_scrapes += cap < own.needed_w
        name = "vllm:inter_token_latency_seconds"
        lines = {"vllm:generation_tokens_total": own.count, f"{name}_count": own.count, f"{name}_sum": own.seconds}
        lines |= {f'{name}_bucket{{le="0.05"}}': own.in_time, f'{name}_bucket{{le="+Inf"}}': own.count}
        self.send_response(200)
        self.end_headers()
        self.wfile.write("".join(f"{key} {value}\n" for key, value in lines.items()).encode())


def test_a_server_gets_its_power_back_at_once_when_load_rises(standin):
    with HTTPServer(("127.0.0.1", 0), Server) as server:
        vars(server).update(
            standin=standin, last=time.monotonic(), needed_w=0, late_scrapes=0, count=0, seconds=0, in_time=0
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = ["--tokens-from", f"127.0.0.1:{server.server_port}", "--max-tpot", "50ms", "--json", "t.json"]
        with subprocess.Popen([PROGRAM, "tune", *options, "--", "cat"], stdin=subprocess.PIPE):
            wait_until(lambda: server.count and standin.settings()[0] <= 550)
            server.needed_w = 650
            wait_until(lambda: standin.settings()[0] == 650)
        server.shutdown()
    assert server.late_scrapes <= 1 and json.loads(Path("t.json").read_text())["saved"]["fraction"] > 0


def test_a_simulated_card_needs_no_gpu_and_tells_the_truth_too():
    for command in ((), (STEPS, "step", 300, LIGHT)):
        receipt, _ = tune(*command, options=("--simulate", "a100"))
        assert receipt["simulated"] and receipt["truth"]["saved"] > 0.02 and receipt["apply"] == ""
        assert receipt["saved"]["fraction"] == pytest.approx(receipt["truth"]["saved"], abs=0.04)

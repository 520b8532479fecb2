import json
import os
from pathlib import Path

import pytest

from chat_server import PROMPT_TOKENS, TOKENS, ChatServer
from harness import assert_refused, by_id, codes, truewatt

SHORT = ("--trials", 2, "--trial-time", "0.6s", "--iterations", 1, "--warm-up", 0, "--idle", 0)


@pytest.fixture
def server(standin):
    Path("prompts.txt").write_text('Why is the sky blue?\n\nName a "prime".\n')
    server = ChatServer(standin)
    yield server
    server.close()


def drive(server, *options, prompts="prompts.txt", protocol=SHORT):
    return truewatt(
        "bench", "--openai", server.url, "--model", "m", "--prompts", prompts, "--json", "-", *protocol, *options
    )


def result_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.alone
def test_tokens_come_from_usage_and_energy_from_the_servers_gpu(server, standin):
    standin.set(f"gpus=2,holder={os.getpid()}")
    server.gpu, server.per_chunk, server.prefill_s, server.token_s = 1, 4, 0.3, 0.03
    result = result_of(drive(server, protocol=("--trials", 2, "--trial-time", "2s", "--warm-up", 0, "--idle", "0.6s")))
    assert [device["id"] for device in result["devices"] if device["in_total"]] == ["gpu1"]
    assert result["tokens"]["with_warm_up"]["output"] == server.served * TOKENS
    assert result["tokens"]["input"] == result["requests"]["sent"] * PROMPT_TOKENS
    decode_s = result["duration_s"] - 0.3
    request_j = 0.3 * 500 + decode_s * 300
    assert result["per_token"]["gross"]["energy_j"] == pytest.approx(request_j / TOKENS, rel=0.05)
    assert result["per_1000_requests"]["gross"]["energy_wh"] == pytest.approx(request_j / 3.6, rel=0.05)
    assert result["per_request"]["marginal"]["energy_j"] == pytest.approx(
        request_j - 72 * result["duration_s"], rel=0.06
    )
    assert result["prefill"]["energy_j"] == pytest.approx(150, rel=0.1)
    assert result["decode"]["energy_j"] == pytest.approx(decode_s * 300, rel=0.1)
    assert result["time_to_first_token"]["median_s"] >= 0.3
    assert result["idle"] == {"bare_w": None, "loaded_w": pytest.approx(72, rel=0.02)}
    assert server.paths == {"/v1/chat/completions"}
    assert server.bodies[0]["max_tokens"] == 256
    assert not codes(result) & {"cached_prompts", "ambiguous_devices", "remote_server"}


def test_without_usage_the_count_is_labelled_an_estimate(server):
    server.usage = False
    result = result_of(drive(server))
    assert result["tokens"]["estimated"]
    assert result["tokens"]["input"] is None
    assert result["tokens"]["output"] == TOKENS * result["requests"]["sent"]
    assert {"estimated_tokens", "ambiguous_devices"} <= codes(result)


@pytest.mark.parametrize(
    ("fault", "cause"), [("error", "out of memory"), ("cut", "cut short"), ("429", "HTTP 429"), ("hang", "timed out")]
)
def test_a_failed_request_costs_energy_and_earns_no_tokens(server, fault, cause):
    server.fault, server.fails = fault, lambda number: number % 2 == 0
    result = result_of(drive(server, "--timeout", "0.3s"))
    requests = result["requests"]
    assert cause in requests["failures"][0]["cause"]
    assert result["tokens"]["output"] == TOKENS * (requests["sent"] - requests["failed"])
    sound_j = (server.prefill_s * 500 + TOKENS * server.token_s * 300) / TOKENS
    assert result["per_token"]["gross"]["energy_j"] > 1.2 * sound_j
    assert "failed_requests" in codes(result)
    assert not by_id({"id": check["check"], **check} for check in result["audit"])["trials"]["passed"]


def test_if_all_requests_fail_there_is_no_figure_and_the_key_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    server.fault, server.fails = "429", lambda _: True
    done = drive(server)
    assert_refused(done, 1, "no figure", "slow down")
    assert "very-secret" not in done.stderr

    server.bodies.clear()
    server.fails = lambda number: number > 1
    done = drive(server, "-o", "bench.twr")
    assert done.returncode == 1
    assert json.loads(done.stdout)["per_token"] is None
    assert server.keys == {"Bearer sk-very-secret"}
    assert b"very-secret" not in (done.stdout + done.stderr).encode() + Path("bench.twr").read_bytes()


def test_cached_prompts_are_reported(server):
    result = result_of(drive(server, "--same-prompts"))
    assert result["tokens"]["cached"] > result["tokens"]["input"] / 2
    assert "cached_prompts" in codes(result)
    assert {body["messages"][0]["content"] for body in server.bodies} == {"Why is the sky blue?", 'Name a "prime".'}


def test_a_list_of_loads_is_measured_at_steady_state(server):
    Path("chats.jsonl").write_text('{"prompt": "a"}\n{"messages": [{"role": "system", "content": "b"}]}\n')
    result = result_of(drive(server, "--concurrency", "1,4", "--request-rate", 20, prompts="chats.jsonl"))
    one, four, poisson = result["benchmarks"]
    assert (one["concurrency"], four["concurrency"], poisson["request_rate"]) == (1, 4, 20)
    assert server.most_active >= 4
    assert sum(each["tokens"]["with_warm_up"]["output"] for each in result["benchmarks"]) == server.served * TOKENS
    assert four["per_token"]["gross"]["energy_j"] < 0.5 * one["per_token"]["gross"]["energy_j"]
    assert 290 < four["per_token"]["gross"]["energy_j"] * four["tokens_per_s"] < 500
    assert four["prefill"] is None
    assert {body["messages"][0]["role"] for body in server.bodies} == {"user", "system"}


def test_a_trial_holds_whole_waves(server):
    server.prefill_s, server.token_s = 0.8, 0.02  # so the trial's time runs out in a prefill
    result = result_of(drive(server, "--concurrency", 4, protocol=("--trial-time", "1.5s", *SHORT[:2], *SHORT[4:])))
    assert result["tokens_per_s"] * result["duration_s"] == pytest.approx(TOKENS, rel=0.1)


def test_bad_input_is_refused(server):
    Path("bad.jsonl").write_text('{"prompt": "a"}\n{"promt": "b"}\n')
    assert_refused(drive(server, prompts="bad.jsonl"), 1, "line 2")
    assert_refused(drive(server, "--concurrency", "1,x"), 2, "--concurrency")
    server.url = server.url.replace("//", "//me:hunter2@")
    done = drive(server)
    assert_refused(done, 2, "credentials")
    assert "hunter2" not in done.stderr
    assert not server.bodies


def test_a_sweep_of_a_server_keeps_to_its_latency_limits(server, standin):
    def sweep(*limits):
        target = ["--openai", server.url, "--model", "m", "--prompts", "prompts.txt"]
        return truewatt("sweep", "--power", "400,700", *target, *SHORT, "--json", "-", *limits)

    result = result_of(sweep("--max-ttft", "10s"))
    assert (result["per"], len(result["points"])) == ("output token", 2)
    assert result["best"] == min(result["points"], key=lambda point: point["energy_j"])
    hopeless = sweep("--max-tpot", "1us")
    assert (hopeless.returncode, json.loads(hopeless.stdout)["best"]) == (1, None)
    assert standin.settings()[0] == 650

"""Made-up prompts, traces, and limits on latency."""

import itertools
import json
import os
from pathlib import Path

import pytest

from chat_server import TOKENS, ChatServer
from harness import assert_refused, codes, truewatt

SHORT = ("--trials", 1, "--trial-time", "1s", "--iterations", 1, "--warm-up", 0, "--idle", 0)


def text_of(body):
    return body["messages"][0]["content"]


@pytest.fixture
def server(standin):
    """Its template takes 9 tokens, and each word two."""
    server = ChatServer(standin)
    server.count_prompt = lambda body: 9 + 2 * len(text_of(body).split())
    yield server
    server.close()


def drive(server, *options, command="bench"):
    return truewatt(command, "--openai", server.url, "--json", "out.json", *SHORT, *options)


def result_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(Path("out.json").read_text())


def sent_after_priming(server):
    return [(server.count_prompt(body), body["max_tokens"]) for body in server.bodies[2:]]


def test_lengths_alone_are_enough(server):
    result = result_of(drive(server, "--input-tokens", 301, "--output-tokens", TOKENS))
    assert set(sent_after_priming(server)) == {(301, TOKENS)}
    assert {(body["model"], body["ignore_eos"]) for body in server.bodies} == {("only", True)}
    assert len({text_of(body)[:60] for body in server.bodies}) == len(server.bodies)
    assert result["label"].startswith("only") and "not_alike" not in codes(result)
    for key in ("time_to_first_token", "time_per_output_token"):
        assert 0 < result[key]["p50_s"] <= result[key]["p99_s"]
    assert "not_alike" in codes(result_of(drive(server, "--input-tokens", 20, "--output-tokens", TOKENS + 1)))


def test_one_of_several_models_must_be_named(server):
    server.models = ["large", "small"]
    assert_refused(drive(server, "--input-tokens", 20), 1, "large, small", "--model")


def test_a_trace_is_replayed_with_its_gaps_and_lengths(server):
    rows = [(0, 101, 3), (0.4, 51, 4), (2.0, 201, 5), (2.4, 31, 6)]
    Path("t.csv").write_text(
        "Timestamp;Request tokens;Response tokens\n" + "".join(f"{a};{b};{c}\n" for a, b, c in rows)
    )
    result_of(drive(server, "--trace", "t.csv", "--trace-speed", 2))
    assert sent_after_priming(server)[:4] == [row[1:] for row in rows]
    gaps = [later - earlier for earlier, later in itertools.pairwise(server.arrivals[2:6])]
    assert gaps == pytest.approx([0.2, 0.8, 0.2], abs=0.15)


def test_the_public_traces_are_read_and_shared_prefixes_are_kept(server, real_data):
    result_of(drive(server, "--trace", real_data / "requests/azure-2023-code.csv.gz", "--concurrency", 1))
    assert sent_after_priming(server)[:2] == [(pytest.approx(4808, abs=1), 10), (pytest.approx(3180, abs=1), 8)]
    server.bodies.clear()
    result_of(drive(server, "--trace", real_data / "requests/mooncake-conversation.jsonl.gz", "--concurrency", 1))
    assert sent_after_priming(server)[0] == (pytest.approx(6758, abs=1), 500)
    shared = os.path.commonprefix([text_of(body).split() for body in server.bodies[2:4]])
    assert 512 <= 2 * len(shared) < 530


def test_energy_per_token_within_a_limit_counts_only_requests_in_time(server):
    server.prefill_s = 0.1
    for limit, share in (("5s", 1), ("50ms", 0)):
        result = result_of(drive(server, "--input-tokens", 20, "--max-ttft", limit))
        within = result["within_limits"]
        assert within["request_share"] == pytest.approx(share)
        assert within["per_token"] == (result["per_token"]["gross"] if share else None)


def test_a_sweep_over_the_rate_draws_energy_against_load(server):
    done = drive(server, "--input-tokens", 20, "--request-rate", "5,100", "--max-tpot", "1s", command="sweep")
    light, heavy = result_of(done)["points"]
    assert (light["request_rate"], heavy["request_rate"]) == (5, 100) and heavy["energy_j"] < light["energy_j"] / 2
    assert "100 request_rate" in done.stdout
    assert truewatt("report", "out.json").returncode == 0 and "against load" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("timestamp,input_tokens\n1,2\n", ["no output_tokens"]),
        ("timestamp,input_tokens,output_tokens\n1,2,3\n1,2,3\n", ["arrive at once"]),
        ('{"timestamp": 0, "input_length": 1e12, "output_length": 1}\n', ["line 1", "limit"]),
    ],
)
def test_a_bad_trace_is_refused_before_any_request(server, text, words):
    Path("trace").write_text(text)
    assert_refused(drive(server, "--trace", "trace"), 1, *words)
    assert not server.bodies

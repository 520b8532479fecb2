import gzip
import json
import os
import random
import signal
import subprocess
import threading
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from chat_server import PROMPT_TOKENS, TOKENS, ChatServer
from evidence.program import result_of
from harness import assert_refused, by_id, codes, query, truewatt, wait_until
from proxied import STREAM_HEAD, Proxy, Upstream, answer, chunk, post, receive

RECORDED = ("-o", "p.twr", "--json", "p.json")
USAGE = b'{"id":"c1","model":"m","usage":{"prompt_tokens":30,"completion_tokens":7}}'
TOKEN = b'data: {"choices":[{"delta":{"content":"hi"}}]}\n\n'


@pytest.fixture
def upstream():
    own = Upstream()
    with own.door:
        yield own


@pytest.fixture
def proxy(upstream):
    with Proxy(upstream.url, "--simulate", "v100", "--tenant-header", "X-Team", *RECORDED) as own:
        yield own


def passes(sender, receiver, data):
    """Asserts that the bytes arrive, with nothing more sent."""
    sending = threading.Thread(target=sender.sendall, args=(data,))
    sending.start()
    assert receive(receiver, len(data)) == data
    sending.join()


def connected(proxy, upstream, request):
    client = proxy.connect()
    client.sendall(request)
    server = upstream.accept()
    assert receive(server, len(request)) == request
    return client, server


def exchange(proxy, upstream, request, reply):
    client, server = connected(proxy, upstream, request)
    with client, server:
        passes(server, client, reply)


def result_after(proxy):
    proxy.stop()
    return json.loads(Path("p.json").read_text())


def tokens_of(request):
    return tuple(request[key] for key in ("input_tokens", "cached_tokens", "output_tokens", "estimated"))


def test_a_real_stream_passes_unchanged_however_it_is_cut(proxy, upstream, real_data):
    events = (real_data / "requests/llamacpp-stream.sse").read_bytes().splitlines(keepends=True)
    reply = STREAM_HEAD + b"".join(map(chunk, events)) + b"0\r\nX-Trailer: 1\r\n\r\n"
    client, server = connected(proxy, upstream, post(headers="x-ODD:  kept as is \r\n"))
    with client, server:
        for longest in (1 << 20, 200, 7):
            choose, rest = random.Random(longest), reply
            while rest:
                size = choose.randint(1, longest)
                passes(server, client, rest[:size])
                rest = rest[size:]
            passes(client, server, post() if longest > 7 else b"GET /v1/models HTTP/1.1\r\n\r\n")
    requests = result_after(proxy)["requests"]
    assert [tokens_of(one) for one in requests] == [(38, 0, 48, False)] * 3
    assert len({one["id"] for one in requests}) == 3 and requests[0]["model"] == "model.gguf"
    assert all(one["start_s"] < one["first_token_s"] <= one["end_s"] for one in requests)


EMBEDDINGS = json.dumps({"data": [{"embedding": [0.123456] * 4096}] * 200, "usage": {"prompt_tokens": 30}}).encode()
CACHED = b'{"usage":{"prompt_tokens":30,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":16}}}'
LOOK_ALIKE = json.dumps(
    {"choices": [{"text": USAGE.decode() * 20 + "\\"}], "usage": {"input_tokens": 5, "output_tokens": 6}}
)
ANSWERS = {
    "whole": (answer(CACHED), (30, 16, 7, False)),
    "gzipped": (answer(gzip.compress(USAGE), "Content-Encoding: gzip\r\n"), (30, 0, 7, False)),
    "8 MB of embeddings": (answer(EMBEDDINGS), (30, 0, 0, False)),
    "usage within the text": (answer(LOOK_ALIKE.encode()), (5, 0, 6, False)),
    "after 100 Continue": (b"HTTP/1.1 100 Continue\r\n\r\n" + answer(USAGE), (30, 0, 7, False)),
    "until the connection closes": (b"HTTP/1.0 200 OK\r\n\r\n" + USAGE, (30, 0, 7, False)),
    "no usage": (STREAM_HEAD + chunk(TOKEN * 3) + chunk(b""), (100, 0, 3, True)),
    "impossible usage": (STREAM_HEAD + chunk(TOKEN + b'data: {"usage":{"prompt_tokens":-1}}\n\n'), (100, 0, 1, True)),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_tokens_come_from_the_servers_usage_or_are_marked(proxy, upstream, kind):
    exchange(proxy, upstream, post(json.dumps({"p": "x" * 399}).encode()), ANSWERS[kind][0])
    result = result_after(proxy)
    assert [tokens_of(one) for one in result["requests"]] == [ANSWERS[kind][1]]
    assert ("estimated_tokens" in codes(result)) == ANSWERS[kind][1][3]


def test_prompts_of_token_ids_do_not_inflate_other_estimates(proxy, upstream):
    exchange(proxy, upstream, post(json.dumps({"input": [7] * 9000}).encode()), answer(USAGE.replace(b"30", b"9000")))
    for body in ({"p": "x" * 399}, {"p": [7] * 300}):
        exchange(proxy, upstream, post(json.dumps(body).encode()), ANSWERS["no usage"][0])
    assert [one["input_tokens"] for one in result_after(proxy)["requests"]] == [9000, 100, 300]


def test_requests_in_a_row_on_one_connection_keep_their_answers(proxy, upstream):
    requests = b"HEAD / HTTP/1.1\r\n\r\n" + post(headers="X-Team: refused\r\n") + post(headers="X-Team: served\r\n")
    replies = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n" + answer(USAGE, status="429 Slow") + answer(USAGE)
    exchange(proxy, upstream, requests, replies)
    wait_until(lambda: proxy.sum_of("requests") == 1)
    assert proxy.sum_of("failed_requests") == 1
    assert [one["tenant"] for one in result_after(proxy)["requests"]] == ["served"]


def test_a_large_body_and_what_is_not_http_pass_too(proxy, upstream):
    client, server = connected(proxy, upstream, b"POST /v1/embeddings HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")
    with client, server:
        passes(client, server, chunk(b"[" * (40 << 20)) + chunk(b""))
        passes(server, client, b"\x00not HTTP at all\r\n\r\n")
        passes(client, server, random.Random(1).randbytes(100_000))
    assert proxy.sum_of("unread_connections") == 1


@pytest.mark.parametrize("so_far", [b"", STREAM_HEAD + chunk(TOKEN * 2)], ids=["in the prefill", "in the stream"])
def test_a_client_that_hangs_up_cancels_its_request_and_pays_for_it(proxy, upstream, so_far):
    client, server = connected(proxy, upstream, post(b'{"stream": true}'))
    with server:
        passes(server, client, so_far)
        client.close()
        assert server.recv(1) == b""
    (request,) = result_after(proxy)["requests"]
    assert request["estimated"] and request["output_tokens"] == so_far.count(TOKEN)


def test_a_server_that_dies_cuts_the_stream_and_one_that_is_down_gives_502(proxy, upstream):
    client, server = connected(proxy, upstream, post())
    with client:
        server.sendall(STREAM_HEAD + chunk(TOKEN))
        server.close()
        assert receive(client) == STREAM_HEAD + chunk(TOKEN)
    client, server = connected(proxy, upstream, post())
    with client:
        server.close()
        assert receive(client) == b""
    upstream.door.close()
    with proxy.connect() as client:
        client.sendall(post())
        head, _, body = receive(client).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 502") and "does not answer" in json.loads(body)["error"]["message"]
    assert (proxy.sum_of("requests"), proxy.sum_of("failed_requests")) == (1, 2)


def test_a_request_for_another_host_goes_to_the_upstream(proxy, upstream):
    other = Upstream()
    with other.door:
        exchange(proxy, upstream, f"GET {other.url}/ HTTP/1.1\r\nHost: {other.url[7:]}\r\n\r\n".encode(), answer(b""))
        other.door.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.door.accept()


def test_limits_are_stated_and_others_are_still_served(upstream):
    with Proxy(upstream.url, "--simulate", "v100", "--max-connections", 2, "--metrics-listen", "127.0.0.1:0") as proxy:
        client, server = connected(proxy, upstream, post())
        with client, server, proxy.connect() as second, proxy.connect() as third:
            assert b"limit of 2 connections" in receive(third)
            assert proxy.sum_of("failed_requests") == 1
            second.sendall(post(headers=f"X: {'x' * 70_000}\r\n"))
            assert b"431" in (refusal := receive(second)) and b"64 KiB" in refusal
            passes(server, client, answer(USAGE))


def test_series_are_bounded_and_names_stay_text(proxy, upstream):
    client, server = connected(proxy, upstream, post(headers='X-Team: a"} 1 \\\r\n'))
    with client, server:
        for number in range(1100):
            passes(server, client, answer(USAGE))
            passes(client, server, post(headers=f"X-Team: t{number}\r\n"))
        passes(server, client, answer(USAGE))
    wait_until(lambda: proxy.sum_of("requests") == 1101)
    page = proxy.page()
    assert page.count("\ntruewatt_requests_total{") == 1001 and proxy.sum_of("requests", tenant="(others)") == 101
    checked = subprocess.run(["promtool", "check", "metrics"], input=page, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stderr
    assert len(result_after(proxy)["tenants"]) == 1101


def test_metrics_on_a_port_of_their_own_leave_the_servers_alone(upstream):
    with Proxy(upstream.url, "--simulate", "v100", "--metrics-listen", "127.0.0.1:0") as proxy:
        exchange(proxy, upstream, b"GET /metrics HTTP/1.1\r\n\r\n", answer(b"vllm:up 1\n"))
        assert "truewatt_simulated 1" in proxy.page()


def test_no_prompt_reply_or_key_is_kept_or_shown(proxy, upstream):
    secrets = ("sk-PLANTEDKEY", "PLANTEDPROMPT", "PLANTEDREPLY")
    body = json.dumps({"model": secrets[1], "messages": [{"content": secrets[1]}]}).encode()
    reply = json.dumps({"choices": [{"text": secrets[2]}], "error": {"message": secrets[0]}}).encode()
    for headers in ("Authorization: Bearer {0}", "x-api-key: {0}", "Authorization: bearer {0}\r\nX-Team: {0}"):
        request = post(body, f"/v1/completions?key={secrets[0]}", headers.format(secrets[0]) + "\r\n")
        for status in ("200 OK", "401 No"):
            exchange(proxy, upstream, request, answer(reply, status=status))
    Path("page.txt").write_text(proxy.page())
    (tenant,) = result_after(proxy)["tenants"]
    assert tenant["name"].startswith("key-") and tenant["requests"] == 3
    assert truewatt("report", "p.twr").returncode == 0
    assert truewatt("export", "p.twr", "--format", "requests-csv", "-o", "p.csv").returncode == 0
    files = [path for folder in (Path(), Path(os.environ["TMPDIR"])) for path in folder.rglob("*") if path.is_file()]
    assert len(files) >= 7 and not [path for path in files if b"PLANTED" in path.read_bytes()]


def test_a_keys_name_lasts_as_long_as_the_salt(upstream):
    def name():
        with Proxy(upstream.url, "--simulate", "v100", "--json", "p.json") as proxy:
            exchange(proxy, upstream, post(headers="Authorization: Bearer k\r\n"), answer(USAGE))
            return result_after(proxy)["tenants"][0]["name"]

    first, salt = name(), Path("state/tenant-salt")
    assert name() == first and salt.stat().st_mode & 0o777 == 0o600
    salt.unlink()
    assert name() != first


def test_a_stop_waits_for_the_requests_in_flight(proxy, upstream):
    client, server = connected(proxy, upstream, post())
    with client, server:
        proxy.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "waiting" in proxy.log.read_text())
        passes(server, client, answer(USAGE))
        assert client.recv(1) == b"" and proxy.process.wait(20) == 0
    assert tokens_of(result_of("analyze", "p.twr")["requests"][0]) == (30, 0, 7, False)


def test_a_killed_proxys_recording_has_its_requests(proxy, upstream):
    for _ in range(5):
        exchange(proxy, upstream, post(), answer(USAGE))
    wait_until(lambda: query("p.twr", "SELECT count(*) FROM requests") == [(5,)])
    proxy.process.kill()
    proxy.process.wait()
    result = result_of("analyze", "p.twr")
    assert len(result["requests"]) == 5 and not result["complete"]


def ask(proxy, team):
    body = json.dumps({"messages": team + str(random.random()), "stream": True}).encode()
    with urlopen(Request(proxy.url + "/v1/chat/completions", body, {"X-Team": team}), timeout=20) as reply:
        assert reply.read().endswith(b"[DONE]\r\n\r\n")


def test_counters_and_recording_give_each_tenant_its_true_energy(standin):
    standin.set(f"gpus=2,holder={os.getpid()}")
    server = ChatServer(standin)
    server.gpu, server.prefill_s, server.token_s = 1, 0.2, 0.02
    with Proxy(server.url, "--tenant-header", "x-team", *RECORDED) as proxy:
        for team in "abaabaaab":
            ask(proxy, team)
        wait_until(lambda: proxy.sum_of("outside_requests_energy_joules") > 100)
        live = {team: proxy.sum_of("request_energy_joules", tenant=team) for team in "ab"}
        assert proxy.sum_of("output_tokens", tenant="b") == 3 * TOKENS
        result = result_after(proxy)
    server.close()
    assert [device["id"] for device in result["devices"] if device["in_total"]] == ["gpu1"]
    zero = int(dict(query("p.twr", "SELECT key, value FROM facts WHERE owner = 'run'"))["start_ns"]) * 1e-9
    for team, tenant in by_id(result["tenants"]).items():
        own = [one for one in result["requests"] if one["tenant"] == team]
        truth = sum(standin.energy_between(zero + one["start_s"], zero + one["end_s"], 1) for one in own)
        assert [tenant["energy_j"], live[team]] == pytest.approx([truth, truth], rel=0.06)
        assert tenant["input_tokens"] == len(own) * PROMPT_TOKENS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--upstream", "https://127.0.0.1:1"], ["plain HTTP"]),
        (["--upstream", "http://127.0.0.1:1/api"], ["path"]),
        (["--upstream", "http://me:secret@127.0.0.1:1"], ["credentials"]),
    ],
)
def test_wrong_usage(options, words):
    assert_refused(truewatt("proxy", "--simulate", "v100", *options), 2, *words)


def test_it_does_not_pass_requests_on_to_itself(upstream):
    upstream.door.close()
    done = truewatt("proxy", "--simulate", "v100", "--upstream", upstream.url, "--listen", upstream.url[7:])
    assert_refused(done, 2, "own address")

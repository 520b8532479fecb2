"""A real llama.cpp and the real openai client. The tokens are real, and the energy is the simulator's."""

import json
import re
import socket
import subprocess
from pathlib import Path
from urllib.request import urlopen

import openai
import pytest

from evidence.program import PROGRAM, ROOT, result_of
from harness import wait_until
from proxied import Proxy

LLAMA = ROOT / "build/llama"
pytestmark = pytest.mark.skipif(not (LLAMA / "model.gguf").exists(), reason="needs scripts/install-llama")
QUESTION = {"model": "m", "max_tokens": 12, "temperature": 0, "extra_body": {"cache_prompt": False}}
MESSAGES = [{"role": "user", "content": "Why is the sky blue?"}]


class Llama:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def count(self, name):
        with urlopen(self.url + "/metrics", timeout=60) as page:
            return float(re.search(rf"^llamacpp:{name} (\S+)", page.read().decode(), re.MULTILINE)[1])

    def is_up(self):
        try:
            return self.count("requests_processing") == 0
        except OSError:
            return False


@pytest.fixture
def llama():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--port {port} --metrics --threads 1 --ctx-size 4096 --embeddings --pooling mean".split()
    with Path("llama.log").open("w") as log:
        server = subprocess.Popen([LLAMA / "env/bin/llama-server", "-m", LLAMA / "model.gguf", *options], stderr=log)
    try:
        wait_until(Llama(port).is_up)
        yield Llama(port)
    finally:
        server.kill()
        server.wait()


def client_of(url):
    """llama.cpp closes a connection after a stream, so a client that kept it would race with that."""
    return openai.OpenAI(base_url=url + "/v1", api_key="k", max_retries=0, default_headers={"Connection": "close"})


def answers_from(url):
    """Less the ids, dates and timings, which the server makes anew each time."""
    client, found = client_of(url), []
    chat = client.chat.completions.with_streaming_response
    for asked in (
        chat.create(messages=MESSAGES, **QUESTION),
        chat.create(messages=MESSAGES, stream=True, **QUESTION),
        chat.create(messages=MESSAGES, stream=True, stream_options={"include_usage": True}, **QUESTION),
        client.completions.with_streaming_response.create(prompt="Once upon a time", stream=True, **QUESTION),
        client.embeddings.with_streaming_response.create(model="m", input="The sky is blue."),
    ):
        with asked as answer:
            headers = [pair for pair in answer.http_response.headers.raw if pair[0] != b"Content-Length"]
            body = re.sub(rb'"(id|created|\w+_ms|\w+_per_second)":[^,}]+', rb"\1", answer.read())
            found.append((answer.status_code, headers, body))
    return found


def test_the_client_gets_the_same_bytes_and_the_counts_are_the_servers(llama):
    direct = answers_from(llama.url)
    before = llama.count("tokens_predicted_total")
    with Proxy(llama.url, "--simulate", "rapl", "--json", "p.json") as proxy:
        assert answers_from(proxy.url) == direct
        proxy.stop()
    requests = json.loads(Path("p.json").read_text())["requests"]
    stated = [int(re.search(rb'"(?:prompt_tokens|prompt_n)":(\d+)', body)[1]) for _, _, body in direct]
    assert [one["input_tokens"] for one in requests] == stated and not any(one["estimated"] for one in requests)
    assert sum(one["output_tokens"] for one in requests) == llama.count("tokens_predicted_total") - before == 48


def test_hanging_up_frees_the_servers_slot(llama):
    with Proxy(llama.url, "--simulate", "rapl") as proxy:
        endless = QUESTION | {"max_tokens": 4000, "extra_body": {"ignore_eos": True}}
        with client_of(proxy.url).chat.completions.create(messages=MESSAGES, stream=True, **endless) as stream:
            next(stream), next(stream)
        wait_until(llama.is_up)
    assert llama.count("n_decode_total") < 200


def test_record_and_bench_count_the_same_tokens(llama):
    command = [PROGRAM, "record", "--simulate", "rapl", "--tokens-from", llama.url, "--json", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as record:
        try:
            assert "recording" in record.stderr.readline()
            options = (
                "--input-tokens 80 --output-tokens 8 --trials 1 --trial-time 1s --warm-up 0 --idle 0.1s --iterations 1"
            )
            bench = result_of("bench", "--simulate", "rapl", "--openai", llama.url, *options.split())
        finally:
            record.terminate()
        recorded = json.load(record.stdout)["tokens"]
    assert (bench["tokens"]["input"], bench["tokens"]["output"]) == tuple(
        n * bench["requests"]["sent"] for n in (80, 8)
    )
    assert bench["tokens"]["with_warm_up"]["output"] == recorded["output"] == llama.count("tokens_predicted_total")
    prefilled = [tokens["input"] - tokens["cached"] for tokens in (bench["tokens"]["with_warm_up"], recorded)]
    assert prefilled == [llama.count("prompt_tokens_total")] * 2

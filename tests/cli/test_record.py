import json
import os
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evidence.program import PROGRAM, holds, result_of
from harness import IDLE_W, assert_refused, codes, truewatt


class Page(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200 if self.path == "/metrics" else 404)
        self.end_headers()
        self.wfile.write(self.server.page().encode())


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Page) as own:
        own.url = f"http://127.0.0.1:{own.server_port}/v1"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


def test_work_that_is_running_is_measured_for_a_time(standin):
    standin.draw(300)
    result = result_of("record", "--duration", "1s", "-o", "r.twr")
    assert 1 <= result["duration_s"] < 1.5 and holds(result["total"], 300 * result["duration_s"])
    assert result["total"]["idle_w"] is None and result["complete"]
    assert result_of("analyze", "r.twr")["total"] == result["total"]


@pytest.mark.parametrize("ending", ["its end", "Ctrl-C"])
def test_a_process_is_followed_on_its_own_gpu(standin, ending):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as work:
        standin.set(f"gpus=2,holder={work.pid}")
        command = [PROGRAM, "record", "--pid", str(work.pid), "--json", "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as record:
            assert "recording while" in record.stderr.readline()
            record.send_signal(signal.SIGINT) if ending == "Ctrl-C" else work.stdin.close()
            result = json.load(record.stdout)
        assert record.returncode == 0 and (ending == "its end" or work.poll() is None)
    assert [device["id"] for device in result["devices"] if device["in_total"]] == ["gpu1"]
    assert_refused(truewatt("record", "--pid", work.pid), 1, "no process")


def test_vllm_counts_as_it_goes_on_each_engine(standin, server):
    standin.set(f"holder={os.getpid()}")
    standin.draw(300)
    server.page = lambda: "".join(
        f'vllm:{name}_total{{engine="{engine}",model_name="m"}} {int(rate * time.monotonic())}.0\n'
        for engine in "01"
        for name, rate in (("generation_tokens", 500), ("prompt_tokens", 2000), ("prefix_cache_hits", 1000))
    )
    result = result_of("record", "--duration", "2s", "--tokens-from", server.url)
    assert result["per_token"]["gross"]["energy_wh"] == pytest.approx(0.3 / 3600, rel=0.05)
    tokens = result["tokens"]
    assert [tokens["input"], tokens["cached"]] == pytest.approx([4 * tokens["output"], 2 * tokens["output"]], rel=0.02)


def pages(server, *texts):
    """The first is for the check before the recording starts, and the last stays."""
    left = [texts[0], *texts]
    server.page = lambda: left.pop(0) if len(left) > 1 else left[0]


def sglang(tokens, running):
    return (
        f'sglang:generation_tokens_total{{model_name="m"}} {tokens}\nsglang:num_running_reqs{{tp_rank="0"}} {running}\n'
    )


def test_a_request_that_began_earlier_is_left_out_and_a_restart_loses_nothing(standin, server):
    pages(server, sglang(50, 1), sglang(9050, 0), sglang(9150, 0), sglang(30, 0))
    result = result_of("record", "--duration", "2.2s", "--tokens-from", server.url)
    tokens = result["tokens"]
    assert tokens["output"] == 130 and tokens["start_s"] >= 0.5
    assert holds(result["per_token"]["gross"], IDLE_W * (tokens["end_s"] - tokens["start_s"]) / 130)


@pytest.mark.parametrize("stages", [3, 2])
def test_llama_cpp_counts_a_request_only_once_it_has_ended(standin, server, real_data, stages):
    pages(server, *(path.read_text() for path in sorted(real_data.glob("requests/llamacpp-*.prom"))[:stages]))
    result = result_of("record", "--duration", "1.2s", "--tokens-from", server.url)
    if stages == 3:
        assert (result["tokens"]["input"], result["tokens"]["output"]) == (38, 48)
    else:
        assert result["per_token"] is None and "imprecise" in codes(result)


def test_a_page_with_no_counters_is_refused_at_once(standin, server):
    pages(server, "up 1\n")
    assert_refused(truewatt("record", "--tokens-from", server.url), 1, "no token counters", "--metrics")

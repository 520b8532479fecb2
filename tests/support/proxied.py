"""A running proxy, and an upstream that a test plays by hand."""

import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.request import urlopen

from evidence.program import PROGRAM
from harness import wait_until


class Proxy:
    def __init__(self, upstream, *options):
        self.log = Path("proxy.log")
        with self.log.open("w") as log:
            command = [PROGRAM, "proxy", "--upstream", upstream, "--listen", "127.0.0.1:0", *map(str, options)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(lambda: "metrics are at" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url, self.metrics_url = re.findall(r"(?:passing|are at) (\S+)", self.log.read_text())
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=20)

    def page(self):
        with urlopen(self.metrics_url, timeout=20) as answer:
            return answer.read().decode()

    def sum_of(self, name, **labels):
        found = re.findall(rf"^truewatt_{name}_total(\{{.*\}})? (\S+)$", self.page(), re.MULTILINE)
        return sum(float(value) for has, value in found if all(f'{k}="{v}"' in has for k, v in labels.items()))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self.log.read_text()


class Upstream:
    def __init__(self):
        self.door = socket.create_server(("127.0.0.1", 0))
        self.door.settimeout(20)
        self.url = f"http://127.0.0.1:{self.door.getsockname()[1]}"

    def accept(self):
        connection, _ = self.door.accept()
        connection.settimeout(20)
        return connection


def receive(connection, count=None):
    """So many bytes, or all until it closes."""
    got = bytearray()
    while (count is None or len(got) < count) and (more := connection.recv(count - len(got) if count else 1 << 16)):
        got += more
    return bytes(got)


def post(body=b"{}", path="/v1/chat/completions", headers=""):
    return f"POST {path} HTTP/1.1\r\nHost: here\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def answer(body, headers="Content-Type: application/json\r\n", status="200 OK"):
    return f"HTTP/1.1 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-TYPE:  text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%X\r\n%s\r\n" % (len(data), data)

"""truewatt serve, on a port of the test's own."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from evidence.program import PROGRAM

PACKAGING = Path(__file__).parents[2] / "packaging"


@contextmanager
def serving(*options):
    with subprocess.Popen([PROGRAM, "serve", "--listen", ":0", *options], stderr=subprocess.PIPE, text=True) as daemon:
        try:
            daemon.port = int(
                next(re.search(r"127.0.0.1:(\d+)", line)[1] for line in daemon.stderr if "http://" in line)
            )
            yield daemon
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def get(port, path="/metrics"):
    return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=20).read().decode()


def metrics(daemon):
    return {
        line.rpartition(" ")[0]: float(line.split()[-1]) for line in get(daemon.port).splitlines() if line[0] != "#"
    }

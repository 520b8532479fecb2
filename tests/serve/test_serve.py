"""The exporter and the local daemon, on loopback and sockets of the tests' own."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest

from evidence.program import PROGRAM
from exporter import PACKAGING, get, metrics, serving
from harness import assert_refused, plain_build, truewatt, wait_until
from machine import measure, watts

ENERGY = 'truewatt_energy_joules_total{device="gpu0"}'


@pytest.fixture(autouse=True)
def short_socket_path(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.setenv("TRUEWATT_SOCKET", f"{folder}/socket")
        yield


@plain_build
def test_real_prometheus_sees_the_true_increase_through_a_driver_restart(standin):
    standin.set("restart_at=12")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with serving() as daemon:
        scrape = {
            "job_name": "t",
            "scrape_interval": "250ms",
            "static_configs": [{"targets": [f"127.0.0.1:{daemon.port}"]}],
        }
        Path("config.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
        command = [
            "prometheus",
            "--config.file=config.yml",
            "--storage.tsdb.path=db",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as prometheus:
            try:
                for step in range(60):
                    standin.draw(200 if step % 3 else 500)
                    time.sleep(0.33)
                end, wall = time.clock_gettime(time.CLOCK_BOOTTIME), time.time()
                answer = get(port, f"/api/v1/query?time={wall}&query={quote(f'increase({ENERGY}[10s])')}")
                panels = json.loads((PACKAGING / "grafana-dashboard.json").read_text())["panels"]
                for query in (
                    target["expr"].replace("$__rate_interval", "5s").replace("$__range", "5s")
                    for panel in panels
                    for target in panel["targets"]
                ):
                    assert json.loads(get(port, f"/api/v1/query?query={quote(query)}"))["data"]["result"], query
            finally:
                prometheus.terminate()
        assert metrics(daemon)['truewatt_sensor_restarts_total{device="gpu0"}'] == 1
    increase = float(json.loads(answer)["data"]["result"][0]["value"][1])
    print(increase / standin.energy_between(end - 10, end))
    assert increase == pytest.approx(standin.energy_between(end - 10, end), rel=0.02)


@pytest.mark.parametrize(("folder", "job_id"), [("job_42", "42"), ("s5K1R9TB2XQ700", "s5K1R9TB2XQ700")])
def test_groups_and_idle_add_up_and_any_label_passes_promtool(standin, machine, folder, job_id):
    standin.set("holder=11,second=12")
    machine.files("proc/11", comm="train", cgroup=f"0::/system.slice/slurmstepd.scope/{folder}/step_0")
    machine.files("proc/12", comm="odd", cgroup='0::/a"b\\c\x1b')
    with serving() as daemon:
        standin.draw(472)
        wait_until(lambda: metrics(daemon)[ENERGY] > 1500)
        page, found = get(daemon.port), metrics(daemon)
    done = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    groups = {key: joules for key, joules in found.items() if "group_energy" in key}
    job = next(joules for key, joules in groups.items() if f'kind="slurm_job",group="{job_id}"' in key)
    assert job / sum(groups.values()) == pytest.approx(0.75, abs=0.02)
    assert sum(groups.values()) + found[ENERGY.replace("energy", "idle_energy")] == pytest.approx(found[ENERGY], abs=2)


def test_work_with_no_known_holder_is_not_idle(standin):
    with serving() as daemon:
        wait_until(lambda: metrics(daemon).get(ENERGY, 0) > 100)
        standin.draw(572)
        wait_until(lambda: metrics(daemon)[ENERGY] > 2000)
        found = metrics(daemon)
    unknown = sum(joules for key, joules in found.items() if "group_energy" in key and "unknown" in key)
    assert unknown > 0.6 * found[ENERGY]


def test_dcgm_names_can_be_read_as_dcgm_exporters(standin):
    with serving("--dcgm-names") as daemon:
        Path("page").write_text("".join(line for line in get(daemon.port).splitlines(True) if "DCGM" in line))
    assert json.loads(truewatt("analyze", "page", "--json", "-").stdout)["total"]["mean_w"] == pytest.approx(72, abs=1)


@plain_build
def test_rude_clients_cost_no_samples_and_little_memory(standin):
    def memory_kib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1])

    with serving() as daemon, ExitStack() as sockets:
        began, before, memory = time.monotonic(), metrics(daemon), memory_kib()
        for _ in range(600):
            sockets.enter_context(socket.create_connection(("127.0.0.1", daemon.port))).send(b"GET /metr")
        with socket.create_connection(("127.0.0.1", daemon.port)) as greedy:
            greedy.sendall(b"GET /" + b"a" * 20_000_000)
            assert b" 431 " in greedy.recv(100)
        with ThreadPoolExecutor(100) as scrapers:
            assert all(ENERGY in page for page in scrapers.map(lambda _: get(daemon.port), range(1000)))
        time.sleep(max(0, began + 4 - time.monotonic()))
        after, elapsed = metrics(daemon), time.monotonic() - began
        assert memory_kib() - memory < 4096
    reads = 'truewatt_reads_total{device="gpu0"}'
    assert (after[reads] - before[reads]) / elapsed > 0.9 * 2 * 52
    assert after[ENERGY] - before[ENERGY] == pytest.approx(72 * elapsed, rel=0.06)


def ask(request, user=None, groups=()):
    """From another process, whose credentials the daemon gets from the kernel."""
    script = (
        "import socket,sys; s=socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); s.send(sys.argv[2].encode());"
        "print(s.recv(9999).decode(), end='', flush=True); input()"
    )
    command = ["/usr/bin/python3", "-c", script, os.environ["TRUEWATT_SOCKET"], request + "\n"]
    identity = {"user": user, "group": user, "extra_groups": groups} if user else {}
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        cwd="/",
        **identity,
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be other users")
@pytest.mark.parametrize(
    ("options", "groups", "answer"),
    [
        ([], [4242], "turned off"),
        (["--cap-group", "4242"], [], "not in the group"),
        (["--cap-group", "4242"], [4242], "ok"),
    ],
)
def test_only_the_named_group_can_set_a_cap(standin, options, groups, answer):
    with serving(*options):
        with ask("cap GPU-a0000000-0000-0000-0000-000000000000 300", 65534, groups) as caller:
            assert answer in caller.stdout.readline()
            assert standin.settings()[0] == (300 if answer == "ok" else 650)
        wait_until(lambda: standin.settings()[0] == 650)


def test_limit_goes_through_the_daemon_when_it_is_denied(standin):
    with serving("--cap-group", str(os.getegid())):
        standin.set("refuse=0")
        assert truewatt("limit", "--power", "300W", "--", "cp", f"{standin.power}.settings", "seen").returncode == 0
        assert standin.settings()[0] == 650
        assert_refused(truewatt("limit", "--clock", "1200", "--", "true"), 125, "permission")
    shutil.copy("seen", f"{standin.power}.settings")
    assert standin.settings()[0] == 300


def test_run_reads_rapl_through_the_daemon_unasked_and_coarsely(machine, monkeypatch):
    machine.zone("intel-rapl:0", "package-0", 80)
    machine.zone("intel-rapl:0:0", "dram", 20)
    with serving(), socket.socket(socket.AF_UNIX) as link:
        monkeypatch.setenv("TRUEWATT_SYSROOT", "nothing-here")
        assert watts(measure(3)) == pytest.approx({"cpu0": 80, "dram0": 20}, rel=0.02)
        link.connect(os.environ["TRUEWATT_SOCKET"])
        began = time.monotonic()
        seen = {link.send(b"read\n") and json.loads(link.recv(9999))["devices"][0]["joules"] for _ in range(2000)}
        assert len(seen) <= 10 * (time.monotonic() - began) + 2


@plain_build
def test_the_systemd_unit_is_valid():
    Path("truewatt.service").write_text(
        (PACKAGING / "truewatt.service").read_text().replace("ExecStart=truewatt", f"ExecStart={PROGRAM}")
    )
    done = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", "./truewatt.service"], capture_output=True, text=True
    )
    assert (done.returncode, "truewatt.service" in done.stderr) == (0, False), done.stderr

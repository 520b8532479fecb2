"""Sensors behind a server or another program: Redfish, dcgm-exporter and external meters."""

import base64
import json
import os
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from evidence.program import holds
from harness import IDLE_W, WORK, assert_refused, by_id, codes, output_of, truewatt
from machine import counted, measure, watts


class Pages(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        if isinstance(page, str):
            self.send_response(308)
            self.send_header("Location", page)
            self.end_headers()
            return
        allowed = self.headers["Authorization"] == self.server.secret
        content = page() if callable(page) else json.dumps(page)
        self.send_response(401 if not allowed else 200 if page else 404)
        self.end_headers()
        self.wfile.write(content.encode())


@pytest.fixture
def server(machine):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    server.pages, server.secret, server.url = {}, None, f"http://127.0.0.1:{server.server_port}"
    server.handle_error = lambda *_: None
    server.start = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start
    yield server
    server.shutdown()
    server.server_close()


def link(path):
    return {"@odata.id": path}


def chassis(server, name, pages, **keys):
    base = f"/redfish/v1/Chassis/{name}"
    server.pages.setdefault("/redfish/v1/Chassis", {"Members": []})["Members"].append(link(base))
    server.pages[base] = {key: link(f"{base}/{key}") for key in pages if "/" not in key} | keys
    server.pages |= {f"{base}/{key}": page for key, page in pages.items()}


NODE = "/redfish/v1/Chassis/1"
REDFISH_FORMS = {
    "environment": {"EnvironmentMetrics": {"PowerWatts": {"Reading": 840}, "EnergykWh": {"Reading": 36166}}},
    "old": {
        "EnvironmentMetrics": {"PowerWatts": {"Reading": None}},
        "Power": {"PowerControl": [{"PowerConsumedWatts": 840}]},
    },
    "sensors": {
        "Sensors": {"Members": [link(f"{NODE}/Sensors/CPUPower"), link(f"{NODE}/Sensors/TotalPower")]},
        "Sensors/CPUPower": {"Id": "CPUPower", "ReadingType": "Power", "Reading": 90},
        "Sensors/TotalPower": {"Id": "TotalPower", "ReadingType": "Power", "Reading": 840},
    },
    "supplies": {
        "PowerSubsystem": {"PowerSupplies": link(f"{NODE}/S/all")},
        "S/all": {"Members": [link(f"{NODE}/S/1"), link(f"{NODE}/S/2")]},
        **{f"S/{i}": {"Metrics": link(f"{NODE}/S/{i}/M")} for i in (1, 2)},
        **{f"S/{i}/M": {"InputPowerWatts": {"Reading": 420}} for i in (1, 2)},
    },
}


@pytest.mark.parametrize("form", REDFISH_FORMS)
def test_redfish_gives_the_node_and_not_a_board_in_it(server, form):
    chassis(server, "HGX", {"EnvironmentMetrics": {"PowerWatts": {"Reading": 500}}})
    chassis(server, "1", REDFISH_FORMS[form], Links={"ComputerSystems": [link("/redfish/v1/Systems/1")]})
    server.start()
    result = measure(0.5, "--redfish", server.url)
    assert (result["boundary"], result["total"]["mean_w"]) == ("node", pytest.approx(840, rel=0.01))


def test_redfish_verifies_the_certificate_and_keeps_the_password_to_itself(server):
    subject = ("-subj", "/CN=bmc", "-addext", "subjectAltName=IP:127.0.0.1")
    output_of("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", *subject)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.secret = "Basic " + base64.b64encode(b"admin:hunter:2").decode()
    chassis(server, "1", REDFISH_FORMS["old"])
    server.start()
    Path("login").write_text("admin:hunter:2\n")
    address = ("--redfish", server.url.removeprefix("http://"))
    assert_refused(truewatt("sensors", *address, "--redfish-credentials", "login"), 1, "--redfish-ca")
    assert_refused(truewatt("sensors", *address, "--redfish-ca", "cert"), 1, "HTTP 401")
    result = measure(0.1, *address, "--redfish-ca", "cert", "--redfish-credentials", "login", "-o", "run.twr")
    assert counted(result) == {"redfish"}
    assert b"hunter" not in json.dumps(result).encode() + Path("run.twr").read_bytes()


def test_a_hung_bmc_delays_no_gpu(server, standin):
    standin.set("")
    hung = threading.Event()

    def power():
        if Path("started").exists():
            hung.wait(20)
        return json.dumps({"PowerWatts": {"Reading": 840}})

    chassis(server, "1", {"EnvironmentMetrics": power})
    server.start()
    result = standin.run("sh", "-c", f"touch started; {WORK} 0 400 2", options=("--redfish", server.url))
    hung.set()
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.02)
    assert not [w for w in result["warnings"] if w["code"] == "gap" and w["message"].startswith("gpu0")]


def test_dcgm_exporter_with_mig_and_a_slow_refresh(server, standin):
    standin.draw(IDLE_W)
    start = time.clock_gettime(time.CLOCK_BOOTTIME)

    def metrics():
        refreshed = start + (time.clock_gettime(time.CLOCK_BOOTTIME) - start) // 1
        labels = [f'gpu="0",UUID="GPU-a",modelName="NVIDIA A100",GPU_I_ID="{i}",pod="a \\"b\\"}}"' for i in (1, 2)]
        millijoules = 1e9 + 1000 * standin.energy_between(start, refreshed)
        return "# HELP x\n" + "".join(
            f"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{{{one}}} {millijoules:.0f}\n" for one in labels
        )

    server.pages["/metrics"] = metrics
    server.start()
    result = standin.run(WORK, 0, 300, 4, options=("--dcgm-exporter", server.url))
    assert counted(result) == {"gpu0"} and holds(result["total"], standin.true_energy())
    assert result["total"]["energy_j"] == pytest.approx(standin.true_energy(), rel=0.1)
    assert_refused(truewatt("sensors", "--dcgm-exporter", server.url + "/other"), 1, "HTTP 404")


METER = "import time\nprint('watts', flush=True)\nwhile True: print({}, flush=True); time.sleep(0.05)"


@pytest.mark.parametrize("line", ["'0.5 kW'", "f'{time.time()},500'", "f'{time.monotonic() * 500 / 3600} Wh'"])
def test_a_meter_is_a_command(machine, line):
    Path("meter.py").write_text(METER.format(line))
    result = measure(1, "--meter", f"echo $$ > pid; exec {sys.executable} meter.py")
    assert (result["boundary"], result["total"]["mean_w"]) == ("node", pytest.approx(500, rel=0.03))
    assert not Path(f"/proc/{Path('pid').read_text().strip()}").exists()


def test_meters_are_feeds_that_add_up_and_one_may_be_a_pipe(machine):
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDWR | os.O_NONBLOCK)
    machine.updates.append(lambda _: os.write(pipe, b"300\n"))
    machine.zone("intel-rapl:0", "psys", 100)
    result = measure(0.5, "--meter", "pipe", "--meter", "while echo 200; do sleep 0.1; done")
    machine.close()
    os.close(pipe)
    assert (counted(result), result["total"]["mean_w"]) == ({"meter0", "meter1"}, pytest.approx(500, rel=0.01))
    assert watts(result)["psys"] > 0


def test_a_meter_that_fails_is_told(machine):
    assert_refused(truewatt("run", "--meter", "echo 231,4", "--", "true"), 125, "ended without", "'231,4'")
    result = measure(3, "--meter", "for i in $(seq 18); do echo 200; sleep 0.1; done")
    assert not result["complete"] and "incomplete" in codes(result)
    assert by_id(result["devices"])["meter"]["energy_j"] < 500


def power_sensor(name, reading, context="VoltageRegulator"):
    return {"Name": name, "ReadingType": "Power", "Reading": reading, "PhysicalContext": context}


def test_redfish_finds_the_node_among_boards_pages_and_redirects(server):
    chassis(server, "HGX", {"EnvironmentMetrics": {"PowerWatts": {"Reading": 825}}}, ChassisType="Zone")
    pages = {
        "Sensors": f"{NODE}/Sensors/",
        "Sensors/": {
            "Members": [link(f"{NODE}/Sensors/GPUPower")],
            "Members@odata.nextLink": f"{NODE}/Sensors/?$skip=1",
        },
        "Sensors/?$skip=1": {"Members": [link(f"{NODE}/Sensors/PWR_SYSTEM")]},
        "Sensors/GPUPower": power_sensor("TotalGPU Power", 184, "GPUSubsystem"),
        "Sensors/PWR_SYSTEM": power_sensor("PWR_SYSTEM", 1950),
    }
    chassis(server, "1", pages, ChassisType="Other")
    server.start()
    assert measure(0.1, "--redfish", server.url)["total"]["mean_w"] == pytest.approx(1950, rel=0.01)
    assert_refused(
        truewatt("run", "--redfish", f"{server.url}/redfish/v1/Chassis/HGX", "--", "true"), 125, "whole node"
    )


def test_redfish_follows_no_redirect_to_another_server(server):
    chassis(server, "1", REDFISH_FORMS["old"])
    server.pages["/elsewhere"] = server.pages["/redfish/v1/Chassis"]
    server.pages["/redfish/v1/Chassis"] = f"http://localhost:{server.server_port}/elsewhere"
    server.start()
    assert_refused(truewatt("run", "--redfish", server.url, "--", "true"), 125, "HTTP 308")


def test_dcgm_exporter_4_9_counts_in_joules(server):
    def page():
        tick, labels = int(4 * time.monotonic()), '{gpu="0",UUID="GPU-1"}'
        return f"DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL{labels} {85 * tick}\nDCGM_FI_DEV_SM_CLOCK_HERTZ{labels} 1.98e9\n"

    server.pages["/metrics"] = page
    server.start()
    result = measure(3, "--dcgm-exporter", server.url)
    assert result["total"]["mean_w"] == pytest.approx(340, rel=0.15)
    assert result["devices"][0]["status"]["sm_clock_mhz"]["max"] == pytest.approx(1980)

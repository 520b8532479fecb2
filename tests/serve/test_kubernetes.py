"""The chart and the names of pods, with a real API server and Prometheus. The test plays the kubelet."""

import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest

from exporter import PACKAGING, get, metrics, serving
from harness import IDLE_W, assert_refused, truewatt, wait_until

TOOLS = Path(__file__).parents[2] / "build/kubernetes/bin"
CHART = PACKAGING / "helm/truewatt"
needs_tools = pytest.mark.skipif(not (TOOLS / "helm").exists(), reason="run scripts/install-kubernetes")


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(program, flags):
    with Path(f"{Path(program).name}.log").open("w") as log:
        words = [program, *(f"--{name}={value}" for name, value in flags.items())]
        with subprocess.Popen(words, stdout=log, stderr=log) as process:
            try:
                yield process
            finally:
                process.kill()


class Cluster:
    def __init__(self, port, process):
        self.port, self.process, self.url = port, process, f"https://127.0.0.1:{port}"

    def call(self, path, body=None, method=None, token="admin"):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        opener = build_opener(ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile="ca.crt")))
        request = Request(self.url + path, body and json.dumps(body).encode(), headers, method=method)
        return json.load(opener.open(request, timeout=20))

    def is_ready(self):
        try:
            return bool(self.call("/api/v1/namespaces/default") and self.call("/api/v1/namespaces/kube-system"))
        except OSError:
            return False

    def start_container(self, space, pod, container_id):
        status = {"name": "main", "containerID": f"containerd://{container_id}"}
        self.call(f"/api/v1/namespaces/{space}/pods/{pod}/status", {"status": {"containerStatuses": [status]}}, "PATCH")

    def add_pod(self, space, name, owner, labels):
        self.call("/api/v1/namespaces", {"metadata": {"name": space}})
        owners = [{"apiVersion": "apps/v1", "kind": owner[0], "name": owner[1], "uid": "1", "controller": True}]
        spec = {"nodeName": "n1", "containers": [{"name": "main", "image": "none"}]}
        metadata = {"name": name, "ownerReferences": owners, "labels": labels}
        self.call(f"/api/v1/namespaces/{space}/pods", {"metadata": metadata, "spec": spec})


@pytest.fixture
def cluster():
    client, peer, port = free_ports(3)
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certificate.split(), "-keyout", "key", "-out", "ca.crt"], check=True, capture_output=True)
    Path("tokens").write_text("admin,admin,1,system:masters\n")
    store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    etcd = dict.fromkeys(("listen-client-urls", "advertise-client-urls"), store) | {"listen-peer-urls": peers}
    server = dict.fromkeys(
        ("tls-private-key-file", "service-account-key-file", "service-account-signing-key-file"), "key"
    )
    server |= dict.fromkeys(("bind-address", "advertise-address"), "127.0.0.1")
    server |= {
        "etcd-servers": store,
        "secure-port": port,
        "tls-cert-file": "ca.crt",
        "token-auth-file": "tokens",
        "authorization-mode": "RBAC",
        "service-account-issuer": "test",
        "endpoint-reconciler-type": "none",
        "disable-admission-plugins": "ServiceAccount",
    }
    with running(TOOLS / "etcd", etcd), running(TOOLS / "kube-apiserver", server) as process:
        found = Cluster(port, process)
        wait_until(found.is_ready, 120)
        yield found


def helm(*words):
    done = subprocess.run(
        [TOOLS / "helm", *words], env=os.environ | {"HOME": os.getcwd()}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def cgroup_of(container_id):
    pod = "kubepods-burstable-pod0b1c2d3e_0000_4000_8000_000000000001.slice"
    return f"0::/kubepods.slice/kubepods-burstable.slice/{pod}/cri-containerd-{container_id}.scope"


@needs_tools
def test_the_chart_gives_energy_by_namespace_through_an_outage_and_a_restart(cluster, standin, machine, monkeypatch):
    access = ("--kube-apiserver", cluster.url, "--kube-token", "admin", "--kube-ca-file", "ca.crt")
    helm("install", "tw", CHART, "--set", "image=truewatt", *access)
    helm("install", "plain", CHART, "--set", "image=truewatt,pods=false,runtimeClassName=nvidia", *access)
    token = cluster.call("/api/v1/namespaces/default/serviceaccounts/tw/token", {"spec": {}})["status"]["token"]
    with pytest.raises(HTTPError, match="403"):
        cluster.call("/api/v1/secrets", token=token)
    Path("account").mkdir()
    Path("account/token").write_text(token)
    shutil.copy("ca.crt", "account")
    monkeypatch.setenv("TRUEWATT_SERVICE_ACCOUNT", "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))

    cluster.add_pod("vision", "train-5d4f8-x2x9k", ("ReplicaSet", "train-5d4f8"), {"pod-template-hash": "5d4f8"})
    cluster.add_pod("speech", "serve-0", ("StatefulSet", "serve"), {})
    standin.set("holder=11,second=12")
    for process, space, pod, digit in ((11, "vision", "train-5d4f8-x2x9k", "a"), (12, "speech", "serve-0", "b")):
        cluster.start_container(space, pod, 64 * digit)
        machine.files(f"proc/{process}", comm="python", cgroup=cgroup_of(64 * digit))
    template = cluster.call("/apis/apps/v1/namespaces/default/daemonsets/tw")["spec"]["template"]
    options = [word.replace("$(NODE_NAME)", "n1") for word in template["spec"]["containers"][0]["args"][2:]]

    (port,) = free_ports(1)

    def query(text, at=""):
        return json.loads(get(port, f"/api/v1/query?time={at}&query={quote(text)}"))["data"]["result"]

    cluster.process.send_signal(signal.SIGSTOP)
    with serving(*options) as daemon:
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "250ms"},
            "rule_files": [str(CHART / "rules.yaml")],
            "scrape_configs": [{"job_name": "t", "static_configs": [{"targets": [f"127.0.0.1:{daemon.port}"]}]}],
        }
        Path("config.yml").write_text(json.dumps(config))
        flags = {"config.file": "config.yml", "storage.tsdb.path": "db", "web.listen-address": f"127.0.0.1:{port}"}
        with running("prometheus", flags):
            wait_until(lambda: "ready to receive" in Path("prometheus.log").read_text() and query("up == 1"))
            start = time.clock_gettime(time.CLOCK_BOOTTIME)
            standin.draw(472)
            wait_until(lambda: sum(joules for key, joules in metrics(daemon).items() if "group_energy" in key) > 1500)
            assert "pod_energy" not in get(daemon.port)
            cluster.process.send_signal(signal.SIGCONT)
            machine.files("proc/11", cgroup=cgroup_of(64 * "c"))
            wait_until(lambda: len(query("truewatt_estimated_pod_energy_joules_total > 0")) == 2)
            cluster.start_container("vision", "train-5d4f8-x2x9k", 64 * "c")
            wait_until(lambda: query("sum(truewatt_estimated_pod_energy_joules_total) > 7000"))
            standin.draw(IDLE_W)
            end = time.clock_gettime(time.CLOCK_BOOTTIME)
            wait_until(lambda: query("sum(increase(truewatt_estimated_group_energy_joules_total[3s])) == 0"))
            # Between scrapes, increase() extrapolates, which shows in a series as short as this.
            rule = json.loads(get(port, "/api/v1/rules"))["data"]["groups"][0]["rules"][0]
            found = query(rule["query"], query("timestamp(up)")[0]["value"][1])
            assert len(query(rule["name"])) == 2
            workloads = query("namespace_workload:truewatt_estimated_pod_energy_joules:rate5m")
    work_j = standin.energy_between(start, end) - IDLE_W * (end - start)
    joules = {one["metric"]["namespace"]: float(one["value"][1]) for one in found}
    assert joules == pytest.approx({"vision": 0.75 * work_j, "speech": 0.25 * work_j}, rel=0.02)
    kinds = {one["metric"]["workload"]: one["metric"]["workload_kind"] for one in workloads}
    assert kinds == {"train": "Deployment", "serve": "StatefulSet"}


@needs_tools
def test_the_operators_objects_keep_the_pods_labels_and_have_the_rules():
    text = helm(
        "template", "tw", CHART, "--set", "image=t,prometheusOperator.enabled=true,prometheusOperator.labels.a=b"
    )
    assert "honorLabels: true" in text and text.count("record:") == 3 and text.count("\n    a: b\n") == 2


def test_outside_a_pod_it_says_what_it_needs(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert_refused(truewatt("serve", "--simulate", "a100", "--kubernetes", "n1"), 1, "service account")
    assert_refused(truewatt("serve", "--simulate", "a100", "--kubernetes", "n1&watch=1"), 2, "no node's name")

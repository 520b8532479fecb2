"""RAPL, on a powercap tree whose counters a thread keeps moving."""

import json
import threading
import time
from contextlib import contextmanager

import pytest

from harness import add_zone, assert_refused, by_id, codes, replace_text, truewatt


@pytest.fixture(autouse=True)
def no_gpu(standin):
    standin.set("init=9")


@contextmanager
def drawing(watts_of_file, wrap_uj):
    stop = threading.Event()

    def count():
        start = time.monotonic()
        while not stop.wait(0.001):
            for file, watts in watts_of_file.items():
                replace_text(file, f"{int(watts * 1e6 * (time.monotonic() - start)) % wrap_uj}\n")

    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def measure(seconds, *options):
    done = truewatt("run", "--json", "-", *options, "--", "sleep", seconds)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_each_joule_is_counted_once(tmp_path):
    zones = {
        ("intel-rapl:0", "package-1"): 100,
        ("intel-rapl:0:0", "core"): 70,
        ("intel-rapl:0:1", "dram"): 20,
        ("intel-rapl:1", "package-0"): 50,
        ("intel-rapl:2", "psys"): 300,
        ("intel-rapl-mmio:0", "package-0"): 50,
    }
    with drawing({add_zone(tmp_path / "root", *zone): watts for zone, watts in zones.items()}, 262143328851):
        result = measure(1.5)
    devices = by_id(result["devices"])
    assert {name for name, device in devices.items() if device["in_total"]} == {"cpu0", "cpu1", "dram1"}
    assert result["total"]["mean_w"] == pytest.approx(170, rel=0.03)
    assert (devices["cpu1"]["mean_w"], devices["psys"]["mean_w"]) == pytest.approx((100, 300), rel=0.03)
    assert result["boundary"] == "cpu"


@pytest.mark.parametrize("options", [[], ["--rate", "0.1"]])
def test_wraps_are_undone_at_any_rate(tmp_path, options):
    file = add_zone(tmp_path / "root", "intel-rapl:0", "package-0", most=100_000_000)
    with drawing({file: 100}, 100_000_000):
        result = measure(2.5, *options)
    assert result["total"]["mean_w"] == pytest.approx(100, rel=0.02)
    assert "counter_restart" not in codes(result)


def test_a_dead_counter_never_gives_zero_joules(tmp_path):
    add_zone(tmp_path / "root", "intel-rapl:0", "package-0")
    assert_refused(truewatt("run", "--json", "-", "--", "sleep", 0.2), 125, "never rises")


def test_an_unreadable_zone_is_named_with_its_remedy(tmp_path, standin):
    add_zone(tmp_path / "root", "intel-rapl:0", "package-0").unlink()
    standin.set("card=a100")
    result = measure(0.1)
    assert result["boundary"] == "gpu"
    assert any(w["code"] == "not_covered" and "chmod" in w["message"] for w in result["warnings"])


def test_cpu_joins_the_total_unless_the_job_holds_part_of_the_node(tmp_path, standin, monkeypatch):
    standin.set("gpus=2,card=a100")
    with drawing({add_zone(tmp_path / "root", "intel-rapl:0", "package-0"): 100}, 262143328851):
        assert measure(0.1)["boundary"] == "components"
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
        assert measure(0.1)["boundary"] == "gpu"

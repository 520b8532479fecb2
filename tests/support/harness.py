"""What the command-line tests share: the program, stand-in hardware, and the truth behind it."""

import json
import os
import sqlite3
import struct
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM

WORK = str(BUILD / "bin" / "standin-work")
JOB = str(BUILD / "bin" / "standin-job")
IDLE_W = 72
plain_build = pytest.mark.skipif(BUILD.name != "dev", reason="needs the product as users get it")


def truewatt(*arguments, **options):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def simulated(*command, options=()):
    """The result of a command on the simulator, and the finished process."""
    done = truewatt("run", "--simulate", "v100", "--json", "result.json", *options, "--", *command)
    return json.loads(Path("result.json").read_text()), done


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def counts(result):
    return {region["name"]: region["count"] for region in result["regions"]}


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def by_id(items):
    return {item.get("id", item.get("name")): item for item in items}


def assert_refused(done, status, *words):
    """A refusal has the given status, prints no result, and has a cause with these words and a remedy."""
    assert done.returncode == status, done.stderr
    assert done.stdout == ""
    assert "\nto fix: " in done.stderr
    for word in words:
        assert word in done.stderr, done.stderr


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def query(recording, sql):
    with closing(sqlite3.connect(recording, timeout=10)) as database:
        return database.execute(sql).fetchall()


class Standin:
    """The stand-in NVIDIA driver, for the programs that a test starts."""

    def __init__(self, folder, monkeypatch):
        self.power = folder / "true-power"
        self.recording = folder / "standin.twr"
        self.monkeypatch = monkeypatch
        monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "standin"))
        monkeypatch.setenv("STANDIN_POWER", str(self.power))

    def set(self, settings):
        self.monkeypatch.setenv("STANDIN", settings)

    def preload_kernel(self, **settings):
        self.monkeypatch.setenv("LD_PRELOAD", str(BUILD / "lib/libstandin-kernel.so"))
        for name, value in settings.items():
            self.monkeypatch.setenv(f"STANDIN_{name.upper()}", str(value))

    def run(self, *command, options=()):
        done = truewatt("run", "-o", self.recording, "--force", "--json", "-", *options, "--", *command)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def true_energy(self, gpu=0):
        """Of the last run's command, from its start to its exit."""
        facts = dict(query(self.recording, "SELECT key, value FROM facts WHERE owner = 'run'"))
        start, end = int(facts["start_ns"]) * 1e-9, int(facts["end_ns"]) * 1e-9
        return self.energy_between(start, end, gpu)

    def draw(self, watts, gpu=0):
        """From now on."""
        with open(os.open(self.power, os.O_RDWR | os.O_CREAT), "r+b", buffering=0) as file:
            count = struct.unpack("Q", file.read(8).ljust(8, b"\0"))[0]
            os.pwrite(
                file.fileno(), struct.pack("ddd", time.clock_gettime(time.CLOCK_BOOTTIME), gpu, watts), 8 + 24 * count
            )
            os.pwrite(file.fileno(), struct.pack("Q", count + 1), 0)

    def settings(self, gpu=0):
        """The cap in watts, two clock locks, two application clocks, persistence and compute mode."""
        limit, *others = struct.unpack_from("7I", Path(f"{self.power}.settings").read_bytes(), 32 * gpu)
        return [limit / 1000, *others]

    def energy_between(self, start, end, gpu=0):
        data = self.power.read_bytes()
        joules, watts = IDLE_W * (end - start), IDLE_W
        for at, its_gpu, new in struct.iter_unpack("ddd", data[8 : 8 + 24 * struct.unpack_from("Q", data)[0]]):
            if its_gpu == gpu:
                joules += (new - watts) * (end - min(max(at, start), end))
                watts = new
        return joules


def add_zone(root, folder, name, most=262143328850, energy=1000):
    zone = root / "sys/class/powercap" / folder
    zone.mkdir(parents=True)
    for file, value in (("name", name), ("max_energy_range_uj", most), ("energy_uj", energy)):
        (zone / file).write_text(f"{value}\n")
    return zone / "energy_uj"


def replace_text(path, text):
    draft = path.with_suffix(".new")
    draft.write_text(text)
    os.replace(draft, path)

"""tune, on devices whose caps are files."""

import json
import os
import sys
from pathlib import Path

import pytest

from evidence.program import BUILD
from harness import truewatt

# It draws all that it may, and slows only below 200 W.
JOB = """
import pathlib, sys, time, truewatt
joules = seconds = 0
for _ in range(700):
    watts = int(pathlib.Path(sys.argv[1]).read_text() or 300e6) / 1e6
    with truewatt.region("step"):
        time.sleep(took := 0.02 * max(200 / watts, 1))
    joules, seconds = joules + took * watts, seconds + took
print(1 - joules / (14 * 300), seconds / 14 - 1)
"""


def counter_at(cap):
    joules, last = 0, 0

    def joules_at(seconds):
        nonlocal joules, last
        watts = int(cap.read_text() or 300e6) / 1e6 if cap.exists() else 300
        joules, last = joules + watts * (seconds - last), seconds
        return joules

    return joules_at


def amd(machine):
    cap = machine.root / "sys/devices/pci0000:00/0000:c1:00.0/hwmon/hwmon0/power1_cap"
    machine.amd_gpu("0000:c1:00.0", "0x740f", 3, counter_at(cap))
    machine.files(cap.parent, power1_cap=300_000_000, power1_cap_max=300_000_000)
    return cap, "--power"


def rapl(machine):
    machine.zone("intel-rapl:0", "package-0", 0)
    machine.updates.clear()
    zone = machine.files(
        "sys/class/powercap/intel-rapl:0", constraint_0_name="long_term", constraint_0_power_limit_uw=300_000_000
    )
    joules_at = counter_at(zone / "constraint_0_power_limit_uw")
    machine.moving(zone / "energy_uj", lambda seconds: int(1e6 * joules_at(seconds)))
    return zone / "constraint_0_power_limit_uw", "--cpu-power"


@pytest.mark.parametrize("device", [amd, rapl])
def test_it_saves_and_puts_the_cap_back(machine, device):
    cap, option = device(machine)
    words = ("tune", "--max-slowdown", "5%", "--json", "t.json", "--", sys.executable, "-c", JOB, cap)
    done = truewatt(*words, env=os.environ | {"PYTHONPATH": str(BUILD / "python")})
    assert done.returncode == 0, done.stderr
    saved, slowdown = map(float, done.stdout.split())
    receipt = json.loads(Path("t.json").read_text())
    assert saved > 0.1 and slowdown < 0.055 and cap.read_text() == "300000000\n", done.stderr
    assert receipt["saved"]["low"] - 0.02 < saved < receipt["saved"]["high"] + 0.02 and option in receipt["apply"]

#!/usr/bin/env python3
"""do_bench for 200 operators on the stand-in A100, against Zeus, and the cost of watch. Exits with 1 on a miss.

Run it with build/frameworks/bin/python, after: scripts/install-frameworks; build/frameworks/bin/pip install zeus
"""

import importlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from evidence.program import BUILD, ROOT, verdict

OPERATORS = 200


def standin_gpu(**faults: float) -> Any:
    return importlib.import_module("standin_gpu").StandinGpu(**faults)


def operators_of(count: int) -> list[tuple[float, float]]:
    choose = random.Random(1).uniform
    return [(choose(120, 390), choose(1e-3, 5e-3)) for _ in range(count)]


def bench(ramp_s: float, drift: float) -> bool:
    """The truth is the power halfway through the drift, times the time that a call was found to take."""
    import truewatt

    gpu = standin_gpu(ramp_s=ramp_s, drift=drift)
    operators = operators_of(OPERATORS)
    began = time.monotonic()
    found = truewatt.do_bench({one: gpu.operator(*one) for one in operators}, max_time="30s", sync=gpu.rest)
    seconds = time.monotonic() - began
    pairs = [(call, watts * (1 + drift / 2) * call.duration_s) for (watts, _), call in found.items()]
    errors = [abs(call.energy_j / truth - 1) for call, truth in pairs]
    missed = sum(not call.low_j <= truth <= call.high_j for call, truth in pairs)
    width = median((call.high_j - call.low_j) / 2 / call.energy_j for call, _ in pairs)
    print(f"median error {median(errors):.2%}, worst {max(errors):.2%}, median half-width {width:.2%}")
    met = [verdict("Time", seconds, 30, " s"), verdict("Intervals that miss", 100 * missed / OPERATORS, 8, "%")]
    if not drift:
        met += [verdict("Worst error", 100 * max(errors), 3, "%"), verdict("Median half-width", 100 * width, 5, "%")]
    return all(met)


def zeus() -> bool:
    """A window around repeated calls. With no counter, Zeus adds up what its power monitor polls."""
    from zeus.monitor import PowerMonitor

    gpu, monitor = standin_gpu(), PowerMonitor(gpu_indices=[0], update_period=0.01)
    time.sleep(3)
    for window_s in (0.15, 0.5, 1, 2, 4, 8):
        errors = []
        for watts, seconds in operators_of(20):
            call, start = gpu.operator(watts, seconds), time.time()
            while time.time() < start + window_s:
                call()
            end = time.time()
            errors.append(abs((monitor.get_energy(start, end) or {0: 0})[0] / (watts * (end - start)) - 1))
        print(f"{window_s} s each: median error {median(errors):.1%}, worst {max(errors):.1%}", flush=True)
        if max(errors) <= 0.03:
            break
    monitor.stop()
    return True


def watch() -> bool:
    """On a step so small that the marks are a good part of it, which shows their cost through the noise."""
    import torch

    import truewatt.torch

    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(torch.ones(500, 2))

    def step_s() -> float:
        began = time.perf_counter()
        for batch in loader:
            model(batch).sum().backward()
            optimizer.step()
        return (time.perf_counter() - began) / len(loader)

    extra_s = []
    with truewatt.measure():
        for _ in range(15):
            plain_s = step_s()
            with truewatt.torch.watch(model, optimizer):
                extra_s.append(step_s() - plain_s)
    return verdict(
        f"watch ({1e6 * median(extra_s):.0f} us a step) on a 20 ms step", 100 * median(extra_s) / 0.02, 1, "%"
    )


A100 = "card=a100,counter=0"
PARTS: dict[str, tuple[str, Callable[[], bool]]] = {
    "with the ring of samples": (A100, lambda: bench(0, 0)),
    "with 10 readings a second": (A100 + ",ring=0", lambda: bench(0, 0)),
    "with the ring, ramps and drift": (A100, lambda: bench(1e-3, 0.05)),
    "with 10 readings, ramps and drift": (A100 + ",ring=0", lambda: bench(1e-3, 0.05)),
    "zeus": (A100, zeus),
    "watch": (A100, watch),
}


def main(wanted: list[str]) -> int:
    statuses = []
    for name in wanted or PARTS:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            variables = {"STANDIN": PARTS[name][0], "STANDIN_POWER": f"{folder}/power", "PART": name}
            variables |= {
                "LD_LIBRARY_PATH": str(BUILD / "standin"),
                "PYTHONPATH": f"{BUILD}/python:{ROOT}/tests/support",
            }
            statuses.append(subprocess.run([sys.executable, __file__], env=os.environ | variables).returncode)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(int(not PARTS[os.environ["PART"]][1]()) if "PART" in os.environ else main(sys.argv[1:]))

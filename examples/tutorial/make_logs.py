"""Writes the tutorial's made-up nvidia-smi logs and their regions into the current folder, and prints their truth.

No GPU was measured. A training loop of known power is seen as an H100's sensor would see it: every 100 ms, the mean of
the last 25 ms. In the second run, the backward pass is a quarter shorter.
"""

import random
from datetime import datetime, timedelta
from pathlib import Path

IDLE_W = 70
PHASES = [("load", 110, 20, 160), ("forward", 520, 40, 70), ("backward", 620, 80, 120)]  # name, W, least and most ms
STEPS, REST_MS, POLL_MS, UPDATE_MS, WINDOW_MS = 40, 500, 20, 100, 25


def write_run(name: str, start: datetime, backward_scale: float) -> None:
    def stamp(ms: int) -> str:
        return (start + timedelta(milliseconds=ms)).strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]

    chance = random.Random(1)
    watts = [IDLE_W] * REST_MS  # one value for each millisecond
    regions, joules = ["name,start,end"], {phase: 0.0 for phase, *_ in PHASES}
    for phase, power, least, most in PHASES * STEPS:
        length = round((least + (most - least) * chance.random()) * (backward_scale if phase == "backward" else 1))
        regions.append(f"{phase},{stamp(len(watts))},{stamp(len(watts) + length)}")
        watts += [power] * length
        joules[phase] += power * length / 1000
    watts += [IDLE_W] * REST_MS

    rows = ["timestamp, name, uuid, power.draw.instant [W]"]
    for ms in range(0, len(watts) + 1, POLL_MS):
        if ms % UPDATE_MS == 0:
            reading = (sum(watts[ms - WINDOW_MS : ms]) / WINDOW_MS if ms else IDLE_W) + chance.random() - 0.5
        rows.append(f"{stamp(ms)}, NVIDIA H100, GPU-made-up, {reading:.2f} W")
    Path(f"{name}.csv").write_text("\n".join(rows) + "\n")
    Path(f"{name}-regions.csv").write_text("\n".join(regions) + "\n")
    print(f"{name}: " + ", ".join(f"{phase} {energy:.0f} J" for phase, energy in joules.items()))


write_run("before", datetime(2026, 1, 15, 10, 0), 1)
write_run("after", datetime(2026, 1, 15, 10, 5), 0.75)

"""Real responses to power caps, replayed through the tuner as jobs of noisy steps."""

import csv
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from evidence.program import BUILD, Json
from evidence.real import DATA

Curve = list[tuple[float, float, float]]  # cap, seconds per step and watts, with rising caps
LIMIT = 0.05
STEPS = 2000


def real_curves(files: Iterable[Path] = (), step_s: float = 0.02) -> list[Curve]:
    """From tables as Zeus's. Each is scaled so that a step takes `step_s` under the highest cap."""
    curves: dict[tuple[str, ...], dict[float, tuple[float, float]]] = defaultdict(dict)
    for path in files or sorted((DATA / "sweeps").glob("zeus-*.csv")):
        for row in csv.DictReader(path.read_text().splitlines()):
            cap, seconds, watts = (float(row.pop(key)) for key in ("power_limit", "time_per_epoch", "average_power"))
            curves[path.name, *row.values()][cap] = seconds, watts
    long = (points for points in curves.values() if len(points) >= 4)
    return [
        [(cap, step_s * t / points[max(points)][0], w) for cap, (t, w) in sorted(points.items())] for points in long
    ]


def modelled(wanted_w: float, needed_clock: float, step_s: float = 0.02) -> Curve:
    """A card of 100 W to 400 W that idles at 60 W, and whose clock falls with the cube root of its power above that."""
    drawn = [(cap, min(cap, wanted_w)) for cap in range(100, 401, 5)]
    return [(cap, step_s * max(needed_clock / ((w - 60) / (wanted_w - 60)) ** (1 / 3), 1), w) for cap, w in drawn]


def best_fixed(*curves: Curve) -> float:
    """The saving of the best cap within the limit, known in hindsight, for equally many steps of each curve."""
    seconds, joules = sum(np.array([(t, t * w) for _, t, w in curve]) for curve in curves).T  # type: ignore[union-attr]
    return float(1 - joules[seconds <= (1 + LIMIT) * seconds[-1]].min() / joules[-1])


def part(*cards: Curve, steps: int = STEPS, name: int = 0) -> Json:
    return {"cards": cards, "steps": steps, "name": name}


def uneven_jobs(seconds: float) -> dict[str, Json]:
    """Steps as training runs have them, for about so long."""

    def cycle(*parts: Json) -> Json:
        once_s = sum(one["steps"] * one["cards"][0][-1][1] for one in parts)
        return {"parts": list(parts) * round(seconds / once_s)}

    def steps(count: int, step_s: float, watts: float = 400, clock: float = 0.95, name: int = 0) -> Json:
        return part(modelled(watts, clock, step_s)[::5], steps=count, name=name)

    return {
        "batches that differ by 25%": cycle(steps(100, 0.3)) | {"unevenness": 0.25},
        "batches that differ by 60%": cycle(steps(100, 0.1)) | {"unevenness": 0.6},
        "each 8th step four times as long": cycle(steps(7, 0.1), steps(1, 0.4)),
        "unmarked evaluation after 10 steps": cycle(steps(10, 0.5, 380, 0.75), steps(30, 0.05, 400, 1, -1)),
        "unmarked evaluation after 100 steps": cycle(steps(100, 0.2, 380, 0.75), steps(80, 0.05, 400, 1, -1)),
        "an idle checkpoint after 20 steps": cycle(steps(20, 0.3), steps(80, 0.05, 61, 0, -1)),
    }


def tuned(jobs: Iterable[Json], noise: float = 0.03, first_seed: int = 0) -> list[Json]:
    lines = "".join(
        json.dumps({"noise": noise, "seed": 2 * (first_seed + n)} | job) + "\n" for n, job in enumerate(jobs)
    )
    done = subprocess.run([BUILD / "bin/tune-replay"], input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def holds_truth(receipt: Json, key: str = "told", truth: str = "saved") -> bool:
    return bool(receipt[key][0] - 1e-9 <= receipt[truth] <= receipt[key][2] + 1e-9)


def each_cap_in_turn(curve: Curve, noise: float, seed: int) -> Json:
    """Zeus's GlobalPowerLimitOptimizer with MaxSlowdownConstraint: under each cap, 10 steps to warm up and 40 more."""
    _, seconds, watts = np.array(curve).T
    seen_s, seen_w = np.random.default_rng(seed).normal(1, noise / np.sqrt(40), (2, len(curve))) * (seconds, watts)
    chosen = np.argmin(np.where(seen_s <= (1 + LIMIT) * seen_s[-1], seen_s * seen_w, np.inf))
    steps = np.full(len(curve), 50)
    steps[chosen] += STEPS - steps.sum()
    return {
        "saved": 1 - steps @ (seconds * watts) / (STEPS * seconds[-1] * watts[-1]),
        "slowdown": steps @ seconds / (STEPS * seconds[-1]) - 1,
    }

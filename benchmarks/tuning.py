#!/usr/bin/env python3
"""How much tune saves, in replay and on the stand-in driver. Exits with 1 on a miss.

Usage: tuning.py [replay] [phases] [uneven] [receipt] [live] [kills] [CURVES.csv...]
"""

import contextlib
import json
import os
import random
import signal
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from evidence.program import BUILD, PROGRAM, Json, verdict
from evidence.tuning import (
    LIMIT,
    STEPS,
    Curve,
    best_fixed,
    each_cap_in_turn,
    holds_truth,
    modelled,
    part,
    real_curves,
    tuned,
    uneven_jobs,
)

SEED = 50_000  # the method was tuned on those below
FOUND = struct.pack("3I", 650_000, 0, 0)  # the stand-in's cap and its two clock locks


def show(name: str, runs: list[Json], best: float) -> tuple[float, int]:
    saved = mean(run["saved"] for run in runs)
    broken = sum(run["slowdown"] > LIMIT + 0.005 for run in runs)
    print(
        f"{name:<44} saves {saved:5.1%}, {saved / best:4.0%} of the best fixed cap's {best:.1%};",
        f"breaks the limit on {broken} of {len(runs)}",
    )
    return saved / best, broken


def replay(curves: list[Curve]) -> bool:
    best, met = mean(map(best_fixed, curves)), []
    for noise in (0.03, 0.1):
        share, broken = show(
            f"tune, steps {noise:.0%} apart", tuned(({"parts": [part(c)]} for c in curves), noise, SEED), best
        )
        show("  each cap in turn, as Zeus", [each_cap_in_turn(c, noise, SEED + n) for n, c in enumerate(curves)], best)
        met.append(share >= 0.85 and broken <= 2)
    for name, more in (
        ("a part-time sensor", {"window_s": 0.025}),
        ("a 1 s mean", {"window_s": 1}),
        ("10% of drift", {"drift": 0.1}),
    ):
        show(f"tune, with {name}", tuned(({"parts": [part(c)]} | more for c in curves), 0.03, SEED), best)
    return all(met)


def phases(_: list[Curve]) -> bool:
    compute, memory, met = modelled(400, 1), modelled(330, 0.75), []
    for steps, name in ((250, 1), (250, 0), (100, 1), (100, 0)):
        job = {"parts": [part(compute, steps=steps), part(memory, steps=steps, name=name)] * (STEPS // 2 // steps)}
        what = f"turns of {steps} steps, under {'two names' if name else 'one name'}"
        met.append(
            show(what, tuned([job] * 100, 0.03, SEED), best_fixed(compute, memory))[0] > 1 or (steps, name) == (100, 0)
        )
    return all(met)


def uneven(_: list[Curve]) -> bool:
    met = []
    for seconds in (120, 1800):
        for name, job in uneven_jobs(seconds).items():
            runs = tuned([job] * 50, 0.02, SEED)
            broken = sum(run["slowdown"] > LIMIT + 0.005 for run in runs)
            held = [mean(holds_truth(r, *keys) for r in runs) for keys in ((), ("told_slowdown", "slowdown"))]
            print(
                f"{name + f', {seconds} s':<44} saves {mean(run['saved'] for run in runs):5.1%};",
                f"breaks the limit on {broken} of 50; the intervals hold {held[0]:.0%} and {held[1]:.0%}",
            )
            met.append(broken <= 2 and min(held) >= 0.9)
    return all(met)


def receipt(curves: list[Curve]) -> bool:
    choose = random.Random(SEED)
    jobs = [
        {
            "parts": [part(choose.choice(curves))],
            "noise": choose.uniform(0.01, 0.1),
            "drift": choose.uniform(-0.05, 0.05),
        }
        | {"window_s": choose.choice([0.025, 0.1, 1])}
        for _ in range(200)
    ]
    runs = tuned(jobs, first_seed=SEED)
    flat = tuned((job | {"parts": [part(modelled(95, 1))]} for job in jobs * 5), first_seed=SEED)
    return all(
        [
            verdict("Intervals of the saving that miss, of 200", 100 - 100 * mean(map(holds_truth, runs)), 8, "%"),
            verdict(
                "And of the slowdown",
                100 - 100 * mean(holds_truth(r, "told_slowdown", "slowdown") for r in runs),
                8,
                "%",
            ),
            verdict(
                "Of 1,000 jobs with nothing to gain, told that they gained", sum(r["told"][0] > 0 for r in flat), 0, ""
            ),
        ]
    )


def start_live(curve: Curve, folder: Path, serial: int) -> "subprocess.Popen[str]":
    """The curve is scaled to the stand-in's 650 W."""
    scale = 650 / curve[-1][0]
    points = ",".join(f"{cap * scale},{seconds},{watts * scale}" for cap, seconds, watts in curve)
    variables = {"LD_LIBRARY_PATH": str(BUILD / "standin"), "STANDIN": f"serial={serial}", "NOISE": "0.03"}
    variables |= {
        "STANDIN_POWER": str(folder / "power"),
        "TRUEWATT_STATE_DIR": str(folder),
        "TRUEWATT_SYSROOT": str(folder),
    }
    command = f"{PROGRAM} tune --max-slowdown 5% --knob power --json {folder}/t.json"
    command += f" -- {BUILD}/bin/standin-steps step {STEPS} {points}"
    return subprocess.Popen(
        command.split(),
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )


def run_live(serial: int, curve: Curve) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        saved, slowdown = map(float, start_live(curve, Path(folder), serial).communicate()[0].split())
        told = json.loads(Path(folder, "t.json").read_text())["saved"]
    return {"saved": saved, "slowdown": slowdown, "told": [told["low"], told["fraction"], told["high"]]}


def live(curves: list[Curve]) -> bool:
    """The jobs mostly sleep, so many run at once."""
    with ThreadPoolExecutor(42) as pool:
        runs = list(pool.map(run_live, range(1, len(curves) + 1), curves))
    share, broken = show("tune, live on the stand-in", runs, mean(map(best_fixed, curves)))
    print(f"  its intervals hold {mean(map(holds_truth, runs)):.0%}")
    return share >= 0.8 and broken <= 2


def kill_once(serial: int) -> tuple[bool, bool]:
    """Whether it was capped then, and whether all was back within two seconds."""
    choose = random.Random(serial)
    with tempfile.TemporaryDirectory() as folder, start_live(modelled(330, 0.75), Path(folder), serial) as process:

        def is_as_found() -> bool:
            settings = Path(folder, "power.settings")
            return not settings.exists() or settings.read_bytes()[:12] in (FOUND, b"", bytes(12))

        time.sleep(choose.uniform(0, 6))
        was_capped = not is_as_found()
        choose.choice([os.kill, os.killpg])(
            process.pid, choose.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
        )
        time.sleep(2)
        is_back = is_as_found()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return was_capped, is_back


def kills(_: list[Curve]) -> bool:
    with ThreadPoolExecutor(20) as pool:
        capped, back = map(sum, zip(*pool.map(kill_once, range(1, 101))))
    return verdict(f"Of 100 kills, {capped} of them under a cap, settings not put back", 100 - back, 0, "")


def main() -> int:
    parts = {"replay": replay, "phases": phases, "uneven": uneven, "receipt": receipt, "live": live, "kills": kills}
    curves = real_curves([Path(word) for word in sys.argv[1:] if word not in parts])
    met = [parts[name](curves) for name in [word for word in sys.argv[1:] if word in parts] or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

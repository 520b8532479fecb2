#!/usr/bin/env python3
"""Measures accuracy, and rewrites the table and the plot in docs/accuracy.md. Exits with 1 if a target is missed."""

import csv
import io
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import chain

import matplotlib.pyplot as plt
import numpy as np

from evidence.coverage import KINDS, Outcome, characterize_simulated, run_case, run_kernel_case
from evidence.program import PROGRAM, ROOT, error_of, holds
from evidence.real import CELLS, RECORDINGS, ROWS
from evidence.simulation import KERNEL_SENSORS, Sensor

CASES_PER_KIND = 50
FIRST_SEED = 1000  # the tests use the seeds below
missed: list[str] = []


def require(met: bool, target: str) -> None:
    if not met:
        missed.append(target)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def real_table() -> str:
    rows, held = [], 0
    errors: dict[str, list[float]] = {"raw_j": [], "energy_j": []}
    for row in sorted(ROWS, key=lambda row: not row.held_out):
        cells = []
        for figure, truth in zip(row.figures(), row.meter_j):
            held += holds(figure, truth)
            own = f"{error_of(figure, truth):+.1%}" if figure["resolved"] else "unresolved"
            bounds = f"{error_of(figure, truth, 'low_j'):+.1%} to {error_of(figure, truth, 'high_j'):+.1%}"
            cells.append(f"{error_of(figure, truth, 'raw_j'):+.1%} / **{own}** ({bounds})")
            for key, values in errors.items():
                values += [abs(error_of(figure, truth, key))] if row.held_out else []
        rows.append([f"{row.run} `{row.column}`", "held out" if row.held_out else "fitted", *cells])
    require(held >= 19, "the interval holds the meter's figure in 19 of 21 cells")
    rows.append(["Published protocol, for comparison", "other loads", "39.3% / 4.89% on average", "", ""])
    summary = (
        f"The interval holds the meter's figure in {held} of {3 * len(ROWS)} cells. Over the held-out cells, plain "
        f"integration is off by {np.mean(errors['raw_j']):.1%} on average and truewatt by "
        f"{np.mean(errors['energy_j']):.2%}."
    )
    return table(["Run and column", "Model", *(cell.capitalize() for cell in CELLS)], rows) + "\n\n" + summary


def outcomes_of(pool: ProcessPoolExecutor, kernels: bool, name: str, cases: int) -> list[Outcome]:
    seeds = range(FIRST_SEED, FIRST_SEED + cases)
    return list(chain.from_iterable(pool.map(run_kernel_case if kernels else run_case, [name] * cases, seeds)))


def kernel_table(pool: ProcessPoolExecutor) -> str:
    rows = []
    for sensor in KERNEL_SENSORS:
        found = outcomes_of(pool, True, sensor, 10)
        errors, plain = np.abs([o.error for o in found]), np.abs([o.plain_error for o in found])
        width = np.median([o.half_width for o in found])
        require(bool(errors.mean() <= 0.01 and errors.max() <= 0.04 and width <= 0.04), f"kernels through a {sensor}")
        figures = (f"{plain.mean():.0%} / {plain.max():.0%}", f"{errors.mean():.2%} / {errors.max():.2%}")
        rows.append([sensor, *figures, f"{width:.1%}"])
    return table(["Sensor", "Plain, mean / worst", "truewatt, mean / worst", "Median half-width"], rows)


def coverage_table(pool: ProcessPoolExecutor) -> str:
    found = {kind: outcomes_of(pool, False, kind, CASES_PER_KIND) for kind in KINDS}
    found[f"**all {CASES_PER_KIND * len(KINDS)} cases**"] = list(chain.from_iterable(found.values()))
    rows = []
    for kind, outcomes in found.items():
        held = np.mean([o.held for o in outcomes])
        require(bool(held >= (0.88 if kind in KINDS else 0.92)), f"coverage: {kind}")
        error, width = np.median([abs(o.error) for o in outcomes]), np.median([o.half_width for o in outcomes])
        rows.append([kind, str(len(outcomes)), f"{held:.1%}", f"{error:.2%}", f"{width:.1%}"])
    return table(["Kind of case", "Figures", "Interval holds the truth", "Median error", "Median half-width"], rows)


def recovery_errors(seed: int) -> tuple[float, float, float]:
    random = np.random.default_rng(seed)
    period = random.uniform(0.02, 0.2)
    width = period * float(np.exp(random.uniform(np.log(0.2), np.log(8))))
    window, lag = (width, 0.0) if seed % 2 else (0.0, width)
    sensor = Sensor(period, window, lag, random.uniform(0, 0.04))
    model = characterize_simulated(sensor, random)
    found = model["window_s" if window else "lag_s"]
    return abs(model["period_s"] / period - 1), abs(found / width - 1), abs(model["delay_s"] - sensor.delay)


def recovery_line(pool: ProcessPoolExecutor) -> str:
    sensors = 60
    period, width, delay = np.max(list(pool.map(recovery_errors, range(FIRST_SEED, FIRST_SEED + sensors))), axis=0)
    require(period <= 0.01 and width <= 0.1 and delay <= 0.005, "characterize recovers simulated sensors")
    return (
        f"Over {sensors} random sensors, the worst error is {period:.3%} in the period, {width:.1%} in the window or "
        f"lag, and {1e3 * delay:.1f} ms in the delay."
    )


def draw_plot() -> None:
    folder = RECORDINGS / "a100-square"
    command = [str(PROGRAM), "export", str(folder / "nvidia-smi.csv"), "--regions", str(folder / "regions.csv")]
    rows = list(csv.DictReader(io.StringIO(subprocess.run(command, capture_output=True, text=True, check=True).stdout)))
    curve = {
        key: np.array([float(row[key]) for row in rows]) for key in ("time_s", "power_w", "low_w", "high_w", "raw_w")
    }
    time = curve["time_s"]
    figure, axes = plt.subplots(figsize=(9, 3.2), layout="constrained")
    axes.fill_between(time, curve["low_w"], curve["high_w"], step="post", color="#9ecae1", label="95% band")
    axes.step(time, curve["power_w"], where="post", color="#08519c", linewidth=0.9, label="truewatt")
    axes.plot(time + np.gradient(time) / 2, curve["raw_w"], color="#d94801", linewidth=2, label="what the sensor read")
    axes.set(xlim=(1, 5.5), ylim=(0, 250), xlabel="seconds", ylabel="watts")
    axes.legend(ncols=3, loc="upper right", frameon=False)
    figure.savefig(ROOT / "docs" / "a100-square.png", dpi=100)


def main() -> int:
    with ProcessPoolExecutor() as pool:
        parts = {
            "real": real_table(),
            "kernels": kernel_table(pool),
            "coverage": coverage_table(pool),
            "recovery": recovery_line(pool),
        }
    page = ROOT / "docs" / "accuracy.md"
    text = page.read_text()
    for name, part in parts.items():
        print(part, end="\n\n")
        text = re.sub(rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{part}\n\g<2>", text, count=1, flags=re.DOTALL)
    page.write_text(text)
    draw_plot()
    for target in missed:
        print("MISSED:", target)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

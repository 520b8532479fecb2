#!/usr/bin/env python3
"""Measures accuracy, and rewrites the table and the plot in docs/accuracy.md. Exits with 1 if a target is missed."""

import csv
import io
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain

import matplotlib.pyplot as plt
import numpy as np

from evidence.coverage import KINDS, Outcome, characterize_simulated, run_case, run_kernel_case
from evidence.played import PLAYED
from evidence.program import PROGRAM, ROOT, error_of, holds
from evidence.real import CELLS, RECORDINGS, ROWS
from evidence.simulation import KERNEL_SENSORS, Sensor

CASES_PER_KIND = 50
FIRST_SEED = 5000  # the tests use the seeds below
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
        for figure, truth in zip(row.figures(row.model), row.meter_j):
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
    return list(
        chain.from_iterable(
            pool.map(run_kernel_case if kernels else partial(run_case, kinds=KINDS | PLAYED), [name] * cases, seeds)
        )
    )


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


def mean_errors(outcomes: list[Outcome], figure: str) -> tuple[float, float] | None:
    """Of the plain sum, and ours."""
    own = [(o.plain_error, o.error) for o in outcomes if o.name == figure]
    return tuple(np.abs(own).mean(axis=0)) if own else None


def coverage_table(found: dict[str, list[Outcome]]) -> str:
    rows = []
    for kind, outcomes in found.items():
        held = np.mean([o.held for o in outcomes])
        require(bool(held >= 0.88), f"the interval holds in 88%: {kind}")
        cells = []
        for figure in ("total", "window", "region"):
            errors = mean_errors(outcomes, figure)
            cells.append(f"{errors[0]:.1%} / **{errors[1]:.1%}**" if errors else "")
            require(not errors or errors[1] <= errors[0] + 0.005, f"no worse than the plain sum: {figure}s, {kind}")
        rows.append([kind, *cells, f"{held:.0%}", f"{np.median([o.half_width for o in outcomes]):.1%}"])
    return table(["Kind of case", "Totals", "Windows", "Regions", "Interval holds", "Median half-width"], rows)


def summary_lines(found: dict[str, list[Outcome]]) -> str:
    every = list(chain.from_iterable(found.values()))
    held = np.mean([o.held for o in every])
    worse = np.mean([abs(o.error) > abs(o.plain_error) + 0.01 for o in every if o.name == "total"])
    known = [o for o in every if o.model_given]
    ratio = np.median([o.half_width for o in known]) / np.median([abs(o.error) for o in known])
    require(bool(0.93 <= held <= 0.98), "the interval holds in 93-98%")
    require(bool(worse < 0.02), "under 2% of totals are a point worse than the plain sum")
    require(bool(ratio <= 4), "the median half-width is at most 4 times the median error")
    return (
        f"Over all {CASES_PER_KIND * len(found):,} cases, the interval holds the truth in {held:.1%} of the figures, "
        f"and {worse:.1%} of the totals are more than one point further off than the plain sum. Where the model is "
        f"given, the median half-width is {ratio:.1f} times the median error."
    )


def default_table() -> str:
    """The same cells with the card's preset alone, against the meter in the card's own calibration."""
    rows = []
    errors: dict[str, list[float]] = {"raw_j": [], "energy_j": []}
    held = 0
    for row in ROWS:
        cells = []
        for figure, truth in zip(row.figures(row.run.split("-")[0]), row.in_own_calibration()):
            held += holds(figure, truth)
            cells.append(f"{error_of(figure, truth, 'raw_j'):+.1%} / **{error_of(figure, truth):+.1%}**")
            cells[-1] += ("" if figure["resolved"] else ", unresolved") + ("" if holds(figure, truth) else ", missed")
            for key, values in errors.items():
                values.append(abs(error_of(figure, truth, key)))
        rows.append([f"{row.run} `{row.column}`", *cells])
    plain, ours = errors["raw_j"], errors["energy_j"]
    summary = (
        f"Plain integration is off by {np.mean(plain):.1%} on average and {max(plain):.1%} at worst, and truewatt by "
        f"{np.mean(ours):.1%} and {max(ours):.1%}. The interval holds the meter's figure in {held} of "
        f"{len(ours)} cells."
    )
    return table(["Run and column", *(cell.capitalize() for cell in CELLS)], rows) + "\n\n" + summary


def bare_line() -> str:
    """The same cells with no model at all."""
    cells = [pair for row in ROWS for pair in zip(row.figures(None), row.in_own_calibration())]
    ours, plain = (np.abs([error_of(*cell, key) for cell in cells]) for key in ("energy_j", "raw_j"))
    return (
        f"With no model at all, truewatt is off by {ours.mean():.1%} on average and {ours.max():.1%} at worst. It is "
        f"further off than the plain sum in {np.sum(ours > plain + 0.0005)} of these cells, and its interval holds in "
        f"{sum(holds(*cell) for cell in cells)}."
    )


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
        found = {kind: outcomes_of(pool, False, kind, CASES_PER_KIND) for kind in KINDS | PLAYED}
        parts = {
            "default": default_table() + " " + bare_line(),
            "played": coverage_table({kind: found[kind] for kind in PLAYED}),
            "summary": summary_lines(found),
            "real": real_table(),
            "kernels": kernel_table(pool),
            "coverage": coverage_table({kind: found[kind] for kind in KINDS}),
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

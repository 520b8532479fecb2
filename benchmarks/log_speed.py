#!/usr/bin/env python3
"""Reading a large nvidia-smi CSV against polars on two threads. Needs `pip install polars`; exits with 1 on a miss."""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np

from evidence.program import PROGRAM, verdict
from speed import cost_of

HEADER = "timestamp, index, name, utilization.gpu [%], memory.used [MiB], temperature.gpu, power.draw [W]\n"
GPUS = 8


def write_log(path: Path, rows: int) -> None:
    """A poll every 20 ms, of power that updates every 100 ms."""
    random = np.random.default_rng(1)
    start = datetime(2024, 3, 15, 13)
    with path.open("w") as file:
        file.write(HEADER)
        for tick in range(rows // GPUS // 5):
            watts = random.normal(400 + 200 * (tick // 300 % 2), 15, GPUS)
            tails = [
                f", {gpu}, NVIDIA H100 80GB HBM3, {int(w / 7)} %, {40000 + tick // 900} MiB, {int(w / 9)}, {w:.2f} W\n"
                for gpu, w in enumerate(watts)
            ]
            for poll in range(5):
                stamp = (start + timedelta(milliseconds=100 * tick + 20 * poll)).strftime("%Y/%m/%d %H:%M:%S.%f")[:-4]
                file.writelines(f"{stamp}{gpu}{tail}" for gpu, tail in enumerate(tails))


def total_by_polars(path: Path) -> tuple[float, float]:
    """Joules and seconds. It reads only the three columns that it needs, and its start-up is not counted."""
    import polars as pl

    began = time.perf_counter()
    seconds = pl.col("timestamp").str.to_datetime("%Y/%m/%d %H:%M:%S%.3f", cache=False).dt.epoch("ms") / 1000
    watts = pl.col(" power.draw [W]").str.strip_chars(" W").cast(pl.Float64)
    trapezoid = (pl.col("t").diff() * (pl.col("w") + pl.col("w").shift()) / 2).sum()
    rows = pl.scan_csv(path, infer_schema=False).select(" index", t=seconds, w=watts)
    joules = rows.group_by(" index").agg(j=trapezoid).collect()["j"].sum()
    return float(joules), time.perf_counter() - began


def main() -> int:
    os.environ["POLARS_MAX_THREADS"] = "2"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        command: list[str | Path] = [PROGRAM, "analyze", log, "--json", "-"]
        write_log(log, 2_000_000)
        os.sync()
        theirs, ours = zip(*((total_by_polars(log), cost_of(command)) for _ in range(7)))
        plain_j = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["total"]["raw_j"]
        polars_s, our_s = median(run[1] for run in theirs), median(run.wall_s for run in ours)
        print(f"polars {polars_s:.3f} s, truewatt {our_s:.3f} s: {polars_s / our_s:.1f} times as fast")
        met = [
            verdict("Difference between the two plain sums", 100 * abs(plain_j / theirs[0][0] - 1), 0.01, "%"),
            verdict("Time against polars", our_s / polars_s, 1 / 5, "x"),
            verdict("Memory", max(run.memory_mib for run in ours), 50, " MiB"),
        ]
        if "--quick" not in sys.argv:
            write_log(log, 20_000_000)
            os.sync()
            met.append(
                verdict("Ten times the rows", median(cost_of(command).wall_s for _ in range(3)) / our_s, 12, "x")
            )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

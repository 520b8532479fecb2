#!/usr/bin/env python3
"""Time and memory for a PyTorch trace of 1 GB, and for one of a tenth of that. Exits with 1 on a miss."""

import json
import random
import sys
import tempfile
from pathlib import Path

from evidence.program import PROGRAM, verdict
from speed import cost_of

EPOCH = 1767268800
KERNEL = "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{}<float>, std::array<char*, 3ul> >(int)"


def event(category: str, name: str, start_us: float, length_us: float, **arguments: object) -> str:
    fields = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9, "ts": start_us, "dur": length_us}
    return json.dumps(fields | {"args": arguments}) + ",\n"


def write_trace(folder: Path, size: int) -> int:
    """Steps of 500 kernels, each with a launch and two operators, as in the real traces. Returns how many kernels."""
    choose = random.Random(1)
    launch = {"grid": [256, 1, 1], "block": [128, 1, 1], "registers per thread": 32, "shared memory": 0, "stream": 7}
    now, number = 2e6, 0
    with (folder / "trace.json").open("w") as file:
        file.write(f'{{"baseTimeNanoseconds": {EPOCH}000000000, "traceEvents": [\n')
        while file.tell() < size:
            file.write(event("user_annotation", f"ProfilerStep#{number}", now, 500 * 200 - 1))
            for place in range(500):
                number += 1
                shapes = {"External id": number, "Input Dims": [[32, 1024], [1024, 1024]], "Input type": ["float"] * 2}
                file.write(event("cpu_op", f"aten::outer{place % 20}", now + 1, 30, **shapes))
                file.write(event("cpu_op", f"aten::inner{place % 40}", now + 2, 20, **shapes))
                file.write(event("cuda_runtime", "cudaLaunchKernel", now + 5, 5, correlation=number))
                length_us = choose.randint(20, 180)
                file.write(
                    event(
                        "kernel", KERNEL.format(place % 80), now + 15, length_us, device=0, correlation=number, **launch
                    )
                )
                now += 200
        file.write("{}]}\n")
    ticks = range(int(now / 1e5) + 20)
    watts = [choose.gauss(240 if 20 < tick < len(ticks) - 20 else 80, 1) for tick in ticks]
    rows = (f"{EPOCH + tick / 10 + poll / 50:.2f},{watts[tick]:.2f}\n" for tick in ticks for poll in range(5))
    (folder / "log.csv").write_text("time [s],gpu0 power [W]\n" + "".join(rows))
    return number


def main() -> int:
    costs = []
    for size in (10**8, 10**9):
        with tempfile.TemporaryDirectory() as name:
            kernels = write_trace(folder := Path(name), size)
            costs.append(cost_of([PROGRAM, "analyze", folder / "log.csv", "--regions", folder / "trace.json"]))
            print(
                f"{size / 1e9:g} GB with {kernels:,} kernels: {costs[-1].wall_s:.1f} s, {costs[-1].memory_mib:.0f} MiB"
            )
    fits = verdict("Memory", costs[1].memory_mib, 500, " MiB")
    return 0 if verdict("Ten times the events", costs[1].wall_s / costs[0].wall_s, 12, "x") and fits else 1


if __name__ == "__main__":
    sys.exit(main())

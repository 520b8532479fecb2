"""Profilers' traces, read a second way, and logs that a sensor would have written beside them."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np


def kernels_in(path):
    """Per kernel: its GPU, its start in nanoseconds and its length in seconds."""
    content = gzip.decompress(Path(path).read_bytes())
    if content.startswith(b"SQLite"):
        Path("plain.sqlite").write_bytes(content)
        with closing(sqlite3.connect("plain.sqlite")) as database:
            (origin,) = database.execute("SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME").fetchone()
            rows = database.execute("SELECT deviceId, start, end FROM CUPTI_ACTIVITY_KIND_KERNEL").fetchall()
        return [(gpu, origin + start, (end - start) * 1e-9) for gpu, start, end in rows]
    trace = json.loads(content)
    if "rocprofiler-sdk-tool" in trace:
        records = trace["rocprofiler-sdk-tool"][0]["buffer_records"]["kernel_dispatch"]
        return [(0, r["start_timestamp"], (r["end_timestamp"] - r["start_timestamp"]) * 1e-9) for r in records]
    base = trace.get("baseTimeNanoseconds", 0)
    events = [event for event in trace["traceEvents"] if event.get("cat") == "kernel"]
    return [(e["args"]["device"], base + round(e["ts"] * 1000), e["dur"] * 1e-6) for e in events]


def busy_until(kernels, times):
    """Seconds in which any kernel ran, up to each time."""
    edges, busy, reached = [-1e9], [0.0], -1e9
    for start, length in sorted(kernels):
        if (end := start + length) > reached:
            start = max(start, reached)
            edges += [start, end]
            busy += [busy[-1], busy[-1] + end - start]
            reached = end
    return np.interp(times, edges, busy)


def write_log_beside(kernels, period_s, rest_s=2.0, idle_w=80, busy_w=400):
    """Of a sensor that averages over its period. Returns the joules that were used while kernels ran."""
    origin_s = min(start for _, start, _ in kernels) // 10**9
    by_gpu = {}
    for gpu, start, length in sorted(kernels):
        by_gpu.setdefault(gpu, []).append(((start - origin_s * 10**9) * 1e-9, length))
    spans = [edge for own in by_gpu.values() for start, length in own for edge in (start, start + length)]
    ticks = np.arange(min(spans) - rest_s, max(spans) + rest_s, period_s)
    noise = np.random.default_rng(1)
    columns = []
    for own in by_gpu.values():
        share = (busy_until(own, ticks) - busy_until(own, ticks - period_s)) / period_s
        columns.append(idle_w + (busy_w - idle_w) * share + noise.normal(0, 0.3, len(ticks)))
    lines = ["time [s]," + ",".join(f"gpu{gpu} power [W]" for gpu in by_gpu)]
    for tick, *watts in zip(ticks, *columns):
        cells = ",".join(f"{w:.2f}" for w in watts)
        lines += [f"{origin_s + tick + period_s * (poll + 0.5) / 5:.6f},{cells}" for poll in range(5)]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    return busy_w * sum(float(busy_until(own, 1e9)) for own in by_gpu.values())

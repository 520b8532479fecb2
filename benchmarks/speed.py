#!/usr/bin/env python3
"""Speed and memory, each against a baseline from the same run. Exits with 1 if a target is missed.

Usage: speed.py [sampler] [node] [memory] [scale] [marks] [cluster] [spread] [merge]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from evidence.program import BUILD, PROGRAM, error_of, half_width, holds, verdict


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    memory_mib: float


def cost_of(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> Cost:
    # Peak memory is inherited across fork, so a small program has to stand between this one and the command.
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        process = subprocess.Popen(
            ["/usr/bin/time", "-f", "%M", "-o", report.name, *command],
            env={**os.environ, **(environment or {})},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{command} failed")
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, int(report.read()) / 1024)


STANDIN = {"LD_LIBRARY_PATH": str(BUILD / "standin"), "STANDIN": "card=h100"}


def cpu_so_far(process: subprocess.Popen[bytes]) -> float:
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) * 1e-9


def sampler_ratios(options: list[str], seconds: int) -> tuple[float, float]:
    """CPU against a bare loop: of all threads while the command runs, and of the whole program from start to result.

    What a wake-up costs varies much from minute to minute, so the two run at the same time.
    """
    run = [str(PROGRAM), "run", "--rate", "1000", *options, "--", "sleep", str(seconds)]
    both = [
        subprocess.Popen([BUILD / "bin" / "bare-loop", str(seconds)]),
        subprocess.Popen(run, env={**os.environ, **STANDIN}, stderr=subprocess.DEVNULL),
    ]
    time.sleep(1)
    before = [cpu_so_far(process) for process in both]
    time.sleep(seconds - 2)
    bare, ours = (cpu_so_far(process) - earlier for process, earlier in zip(both, before))
    all_bare, all_ours = (sum(os.wait4(process.pid, 0)[2][:2]) for process in both)
    return ours / bare, all_ours / all_bare


def sampler(_: Path) -> bool:
    met = []
    for name, options in (("stand-in H100", []), ("simulator", ["--simulate", "a100"])):
        sampling, whole = (median(ratios) for ratios in zip(*(sampler_ratios(options, 10) for _round in range(3))))
        met.append(verdict(f"CPU of sampling at 1 kHz against a bare loop, {name}", sampling, 1.4, "x"))
        met.append(verdict("  a whole run of 10 s, with its start-up and final analysis", whole, 1.4, "x"))
        met.append(verdict("  a whole run of 60 s", sampler_ratios(options, 60)[1], 1.4, "x"))
    trivial = median(cost_of([PROGRAM, "run", "--", "true"], STANDIN).wall_s for _round in range(9))
    return verdict("run -- true", trivial, 0.5, " s") and all(met)


def node(folder: Path) -> bool:
    """The zones' files stand still, which costs the same to read."""
    for socket in (0, 1):
        for zone, name in ((f"intel-rapl:{socket}", f"package-{socket}"), (f"intel-rapl:{socket}:0", "dram")):
            (path := folder / "sys/class/powercap" / zone).mkdir(parents=True)
            for file, value in (("name", name), ("energy_uj", "1000"), ("max_energy_range_uj", "262143328850")):
                (path / file).write_text(value)
    environment = {**os.environ, **STANDIN, "STANDIN": "gpus=8", "TRUEWATT_SYSROOT": str(folder)}
    with subprocess.Popen([PROGRAM, "run", "--", "sleep", "23"], env=environment, stderr=subprocess.DEVNULL) as run:
        time.sleep(2)
        before = cpu_so_far(run)
        time.sleep(20)
        percent = 100 * (cpu_so_far(run) - before) / 20
    return verdict("Share of one core for sampling 8 GPUs and two sockets", percent, 1, "%")


def memory(_: Path) -> bool:
    """Eight GPUs at 10 kHz give as many readings in a minute as three hours do at the default rate."""
    environment = {**STANDIN, "STANDIN": "card=h100,gpus=8"}
    short, long = (cost_of([PROGRAM, "run", "--rate", "10000", "--", "sleep", s], environment) for s in ("20", "60"))
    flat = verdict("Memory of a run three times as long", long.memory_mib / short.memory_mib, 1.25, "x")
    return verdict("Memory of a run of 8 GPUs at 10 kHz for a minute", long.memory_mib, 30, " MiB") and flat


def write_job(folder: Path, seconds: float, regions: int, names: int) -> list[str | Path]:
    """Eight GPUs polled at 50 Hz through a 100 ms window, with every region running on all of them."""
    random = np.random.default_rng(1)
    edges = np.concatenate([[0], np.cumsum(random.uniform(0.2, 1.8, 2 * regions) * np.tile([3, 1], regions))])
    edges = 1 + edges * (seconds - 2) / edges[-1]
    kinds = random.integers(names, size=regions)
    watts = np.column_stack([random.uniform(100, 400, names)[kinds], np.full(regions, 60)]).ravel()
    knots = np.concatenate([[-1], edges, [seconds + 1]])
    energy = np.concatenate([[0], np.cumsum(np.concatenate([[60], watts, [60]]) * np.diff(knots))])
    polls = np.arange(0, seconds, 0.0203)
    columns = [polls]
    for gpu in range(8):
        ticks = np.arange(-0.1, seconds + 0.1, 0.1) + 0.011 * gpu
        shown = (np.interp(ticks, knots, energy) - np.interp(ticks - 0.1, knots, energy)) / 0.1
        columns.append((shown + random.normal(0, 0.3, len(ticks)))[np.searchsorted(ticks, polls, side="right") - 1])
    header = "time [s]," + ",".join(f"gpu{gpu} power [W]" for gpu in range(8))
    np.savetxt(folder / "log.csv", np.column_stack(columns), ["%.4f"] + ["%.2f"] * 8, ",", header=header, comments="")
    with (folder / "regions.csv").open("w") as file:
        file.write("name,start,end\n")
        file.writelines(f"k{k},{a:.6f},{b:.6f}\n" for k, a, b in zip(kinds, edges[0:-1:2], edges[1::2]))
    return [PROGRAM, "analyze", folder / "log.csv", "--regions", folder / "regions.csv", "--json", "-"]


def scale(folder: Path) -> bool:
    model = ["--sensor-model", "period=100ms,window=100ms"]
    tenth = cost_of([*write_job(folder, 360, 100_000, 200), *model])
    job = write_job(folder, 3600, 1_000_000, 200)
    hour, unknown = cost_of([*job, *model]), cost_of(job)
    many = cost_of([*write_job(folder, 3600, 1_000_000, 100_000), *model])
    met = [verdict("Time for ten times the length", hour.wall_s / tenth.wall_s, 12, "x")]
    for name, cost in (("200 names", hour), ("200 names and no model", unknown), ("100,000 names", many)):
        met.append(verdict(f"An hour of 8 GPUs, a million regions, {name}", cost.wall_s, 10, " s"))
        met.append(verdict("  its memory", cost.memory_mib, 500, " MiB"))
    return all(met)


def marks(_: Path) -> bool:
    def nanoseconds(*wrapper: str | Path) -> list[float]:
        done = subprocess.run([*wrapper, BUILD / "bin" / "mark-cost"], capture_output=True, text=True, check=True)
        return [float(word) for word in done.stdout.split()]

    pair, copied, clocks = nanoseconds(PROGRAM, "run", "--simulate", "v100", "--")
    idle = verdict("A begin and end pair when nothing is measuring", nanoseconds()[0], 10, " ns")
    cases = (("64 names in turn", pair), ("the same in one buffer", copied))
    met = [
        verdict(f"A pair with {what} ({ns:.0f} ns) against two clock reads", ns / clocks, 1.2, "x")
        for what, ns in cases
    ]
    return all(met) and idle


def cluster(folder: Path) -> bool:
    costs = {}
    for nodes in (32, 256):
        job = folder / f"job{nodes}"
        truth = subprocess.check_output([BUILD / "bin" / "simulate-cluster", job, str(nodes), "600"]).split()
        costs[nodes] = cost_of([PROGRAM, "analyze", job, "--json", folder / "job.json"])
    result = json.loads((folder / "job.json").read_text())
    met = [
        verdict("256 nodes of 4 GPUs, ten minutes at 100 Hz", costs[256].wall_s, 60, " s"),
        verdict("  its memory", costs[256].memory_mib, 1024, " MiB"),
        verdict("  against an eighth of the nodes", costs[256].wall_s / costs[32].wall_s, 9.6, "x"),
    ]
    size_mib = sum(file.stat().st_size for file in job.iterdir()) / 2**20
    print(f"  {costs[256].cpu_s:.0f} s of CPU, {size_mib:.0f} MiB on disk; {costs[32].memory_mib:.0f} MiB for 32 nodes")
    for figure, joules in zip([result["total"], *result["regions"]], map(float, truth)):
        met.append(holds(figure, joules))
        error, reach = error_of(figure, joules), half_width(figure, joules)
        print(f"  {figure.get('name', 'total')}: off by {error:+.3%}, within {reach:.3%}", "" if met[-1] else "MISSED")
    return all(met)


def spread(folder: Path) -> bool:
    """Under Open MPI, a rank for each node. All share this machine, so the cost is in CPU time."""
    met = []
    for name, nodes, ranks_per_node in (("marked phases", 64, "0"), ("four ranks that wait in MPI", 8, "4")):
        job, parts = folder / f"spread{ranks_per_node}", folder / f"parts{ranks_per_node}"
        simulate: list[str | Path] = [BUILD / "bin" / "simulate-cluster", job, str(nodes), "600", "1", ranks_per_node]
        truth = [float(word) for word in subprocess.check_output(simulate).split()]
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(nodes)]
        ranks = cost_of([*mpirun, PROGRAM, "analyze", job, "--spread", "--summaries", parts])
        cost_of([PROGRAM, "analyze", parts, "--merge", "--json", folder / "merged.json"])
        alone = cost_of([PROGRAM, "analyze", job, "--thorough", "--json", folder / "alone.json"])
        met.append((folder / "merged.json").read_bytes() == (folder / "alone.json").read_bytes())
        size_kib = sum(file.stat().st_size for file in parts.iterdir()) / 1024 / nodes
        print(f"{nodes} nodes of 4 GPUs, ten minutes, {name}:", "the same JSON" if met[-1] else "other JSON, MISSED")
        print(f"  a node: {ranks.cpu_s / nodes:.2f} s of CPU, {ranks.memory_mib:.0f} MiB, {size_kib:.1f} KiB written")
        print(f"  on one machine: {alone.cpu_s / nodes:.2f} s of CPU a node")
        if waiting := json.loads((folder / "merged.json").read_text())["waiting"]:
            met.append(holds(waiting, truth[2]))
            error, reach = error_of(waiting, truth[2]), half_width(waiting, truth[2])
            print(f"  waiting: off by {error:+.3%}, within {reach:.3%}", "" if met[-1] else "MISSED")
    return all(met)


def merge(folder: Path) -> bool:
    """A summary hardly grows with the length of its recording, so these are short."""
    job, parts = folder / "job10000", folder / "parts10000"
    truth = float(subprocess.check_output([BUILD / "bin" / "simulate-cluster", job, "10000", "1"]).split()[0])
    cost_of([PROGRAM, "analyze", job, "--spread", "--summaries", parts])
    met = []
    for name, folders in (("alone", [parts]), ("checked against their recordings", [parts, job])):
        cost = cost_of([PROGRAM, "analyze", *folders, "--merge", "--json", folder / "job.json"])
        met.append(verdict(f"Merging the summaries of 10,000 nodes of 4 GPUs, {name}", cost.wall_s, 10, " s"))
        met.append(verdict("  its memory", cost.memory_mib, 500, " MiB"))
    result = json.loads((folder / "job.json").read_text())
    met.append(result["complete"] and len(result["nodes"]) == 10_000 and holds(result["total"], truth))
    error, reach = error_of(result["total"], truth), half_width(result["total"], truth)
    print(f"  total: off by {error:+.3%}, within {reach:.3%}", "" if met[-1] else "MISSED")
    return all(met)


def main() -> int:
    parts = {part.__name__: part for part in (sampler, node, memory, scale, marks, cluster, spread, merge)}
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in sys.argv[1:] or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

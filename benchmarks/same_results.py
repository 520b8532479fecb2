#!/usr/bin/env python3
"""Runs two builds over the same files, and names each call whose status, text, JSON or export differs.

The files are the real logs and recordings, those that releases stored, and seeded simulations.
"""

import argparse
import csv
import difflib
import hashlib
import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from evidence import coverage, real
from evidence.program import ROOT
from evidence.simulation import STEP

CACHE = ROOT / "build" / "same-results"
SEEDS = range(4)
Call = tuple[str | Path, ...]


def exports(*call: str | Path) -> Iterator[Call]:
    for kind in ("csv", "regions-csv", "perfetto", "folded"):
        yield ("export", *call, "--format", kind, "-o", "out")
    yield ("report", *call, "-o", "out.html")


def real_calls() -> Iterator[Call]:
    with open(real.DATA / "logs/EXPECTED.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            yield ("analyze", real.DATA / "logs" / row["file"], *shlex.split(row["flags"]))
    for log in sorted(real.RECORDINGS.glob("*/*.csv")) + sorted(real.RECORDINGS.glob("*/*.otf2")):
        yield ("analyze", log)
        regions = log.with_name(log.name.replace("kernels", "regions").replace("nvidia-smi", "regions"))
        if regions != log and regions.exists():
            yield ("analyze", log, "--regions", regions)
            yield ("characterize", log, "--regions", regions)
    for run in real.ROWS:
        marked: Call = (run.folder / "nvidia-smi.csv", "--regions", run.folder / "regions.csv", "--column", run.column)
        yield ("analyze", *marked, "--sensor-model", run.model)
        yield ("characterize", *marked, "--reference", run.folder / "meter.csv")
    yield from exports(*marked)
    yield ("analyze", *sorted((real.RECORDINGS / "mi250x-hpl").iterdir()))


def stored_calls() -> Iterator[Call]:
    for recording in sorted((ROOT / "tests/fixtures").glob("recording-v[12].twr")):
        yield ("analyze", recording)
    for release in sorted(real.DATA.glob("released/*/files")):
        for call in json.loads((release.parent / "calls.json").read_text()).values():
            yield tuple(release / word if (release / word).exists() else word for word in call)
        for name in ("run.twr", "bench.twr", "sweep.twr", "job"):
            yield from exports(release / name)
        yield ("analyze", release / "job", "--thorough")
        yield ("compare", release / "run.json", release / "run.twr")
        yield ("nodes", release / "job")


def simulated_calls() -> Iterator[Call]:
    for number, make in enumerate(coverage.KINDS.values()):
        for seed in SEEDS:
            folder = CACHE / f"case-{number}-{seed}"
            if not (folder / "arguments").exists():
                folder.mkdir(parents=True, exist_ok=True)
                random = np.random.default_rng([seed, number])
                case = make(random)
                seconds = len(case.load.watts) * STEP
                window = ["--from", f"{seconds / 4:g}", "--to", f"{seconds / 3:g}"] if seed % 2 else []
                arguments = [*coverage.write_case(case, random, folder), *window]
                (folder / "arguments").write_text("\n".join(map(str, arguments)))
            yield ("analyze", *(folder / "arguments").read_text().splitlines())


def outputs_of(program: Path, build: str, call: Call) -> dict[str, str]:
    """All that a call leaves behind. It is kept for as long as the program's bytes stay the same."""
    kept = CACHE / build / hashlib.sha256(repr(call).encode()).hexdigest()
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [program, *call, "--json", "out.json"],
                cwd=folder,
                env={"TRUEWATT_STATE_DIR": folder, "TZ": "UTC"},
                capture_output=True,
                check=False,
            )
            found = {"status": str(done.returncode).encode(), "stdout": done.stdout, "stderr": done.stderr}
            found |= {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps({name: data.decode(errors="backslashreplace") for name, data in found.items()}))
    outputs: dict[str, str] = json.loads(kept.read_text())
    return outputs


def json_differences(old: Any, new: Any, rules: argparse.Namespace, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted((old.keys() | new.keys()) - set(rules.ignore)):
            yield from json_differences(old.get(key, "absent"), new.get(key, "absent"), rules, f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from json_differences(pair[0], pair[1], rules, f"{path}[{index}]")
    elif old != new:
        numbers = isinstance(old, int | float) and isinstance(new, int | float)
        if not (numbers and math.isclose(old, new, rel_tol=rules.tolerance, abs_tol=rules.tolerance)):
            yield f"{path}: {old!s:.200} -> {new!s:.200}"


def differences(old: dict[str, str], new: dict[str, str], rules: argparse.Namespace) -> Iterator[str]:
    for name in sorted((old.keys() | new.keys()) - set(rules.ignore)):
        before, after = old.get(name, ""), new.get(name, "")
        if name.endswith(".json") and before and after:
            yield from json_differences(json.loads(before), json.loads(after), rules)
        elif before != after:
            lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
            yield from (f"{name}: {line:.200}" for line in [*lines][3:7] or ["line ends"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="same-results", description=__doc__)
    parser.add_argument("prefixes", nargs=2, type=Path, metavar="PREFIX", help="where the two builds are installed")
    parser.add_argument("--tolerance", type=float, default=0, help="for the numbers in JSON, as a fraction")
    parser.add_argument("--ignore", nargs="+", default=[], metavar="NAME", help="JSON keys or outputs to pass over")
    rules = parser.parse_args()
    programs = [(prefix / "bin/truewatt").resolve() for prefix in rules.prefixes]
    builds = [hashlib.sha256(program.read_bytes()).hexdigest()[:16] for program in programs]

    def compare(call: Call) -> list[str]:
        old, new = (outputs_of(program, build, call) for program, build in zip(programs, builds))
        return list(differences(old, new, rules))

    calls = list(dict.fromkeys([*real_calls(), *stored_calls(), *simulated_calls()]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        changed = [(call, found) for call, found in zip(calls, pool.map(compare, calls)) if found]
    for call, found in changed:
        print(shlex.join(map(str, call)), *found[:6], sep="\n    ")
    print(f"{len(changed)} of {len(calls)} calls differ")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())

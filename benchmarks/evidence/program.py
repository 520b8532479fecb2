"""Runs the built program."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRUEWATT_BUILD", ROOT / "build" / "dev")).resolve()
PROGRAM = BUILD / "bin" / "truewatt"

Json = dict[str, Any]


def result_of(command: str, *arguments: str | Path) -> Json:
    """The JSON result of one of truewatt's commands, which must succeed."""
    done = subprocess.run([PROGRAM, command, "--json", "-", *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"truewatt {command} failed: {done.stderr}")
    result: Json = json.loads(done.stdout)
    return result


def error_of(figure: Json, truth_j: float, key: str = "energy_j") -> float:
    return float(figure[key] / truth_j - 1)


def holds(figure: Json, truth_j: float) -> bool:
    return bool(figure["low_j"] <= truth_j <= figure["high_j"])


def half_width(figure: Json, truth_j: float) -> float:
    return float((figure["high_j"] - figure["low_j"]) / 2 / truth_j)


def verdict(what: str, value: float, most: float, unit: str) -> bool:
    print(f"{what:<66} {value:7.2f}{unit:<4} (at most {most:g}) {'' if value <= most else 'MISSED'}", flush=True)
    return value <= most

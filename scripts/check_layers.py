#!/usr/bin/env python3
"""Checks that each folder under src/ includes only the folders that it may use, directly or through those."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
MAY_USE = {
    "core": [],
    "platform": ["core"],
    "sensors": ["platform"],
    "store": ["platform"],
    "logs": ["core"],
    "estimate": ["core"],
    "report": ["platform"],
    "marks": [],
    "hooks": ["marks"],
    "record": ["sensors", "marks", "store"],
    "analysis": ["store", "logs", "estimate"],
    "control": ["sensors"],
    "experiment": ["record", "analysis", "control"],
    "serve": ["experiment"],
    "measure": ["experiment", "report"],
    "cli": ["serve", "report"],
}


def reach(folder: str) -> set[str]:
    return {folder}.union(*(reach(used) for used in MAY_USE[folder]))


def main() -> int:
    faults = [
        f"{path.relative_to(SOURCE.parent)} may not include from {used}/"
        for path in sorted(SOURCE.glob("*/*.[ch]*"))
        for used in re.findall(r'#include "([^"/]+)/', path.read_text())
        if used != "truewatt" and used not in reach(path.parent.name)
    ]
    print("\n".join(faults) or "layers: every include is allowed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

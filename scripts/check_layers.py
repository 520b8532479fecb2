#!/usr/bin/env python3
"""Checks that each layer includes only the layers that it may use, and that no folder has grown too full.

Usage: check_layers.py [SOURCE_FOLDER]
"""

import re
import sys
from collections import Counter
from pathlib import Path

# A layer is a top folder with all below it. It may also use whatever the layers on its right may use.
MAY_USE = {
    "core": [],
    "platform": ["core"],
    "sensors": ["platform"],
    "store": ["platform"],
    "history": ["store"],
    "importers": ["store"],
    "estimate": ["core"],
    "report": ["platform"],
    "marks": [],
    "hooks": ["marks"],
    "papi": [],
    "record": ["sensors", "marks", "store"],
    "analysis": ["importers", "estimate"],
    "control": ["sensors"],
    "live": ["record", "analysis", "control"],
    "llm": ["importers"],
    "tune": ["live", "llm"],
    "serve": ["live"],
    "measure": ["live", "report"],
    "experiment": ["live", "llm"],
    "proxy": ["serve", "llm"],
    "cli": ["experiment", "proxy", "tune", "history", "report"],
}
MOST_FILES = 22


def reach(layer: str) -> set[str]:
    return {layer}.union(*(reach(used) for used in MAY_USE[layer]))


def main(source: Path) -> int:
    files = [path.relative_to(source) for path in sorted(source.rglob("*.[ch]pp"))]
    faults = [
        f"{path} may not include from {used}/"
        for path in files
        for used in re.findall(r'#include "([^"/]+)/', (source / path).read_text())
        if used != "truewatt" and used not in reach(path.parts[0])
    ]
    counts = Counter(path.parent for path in files)
    faults += [f"{folder} has {count} files: split it" for folder, count in counts.items() if count > MOST_FILES]
    print("\n".join(faults) or f"layers: every include of {len(files)} files is allowed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "src"))

#!/usr/bin/env python3
"""How long `runs` takes over 100,000 entries, beside zstdcat over the same files. Exits with 1 on a miss."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evidence.history import row, write_file
from evidence.program import PROGRAM, verdict


def least_seconds(*command: str | Path) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def main() -> int:
    choose = random.Random(1)

    def entry(number: int) -> str:
        joules = choose.uniform(1e3, 1e6)
        return row(number, tags=f"lr=0.{number % 9}\x1fseed={number}", energy_j=f"{joules} {joules - 9} {joules + 9}")

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRUEWATT_STATE_DIR"] = folder
        result = subprocess.getoutput(f"{PROGRAM} run --no-history --simulate a100 --json - -- true 2>/dev/null")
        packs = [Path(folder, f"history/packs/{pack}.zst") for pack in range(400)]
        for number, pack in enumerate(packs):
            write_file(pack, [entry(250 * number + n) for n in range(250)], result.replace("\n", ""))
        baseline = least_seconds("zstdcat", *packs)
        met = []
        for options in ("", "--all", "--by month,lr", "--csv -", "--json -"):
            seconds = least_seconds(PROGRAM, "runs", *options.split())
            met.append(verdict(f"runs {options}, {seconds / baseline:.1f} times zstdcat", seconds, 1, " s"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

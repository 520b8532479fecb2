#!/usr/bin/env python3
"""A Python region against a Zeus window on the stand-in driver, and the time to import. Needs: pip install zeus

Exits with 1 if a target is missed.
"""

import os
import subprocess
import sys
import time
import timeit
from statistics import median

from evidence.program import BUILD, PROGRAM, verdict


def print_costs() -> None:
    from zeus.monitor import ZeusMonitor

    import truewatt

    names = {"truewatt": truewatt, "zeus": ZeusMonitor(gpu_indices=[0], approx_instant_energy=False)}
    region = "with truewatt.region('step', sync=False): pass"
    window = "zeus.begin_window('step', sync_execution=False); zeus.end_window('step', sync_execution=False)"
    for statement in (region, window):
        print(min(timeit.repeat(statement, lambda: time.sleep(0.06), repeat=15, number=5000, globals=names)) / 5e-3)


def main() -> int:
    os.environ.update(PYTHONPATH=str(BUILD / "python"), LD_LIBRARY_PATH=str(BUILD / "standin"), STANDIN="smooth=1")

    def numbers(*command: str) -> list[float]:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, check=True)
        return [float(word) for word in done.stdout.split()]

    ours, theirs = numbers(str(PROGRAM), "run", "--", sys.executable, __file__, "costs")
    cheap = verdict(f"A region ({ours:.2f} us) against a Zeus window ({theirs:.2f} us)", ours / theirs, 0.1, "x")
    timed = "from time import perf_counter as now; start = now(); import truewatt; print(1e3 * (now() - start))"
    quick = verdict("import truewatt", median(numbers(sys.executable, "-c", timed)[0] for _ in range(9)), 50, " ms")
    return 0 if cheap and quick else 1


if __name__ == "__main__":
    if sys.argv[1:]:
        print_costs()
    else:
        sys.exit(main())

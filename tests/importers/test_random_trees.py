"""Logs of random machines: no total may be wrong in silence."""

import json
from pathlib import Path

from harness import codes, truewatt
from tree_logs import random_log

SEEDS = range(2000, 2060)


def gives_its_total(seed):
    text, joules = random_log(seed)
    Path("log").write_text(text)
    done = truewatt("analyze", "log", "--json", "-")
    if done.returncode != 0:
        assert (done.returncode, "to fix: " in done.stderr, " --" in done.stderr) == (1, True, True), seed
        return False
    result = json.loads(done.stdout)
    if abs(result["total"]["energy_j"] / joules - 1) < 0.01:
        return True
    assert not result["complete"], seed
    doubt = next(warning for warning in result["warnings"] if warning["code"] == "ambiguous_devices")
    assert "--devices" in doubt["message"] and "unread_column" not in codes(result), seed
    return False


def test_each_gives_its_total_or_names_the_doubt():
    assert sum(map(gives_its_total, SEEDS)) >= 0.9 * len(SEEDS)

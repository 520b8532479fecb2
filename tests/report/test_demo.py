"""truewatt demo, and the script that ends with it."""

import os
import re
import shutil
from pathlib import Path

import pytest

from evidence.program import PROGRAM, ROOT, result_of
from harness import assert_refused, by_id, output_of, truewatt

ROW = re.compile(r"^  ([a-z ]+?) +(\d+) J +(\d+) J +\S+% +(\d+) \S.* J +\S+%$", re.MULTILINE)


def rows_in(shown):
    """The truth, the plain sum and the estimate, by region."""
    return {name: [float(joules) for joules in figures] for name, *figures in ROW.findall(shown)}


@pytest.mark.parametrize("seed", [1, 2])
def test_the_plain_sum_is_far_off_and_the_estimate_is_not(seed):
    done = truewatt("demo", "--seed", seed, "-o", "demo.twr")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("[SIMULATED]") and " ! " not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    rows = rows_in(done.stdout)
    # What the demo shows is what a user gets from its recording.
    result = result_of("analyze", "demo.twr")
    assert result["simulated"] and len(result["regions"]) == 4
    for name, region in by_id(result["regions"]).items():
        truth, plain, estimate = rows[name]
        assert [plain, estimate] == pytest.approx([region["raw_j"], region["energy_j"]], abs=1)
        assert abs(plain / truth - 1) > 0.15
        assert 0.96 * truth < region["low_j"] < truth < region["high_j"] < 1.04 * truth


def test_it_points_to_a_real_sensor_only_where_there_is_one(standin):
    assert "sensors for gpu0" in truewatt("demo").stdout
    standin.set("init=9")
    shown = truewatt("demo").stdout
    assert "truewatt sensors" in shown and "truewatt run" not in shown


def test_it_overwrites_nothing():
    Path("notes").write_text("mine")
    assert_refused(truewatt("demo", "-o", "notes"), 1, "--force")
    assert Path("notes").read_text() == "mine"


def test_the_script_measures_where_it_can(standin, monkeypatch):
    """In a tree that is built already."""
    for link, target in {
        "scripts/install-packages": shutil.which("true"),
        "tools/cmake": shutil.which("true"),
        "build/release/bin/truewatt": PROGRAM,
    }.items():
        Path(link).parent.mkdir(parents=True)
        Path(link).symlink_to(target)
    shutil.copy(ROOT / "scripts/demo", "scripts")
    monkeypatch.setenv("PATH", f"{Path('tools').absolute()}:{os.environ['PATH']}")
    standin.set("init=9")
    assert "whole run" in rows_in(output_of("scripts/demo"))
    assert result_of("runs")["runs"] == []
    standin.set("gpus=1")
    assert "SIMULATED" not in output_of("scripts/demo")
    assert len(result_of("runs")["runs"]) == 1

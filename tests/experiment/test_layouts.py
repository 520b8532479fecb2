"""Benchmarks and sweeps under MIG layouts, on the stand-in driver."""

import shlex
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import JOB, assert_refused, truewatt
from standin_mig import ODD, QUICK, beside_power, journals, layout, layout_text, set_layout, shape

SCRIPT = f"""echo "$CUDA_VISIBLE_DEVICES $(grep -c ci "$STANDIN_POWER.mig0")" >> seen
exec {JOB} compute 0.3"""


def test_a_sweep_gives_each_point_its_layout_and_names_the_best(standin):
    set_layout(ODD)
    Path("work").write_text(SCRIPT)
    options = ["--mig", "off", "--mig", "3g.40gb,3g.40gb", "--power", "700W", "-o", "sweep.twr"]
    result = result_of("sweep", *options, *QUICK, "--", "sh", "work")
    assert layout() == shape(ODD) and not journals()
    seen = {(line[:4], line.count(",") + 1, line.split()[1]) for line in Path("seen").read_text().splitlines()}
    assert seen == {("GPU-", 1, "0"), ("MIG-", 2, "2")}
    assert [point["parameters"]["mig_layout"] for point in result["points"]] == ["2x3g.40gb", "off"]
    best = result["best"]["parameters"]["mig_layout"]
    assert result["apply"] == f"sudo truewatt limit --mig {best} --power 700W -- sh work"
    text = truewatt("analyze", "sweep.twr").stdout
    assert "700 W, MIG off" in text and result["apply"] in text
    assert truewatt("report", "sweep.twr", "-o", "sweep.html").returncode == 0
    assert "MIG 2x3g.40gb" in Path("sweep.html").read_text()
    Path("seen").unlink()
    subprocess.run([PROGRAM, *shlex.split(result["apply"])[2:]], check=True)
    assert Path("seen").read_text().split()[1] == ("0" if best == "off" else "2")


def test_regions_lie_on_the_card_under_every_layout(standin):
    """Even those on instances that were made after the sensors were found."""
    options = ["--gpu", "0", "--mig", "7g.80gb", "--mig", "1g.10gb", "--region", "compute"]
    result = result_of("sweep", *options, *QUICK, "--", JOB, "compute", "0.3")
    assert [point["energy_j"] > 0.5 * 0.3 * 650 for point in result["points"]] == [True, True]
    best = result["best"]["parameters"]["mig_layout"]
    assert result["apply"].startswith(f"sudo truewatt limit --gpu 0 --mig {best} -- ")


def test_a_benchmark_names_its_layout_and_sets_up_and_cleans_up_under_it(standin):
    lines = ["--setup", "echo $CUDA_VISIBLE_DEVICES > setup", "--cleanup", f"cp {beside_power('.mig0')} cleanup"]
    result = result_of("bench", "--mig", "2g.20gb", *lines, *QUICK, "--", JOB, "compute", "0.1")
    assert result["parameters"]["mig_layout"] == "2g.20gb" and result["label"].startswith("MIG 2g.20gb, ")
    assert Path("setup").read_text().startswith("MIG-")
    assert shape(Path("cleanup").read_text()) == (1, 1, [(0, 14, [(0, 1)])]) and layout() == (0, 0, [])


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("--mig 7g.80gb --mig 8g.80gb -- true", "no MIG profile '8g.80gb'"),
        ("--mig 7g.80gb --power 100:300:100 -- true", "range of gpu0"),
        ("--mig 3g.40gb,4g.40gb -- true", "repeat --mig"),
        ("--mig off --mig 7g.80gb --openai localhost:1 --input-tokens 5", "under a running server"),
    ],
)
def test_a_bad_sweep_costs_no_instance(standin, options, word):
    set_layout(ODD)
    assert_refused(truewatt("sweep", *options.split()), 2, word)
    assert layout_text() == ODD

"""Sweeps of the stand-in job, whose speed follows its cap."""

import pytest

from evidence.program import result_of
from harness import JOB, assert_refused, by_id, codes, truewatt

QUICK = ["--trials", "2", "--trial-time", "0.1s", "--iterations", "1", "--warm-up", "0", "--idle", "0"]
CAPS = range(200, 701, 50)


def true_joules(kind, cap):
    watts = min(cap, 700 if kind == "compute" else 550)
    return watts / (((watts - 185) / 515) ** 0.4 if kind == "compute" else min((watts - 100) / 300, 1))


def is_best(kind, point):
    return true_joules(kind, point["power_limit_w"]) < 1.01 * min(true_joules(kind, cap) for cap in CAPS)


@pytest.mark.parametrize("kind", ["compute", "memory"])
def test_half_the_points_find_the_best_cap(standin, kind):
    result = result_of("sweep", "--power", "200W:700W:50W", "--adaptive", *QUICK, "--", JOB, kind, "0.6")
    assert len(result["points"]) <= len(CAPS) / 2
    assert is_best(kind, result["best"]), result["points"]
    assert standin.settings()[0] == 650


def test_a_whole_sweep_gives_the_best_of_each_phase(standin):
    work = [JOB, "compute", "0.4", "memory", "0.4"]
    result = result_of("sweep", "--power", "200W:700W:100W", *QUICK, "-o", "sweep.twr", "--", *work)
    for point in result["points"]:
        cap = point["power_limit_w"]
        assert point["energy_j"] == pytest.approx(
            0.4 * (true_joules("compute", cap) + true_joules("memory", cap)), rel=0.05
        )
    assert (result["best"]["power_limit_w"], "edge_of_range" in codes(result)) == (400, False)
    assert result["best_within_5_percent"]["power_limit_w"] >= 600
    assert all(is_best(kind, phase["best"]) for kind, phase in by_id(result["phases"]).items())
    assert len(result["phases"]) == 2
    assert result["apply"].startswith("sudo truewatt limit --power 400W -- ")
    assert result_of("analyze", "sweep.twr")["points"] == result["points"]
    text = truewatt("analyze", "sweep.twr").stdout
    assert "B best, K knee" in text
    # The plot is of the table's slowdown, and has the best point where that puts it.
    slowest = max(point["slowdown"] for point in result["points"])
    assert f"{100 * slowest:.0f}% slowdown\n" in text
    row = next(line.split("|")[1] for line in text.splitlines() if "|" in line and "B" in line.split("|")[1])
    assert row.index("B") == round(55 * result["best"]["slowdown"] / slowest)


def test_parameters_a_limit_on_slowdown_and_the_edge(standin):
    options = ["--power", "400,700", "--param", "kind=compute,memory", "--max-slowdown", "10%"]
    result = result_of("sweep", *options, *QUICK, "--", JOB, "{kind}", "0.4")
    assert (result["best"]["power_limit_w"], result["best"]["parameters"]["kind"]) == (400, "memory")
    assert "edge_of_range" in codes(result)


@pytest.mark.parametrize(
    ("options", "word"),
    [("--power 100:300:100", "range of gpu0"), ("--power 3:2", "FROM:TO"), ("--param a=1", "{a}"), ("", "nothing")],
)
def test_a_bad_sweep_is_refused(standin, options, word):
    assert_refused(truewatt("sweep", *options.split(), "--", "true"), 2, word)

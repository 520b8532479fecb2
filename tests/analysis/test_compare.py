import json
from pathlib import Path

import pytest

from evidence.program import result_of
from harness import assert_refused, codes, truewatt


def write_bench(name, joules, boundary="gpu", driver="550", marginal=True):
    def figure(size):
        errors = {"trials_j": 1, "shared_j": 0.02 * size, "below_j": 0, "above_j": 0}
        return {"energy_j": size, "errors": errors, "idle": "bare"}

    result = {
        "schema": "truewatt.bench/1",
        "boundary": boundary,
        "tolerance": 0.05,
        "trials": [{}] * 4,
        "per_token": None,
    }
    result["per_iteration"] = {"gross": figure(joules), "marginal": figure(joules - 50) if marginal else None}
    result["devices"] = [{"name": "H100", "facts": {"uuid": "GPU-1", "driver": driver}}]
    Path(name).write_text(json.dumps(result))


@pytest.mark.parametrize(
    ("joules", "verdict", "status"), [(90, "less", 0), (100.5, "cannot tell", 0), (103, "more", 0), (110, "more", 1)]
)
def test_verdict_and_gate(joules, verdict, status):
    write_bench("a.json", 100)
    write_bench("b.json", joules)
    done = truewatt("compare", "a.json", "b.json", "--fail-above", "5%", "--json", "-")
    result = json.loads(done.stdout)
    assert (result["verdict"], done.returncode) == (verdict, status)
    assert result["low"] < result["ratio"] == pytest.approx(joules / 100)


def test_unlike_results_are_refused_or_warned_of():
    write_bench("a.json", 100)
    write_bench("node.json", 100, boundary="node")
    write_bench("other.json", 100, driver="570", marginal=False)
    Path("text.json").write_text("{" * 100000)
    assert_refused(truewatt("compare", "a.json", "node.json"), 1, "boundary")
    assert_refused(truewatt("compare", "a.json", "other.json", "--marginal"), 1, "no marginal")
    assert_refused(truewatt("compare", "a.json", "text.json"), 1, "not a whole result")
    assert "not_alike" in codes(json.loads(truewatt("compare", "a.json", "other.json", "--json", "-").stdout))


def test_scaled_boundaries_are_labelled():
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + "".join(f"{t},360\n" for t in range(101)))
    options = ("--node-factor", 1.5, "--pue", 1.2, "--price", 0.25, "--carbon", 400)
    done = truewatt("analyze", "log.csv", *options, "--json", "scaled.json")
    result = json.loads(Path("scaled.json").read_text())
    assert (result["boundary"], result["scaled"]) == ("facility", True)
    assert result["total"]["energy_j"] == pytest.approx(36000 * 1.8, rel=1e-3)
    assert result["total"]["cost"]["value"] == pytest.approx(0.018 * 0.25, rel=1e-3)
    assert result["total"]["co2e_g"]["value"] == pytest.approx(0.018 * 400, rel=1e-3)
    assert "scaled" in done.stdout.lower()
    assert_refused(truewatt("analyze", "log.csv", "--boundary", "node"), 2, "--node-factor")
    assert_refused(truewatt("analyze", "log.csv", "--boundary", "facility"), 2, "PUE")
    truewatt("analyze", "log.csv", "--json", "plain.json")
    assert_refused(truewatt("compare", "plain.json", "scaled.json"), 1, "boundary")


@pytest.mark.parametrize(("source", "verdict"), [("nonlinearity", "more"), ("stuck", "cannot tell")])
def test_only_errors_that_the_runs_share_cancel(source, verdict):
    for name, joules in (("a.json", 100), ("b.json", 103)):
        write_bench(name, joules)
        result = json.loads(Path(name).read_text())
        terms = {"trial_spread": 1, source: 0.02 * joules}
        result["per_iteration"]["gross"]["budget"] = [
            {"source": key, "below_j": size, "above_j": size} for key, size in terms.items()
        ]
        Path(name).write_text(json.dumps(result))
    assert result_of("compare", "a.json", "b.json")["verdict"] == verdict


def test_regions_show_whether_time_or_power_has_changed():
    def write_run(name, steps, phases):
        ends, regions, rows = [(1, 60)], ["name,start,end"], ["time [s],gpu0 energy [J]"]
        for phase, seconds, watts in phases * steps:
            regions.append(f"{phase},{ends[-1][0]:.2f},{ends[-1][0] + seconds:.2f}")
            ends.append((ends[-1][0] + seconds, watts))
        joules = 0
        for tick in range(round(100 * ends[-1][0]) + 100):
            rows.append(f"{tick / 100},{joules:.3f}")
            joules += next((watts for end, watts in ends if (tick + 0.5) / 100 < end), 60) / 100
        Path("log.csv").write_text("\n".join(rows) + "\n")
        Path("regions.csv").write_text("\n".join(regions) + "\n")
        assert truewatt("analyze", "log.csv", "--regions", "regions.csv", "--json", name).returncode == 0

    write_run("a.json", 8, [("forward", 0.3, 300), ("backward", 0.4, 350), ("optimizer", 0.2, 150), ("old", 0.2, 90)])
    write_run("b.json", 6, [("forward", 0.3, 300), ("backward", 0.6, 350), ("optimizer", 0.2, 240)])
    changes = result_of("compare", "a.json", "b.json")["regions"]
    assert [(c["name"], c["verdict"], c.get("cause")) for c in changes if c["ratio"]] == [
        ("backward", "more", "time"),
        ("optimizer", "more", "power"),
        ("forward", "cannot tell", None),
    ]
    assert (changes[0]["ratio"], changes[0]["power_ratio"]) == pytest.approx((1.5, 1), rel=0.01)
    assert (changes[0]["a"]["raw_j"], changes[0]["b"]["raw_j"]) == pytest.approx((0.4 * 350, 0.6 * 350), rel=0.01)
    assert all(
        words in truewatt("compare", "a.json", "b.json").stdout for words in ("longer at about the same", "only in A")
    )

"""Commands, Python and C give one answer for the same files, whatever else is asked for."""

import json
import random
import sys
from pathlib import Path

import pytest

from evidence.program import BUILD, ROOT, result_of
from harness import assert_refused, output_of, plain_build, truewatt

FIXTURES = ROOT / "tests/fixtures"
BY_PYTHON = "import json, sys, truewatt; print(json.dumps(truewatt.analyze(sys.argv[1]).to_dict()))"


def write_log(name, rows, column="gpu0 power [W]"):
    noise = random.Random(1)
    lines = (f"{t / 10:.1f},{100 + 180 * (t % 73 < 37) + noise.gauss(0, 8):.2f}\n" for t in range(rows))
    Path(name).write_text(f"time [s],{column}\n" + "".join(lines))
    return name


def beside(command, path, *options):
    assert truewatt(command, path, *options, "--force", "--json", "beside.json").returncode == 0
    return json.loads(Path("beside.json").read_text())


@plain_build
@pytest.mark.parametrize("kind", ["log", "recording", "bench"])
def test_every_entry_point_gives_the_same_json(kind, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    path = {
        "log": write_log("log.csv", 300),
        "recording": FIXTURES / "recording-v2.twr",
        "bench": FIXTURES / "bench-v2.twr",
    }[kind]
    result = result_of("analyze", path)
    assert result["schema"] == ("truewatt.bench/1" if kind == "bench" else "truewatt.result/1")
    assert beside("export", path, "--format", "csv", "-o", "curve.csv") == result
    assert beside("report", path, "-o", "page.html") == result
    assert json.loads(output_of(sys.executable, "-c", BY_PYTHON, path)) == result
    assert json.loads(output_of(BUILD / "bin/analyze-from-c", path)) == result


def test_a_curve_does_not_change_the_figures_of_a_long_log():
    log = write_log("log.csv", 30000)
    assert beside("report", log, "-o", "page.html")["total"] == result_of("analyze", log)["total"]


def test_the_methods_agree():
    log = write_log("log.csv", 30000)
    Path("regions.csv").write_text("name,start,end\n" + "".join(f"r,{t},{t + 1}\n" for t in range(5, 2999, 50)))
    Path("one.csv").write_text("name,start,end\nr,5,6\n")
    results = [
        result_of("analyze", log, *more) for more in ([], ["--regions", "one.csv"], ["--regions", "regions.csv"])
    ]
    assert [result["channels"][0]["fit"]["method"] for result in results] == ["long_sum", "fit", "fit"]
    # With one region, all blocks but the first are summed.
    for result in results[:2]:
        assert result["total"]["energy_j"] == pytest.approx(results[2]["total"]["energy_j"], rel=5e-4)


@pytest.mark.parametrize(
    ("option", "status", "words"),
    [(["--column", "nonsense"], 1, "'nonsense'"), (["--interval", "1s"], 2, "own times")],
)
def test_an_option_that_suits_none_of_several_files_is_refused(option, status, words):
    files = write_log("a.csv", 50), write_log("b.csv", 50, "cpu0 power [W]")
    assert_refused(truewatt("analyze", *files, *option), status, words)


def test_the_budget_makes_the_interval_and_explain_shows_it():
    log = write_log("log.csv", 300)
    Path("regions.csv").write_text("name,start,end\n" + "".join(f"r,{t * 7.3},{t * 7.3 + 3.7}\n" for t in range(4)))
    result = result_of("analyze", log, "--regions", "regions.csv")
    rules = {"posterior": "random", "delay": "linear", "width": "linear", "nonlinearity": "linear"}
    for figure in (result["total"], *result["regions"]):
        terms = {rule: [] for rule in ("random", "linear", "bound")}
        for term in figure["budget"]:
            terms[rules.get(term["source"], "bound")].append(term["above_j"])
        both = (sum(size**2 for size in terms["random"]) + sum(terms["linear"]) ** 2) ** 0.5
        assert figure["high_j"] - figure["energy_j"] == pytest.approx(both + sum(terms["bound"]), rel=1e-3)
    text = truewatt("analyze", log, "--regions", "regions.csv", "--explain").stdout
    assert all(term["source"] in text for term in result["regions"][0]["budget"])
    assert all(words in text for words in ("Error budget of 'r'", "To narrow it", "was chosen because"))
    assert [model["fate"] for model in result["channels"][0]["fit"]["models"]].count("chosen") == 1

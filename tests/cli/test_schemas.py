"""Real output of each kind, held to docs/schemas. No test here depends on what a live figure comes to."""

import json
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import sample_traces
from billing import one_at_a_time
from chat_server import ChatServer
from evidence.program import ROOT
from harness import JOB, output_of, truewatt
from jobs import change, simulate_job
from sample_logs import PMON, SAMPLES
from schemas import faults_of, parts_of, published
from standin_mig import ODD, QUICK, beside_power, set_layout
from traces import busy_until, write_log_beside

FIXTURES = ROOT / "tests/fixtures"
RATES = ("--node-factor", 1.5, "--pue", 1.2, "--price", 0.3, "--carbon", 400)


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), [key for key, _ in pairs]
    return dict(pairs)


def valid(kind, command, *arguments, status=0):
    """The command's JSON, which must be of this kind and hold nothing that its schema lacks."""
    done = truewatt(command, "--json", "out.json", "--force", *arguments)
    assert done.returncode == status, done.stderr
    document = json.loads(Path("out.json").read_text(), object_pairs_hook=without_repeats)
    assert faults_of(kind, document) == []
    return document


def copy_of(name):
    return shutil.copy(FIXTURES / name, name)


@pytest.fixture
def quick_card(standin):
    """No mean over one second to wait for after each trial."""
    standin.set("card=a100")
    return standin


def test_each_kind_that_the_source_writes_has_a_schema():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.cpp"))
    written = set(re.findall(r'\.text\("schema", "(truewatt\.\w+/\d+)"\)', source))
    assert written == {schema["title"] for name, schema in published().items() if name != "common.json"}


def test_the_schemas_are_well_formed_and_describe_every_key():
    for schema in published().values():
        Draft202012Validator.check_schema(schema)
        for part in parts_of(schema):
            keys = part.get("properties", {})
            assert set(part.get("required", [])) <= set(keys)
            assert all(key["type"] and key["description"] for key in keys.values())


def test_the_tables_of_the_manual_are_up_to_date():
    page = (ROOT / "docs/results.md").read_text()
    Path("results.md").write_text(re.sub(r"^\| `.*\n", "", page, flags=re.MULTILINE))
    output_of(sys.executable, ROOT / "scripts/schema_tables.py", "results.md")
    assert Path("results.md").read_text() == page, "run scripts/schema_tables.py"


def test_a_new_key_or_word_passes_the_published_schema_but_not_these_tests():
    text = json.dumps(valid("result", "analyze", copy_of("recording-v2.twr")))
    for old, new in [
        *((f'"{key}":', f'"new": 1, "{key}":') for key in ("schema", "tdp_j", "below_j", "window_s", "min", "fate")),
        ('"kind": "mark"', '"kind": "new"'),
    ]:
        later = json.loads(text.replace(old, new, 1))
        assert faults_of("result", later) and not faults_of("result", later, is_strict=False), old
    for old, new in [('"raw_j":', '"renamed":'), ('"complete": true', '"complete": 1')]:
        assert faults_of("result", json.loads(text.replace(old, new, 1)), is_strict=False), old


def test_a_recording_with_counted_work_and_rates():
    recording = copy_of("recording-v2.twr")
    change(recording, "INSERT INTO work VALUES ('work', 'flop', 1e12)")
    change(recording, "INSERT INTO facts VALUES ('run', 'stop_signal', '15')")
    result = valid("result", "analyze", recording, "--each", "work", *RATES)
    assert {"scaling", "occurrences", "stop_signal"} <= result.keys() and {"cost", "co2e_g"} <= result["total"].keys()
    assert result["regions"][0]["gflops_per_w"] and result["total"]["marginal"]


@pytest.mark.parametrize(("tokens", "has_figure"), [(100, True), (0, False)])
def test_a_servers_counters(tokens, has_figure):
    recording = copy_of("recording-v2.twr")
    details = json.dumps({"input_tokens": 400, "cached_tokens": 0, "output_tokens": tokens})
    for end_s in (0.1, 0.9):
        change(recording, "INSERT INTO events VALUES ('counted', 0, ?, -1, -1, ?)", end_s, details)
    assert bool(valid("result", "analyze", recording, *RATES)["per_token"]) == has_figure


def test_a_shared_device():
    recording = copy_of("recording-v2.twr")
    for pid, owner in [(11, "own"), (12, "other"), (0, "unknown")]:
        details = json.dumps({"device": "gpu0", "pid": pid, "owner": owner, "busy": 30})
        change(recording, "INSERT INTO events VALUES ('process', 0, 1, -1, -1, ?)", details)
    result = valid("result", "analyze", recording)
    assert result["used_by"]["own"] and result["processes"]
    Path("dmon").write_text(SAMPLES["dmon"][2])
    Path("pmon").write_text(PMON)
    assert valid("result", "analyze", "pmon", "dmon")["processes"]


@pytest.mark.parametrize("name", ["dmon", "zeus-windows"])
def test_a_log(name):
    Path("log").write_text(SAMPLES[name][2])
    assert valid("result", "analyze", "log")["inputs"][0]["columns"]


def test_a_snapshot():
    Path("log.csv").write_text("time [s],gpu0 power [W],gpu0 power limit [W]\n0,100,300\n")
    result = valid("result", "analyze", "log.csv")
    assert result["total"]["energy_j"] is None and result["inputs"][0]["other_columns"]


def test_a_profilers_trace():
    Path("trace").write_bytes(sample_traces.pytorch())
    sample_traces.write_log()
    result = valid("result", "analyze", "log.csv", "--regions", "trace", "--each", "grad")
    assert {region["kind"] for region in result["regions"]} == {"mark", "operator", "kernel", "copy"}
    rows = "".join(f"{sample_traces.EPOCH + 2 * k},{100 + 90 * (0 < k < 4) + k}\n" for k in range(6))
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + rows)
    assert valid("result", "analyze", "log.csv", "--regions", "trace")["kernel_group"]["names"]


def test_requests():
    assert valid("result", "analyze", copy_of("proxy-v3.twr"), *RATES)["tenants"][0]["cost"]
    one_at_a_time(count=8)
    assert len(valid("result", "analyze", "log.csv", "--requests", "requests.csv")["requests"]) == 8


def test_a_job_and_its_ranks():
    simulate_job("job", 2, 2, ranks_per_node=2)
    assert valid("result", "analyze", "job", "--each", "compute")["waiting"]
    simulate_job("broken", 3, 2)
    Path("broken/n1.rank1.twr").unlink()
    change("broken/n2.rank2.twr", "DELETE FROM facts WHERE key IN ('end_ns', 'exit_status')")
    result = valid("result", "analyze", "broken")
    assert result["missing_nodes"] and result["waiting"] is None and result["nodes"][1]["cut_off"]


def test_nodes():
    for seed in range(2):
        simulate_job(f"jobs/{seed}", 3, 2, seed)
    assert valid("nodes", "nodes", "jobs")["nodes"][0]["relative_energy"]
    assert valid("nodes", "nodes", copy_of("recording-v2.twr"))["nodes"][0]["relative_energy"] is None


def test_a_recorded_benchmark():
    assert valid("bench", "analyze", copy_of("bench-v2.twr"), *RATES)["per_iteration"]["gross"]["cost"]


def test_a_comparison_of_regions():
    for name, watts, other in [("a", 200, "old"), ("b", 400, "new")]:
        write_log_beside([(0, 0, 1.0), (0, 3 * 10**9, 1.5)], 0.1, busy_w=watts)
        Path("regions.csv").write_text(f"name,start,end\nwork,0,1\n{other},3,4.5\n")
        valid("result", "analyze", "log.csv", "--regions", "regions.csv")
        shutil.copy("out.json", f"{name}.json")
    causes = {one["name"]: one.get("cause") for one in valid("comparison", "compare", "a.json", "b.json")["regions"]}
    assert causes == {"work": "power", "old": None, "new": None}


def test_a_profile():
    bursts = [(2 + 2.1 * k + 0.13 * (k % 3), 0.8 + 0.07 * k) for k in range(8)]
    Path("regions.csv").write_text("name,start,end\n" + "".join(f"burst,{at},{at + length}\n" for at, length in bursts))

    def joules(time):
        return 80 * (time + 1) + 320 * busy_until(bursts, time)

    def row(poll):
        tick = poll // 5 / 10
        watts = 10 * (joules(tick) - joules(tick - 0.1)) + 0.1 * (poll // 5 % 3)
        return f"{poll / 50},{watts:.2f},{joules(poll / 50):.3f}\n"

    Path("log.csv").write_text("time [s],gpu0 power [W],gpu0 energy [J]\n" + "".join(map(row, range(1000))))
    assert not valid("profile", "characterize", "log.csv", "--column", "gpu0 power")["channels"][0]["precise"]
    channels = valid("profile", "characterize", "log.csv", "--regions", "regions.csv")["channels"]
    assert channels[0]["window_fit"] and channels[0]["step_response"]["share"] and channels[1]["compared"]


def test_simulated_tuning_and_its_history():
    assert valid("runs", "runs")["runs"] == []
    receipt = valid("tune", "tune", "--max-slowdown", "5%", "--simulate", "a100")
    assert receipt["truth"] and receipt["phases"]
    assert valid("runs", "runs")["runs"][0]["saved"]


def test_live_runs_and_their_history(standin):
    standin.set("gpus=2")
    result = valid("result", "run", "--gpu", 0, "--tag", "lr=1", "--", JOB, "compute", 0.2)
    assert result["devices"][1]["left_out"]
    assert valid("tune", "tune", "--max-slowdown", "5%", *RATES, "--", JOB, "compute", 0.2)["total"]["cost"]
    assert {run["kind"] for run in valid("runs", "runs")["runs"]} == {"run", "tune"}
    assert valid("runs", "runs", "--by", "lr")["groups"]


def test_a_benchmark_of_two_commands(quick_card):
    assert valid("bench", "bench", *QUICK, "--", "sleep", 0.2, ":::", "sleep", 0.3)["comparisons"]


def test_a_sweep(quick_card):
    options = ("--power", "400,700", "--clock", 1410, "--param", "kind=compute")
    result = valid("sweep", "sweep", *options, *QUICK, "--", JOB, "{kind}", 0.1)
    assert result["points"][0]["parameters"] and result["phases"]


def test_a_server_that_fails_and_one_that_works(quick_card):
    with closing(ChatServer(quick_card)) as server:
        Path("prompts.txt").write_text("Why is the sky blue?\n")
        options = ("--openai", server.url, "--prompts", "prompts.txt", "--max-ttft", "100s", *QUICK)
        server.fault, server.fails = "429", lambda number: number > 1
        failed = valid("bench", "bench", *options, status=1)
        assert failed["requests"]["failures"] and failed["per_token"] is None
        server.fault = None
        assert valid("sweep", "sweep", *options, "--concurrency", "1,2")["benchmarks"][0]["requests"]["sent"]


def test_sensors_and_top(standin):
    standin.set("gpus=2,holder=11,events=32")
    set_layout(ODD)
    survey = valid("sensors", "sensors")
    assert survey["mig"][0]["instances"] and survey["unavailable"]
    assert len(valid("top", "top", "--interval", "1.2s", "--count", 1)["devices"]) >= 2


def test_limit_and_restore(standin, monkeypatch):
    changes = valid("limit", "limit", "--power", "300W", "--clock", 1410, "--dry-run")["settings"]
    assert {one["before"] for one in changes} == {650, None}
    assert valid("limit", "limit", "--mig", "2x3g.40gb", "--", "true")["mig"]
    assert "reset" not in valid("restore", "restore")
    # With only the stand-in on the PATH, no real GPU can be reset.
    Path("bin").mkdir()
    Path("bin/nvidia-smi").write_text(f'#!/bin/sh\nexec {sys.executable} {ROOT}/tests/standin/nvidia_smi.py "$@"\n')
    Path("bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))
    beside_power(".clients").touch()
    assert valid("restore", "restore", "--reset", 0)["reset"] == "gpu0"

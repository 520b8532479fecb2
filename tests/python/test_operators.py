"""do_bench, the energy so far, and the pytest fixture, on the stand-in driver."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path
from statistics import median

import pytest

from evidence.program import BUILD, ROOT
from harness import output_of, plain_build

pytestmark = plain_build
PRELUDE = "import json, time, truewatt\nfrom standin_gpu import StandinGpu\ngpu = StandinGpu()\n"


@pytest.fixture(autouse=True)
def package(monkeypatch, standin):
    monkeypatch.setenv("PYTHONPATH", f"{BUILD}/python:{ROOT}/tests/support")
    standin.set("card=a100,counter=0,ring=0")


def printed_by(code):
    return json.loads(output_of(sys.executable, "-c", PRELUDE + textwrap.dedent(code)))


@pytest.mark.alone
@pytest.mark.parametrize("drift", [0, 0.05])
def test_many_operators_with_time_for_a_reading_or_two_each(drift):
    code = f"""
        gpu = StandinGpu(ramp_s=1e-3, drift={drift}, drift_s=7)
        works = {{120 + 7 * i: gpu.operator(120 + 7 * i, 1e-3 + i % 5 * 1e-3) for i in range(36)}}
        found = truewatt.do_bench(works, max_time="7s", sync=gpu.rest)
        print(json.dumps([(watts, vars(call)) for watts, call in found.items()]))
    """
    calls = [(watts * (1 + drift / 2) * call["duration_s"], call) for watts, call in printed_by(code)]
    # With one reading each, a late wake-up costs an operator its figure. That must show in its interval, and bias none.
    # benchmarks/operators.py holds the errors to their target.
    errors = [call["energy_j"] / true_j - 1 for true_j, call in calls]
    assert sum(call["low_j"] <= true_j <= call["high_j"] for true_j, call in calls) >= 31
    assert abs(median(errors)) < 0.02 and median(map(abs, errors)) < 0.12
    assert calls[0][1]["drift"] == pytest.approx(0.74 * drift, abs=0.03)


def test_one_function_stops_at_the_asked_precision():
    code = """
        call = truewatt.do_bench(gpu.operator(250, 0.002), precision="30%", max_time="100s", sync=gpu.rest)
        print(json.dumps(vars(call)))
    """
    call = printed_by(code)
    assert call["mean_w"] == pytest.approx(250, rel=0.03) and call["calls"] < 10_000


@pytest.mark.parametrize(
    "call", ["do_bench(3)", "do_bench({})", "do_bench(print, max_time='soon')", "measure(log_to='x')"]
)
def test_wrong_arguments(call):
    assert printed_by(f"try: truewatt.{call}\nexcept truewatt.UsageError as e: print(json.dumps(e.remedy))")


@pytest.mark.parametrize("card", ["card=h100", "card=rtx3090,counter=0,instant=0,ring=0", "card=a100,counter=0,ring=0"])
def test_the_energy_so_far_holds_the_truth(standin, card):
    standin.set(card)
    code = """
        seen, logged = [], []
        with truewatt.measure(log_to=lambda metrics, step: logged.append((step, metrics["energy/joules"]))) as m:
            for watts in (400, 150, 300, 300):
                gpu.draw(watts)
                time.sleep(0.9)
                seen.append((gpu.now(), vars(m.log())))
        assert logged == [(step, now["energy_j"]) for step, (_, now) in enumerate(seen)]
        print(json.dumps(seen))
    """
    for now, so_far in printed_by(code):
        true_j = standin.energy_between(now - so_far["duration_s"], now)
        assert so_far["low_j"] <= true_j <= so_far["high_j"]
    assert so_far["energy_j"] == pytest.approx(true_j, rel=0.05)


def test_the_energy_so_far_is_never_zero_within_the_first_update(standin):
    standin.set("card=a100")
    code = """
        with truewatt.measure() as m:
            print(json.dumps([time.sleep(0.005) or m.so_far().energy_j for _ in range(40)]))
    """
    assert min(printed_by(code)) > 0.3  # 5 ms at idle power


def run_pytest(watts, *options):
    """It measures until the default precision is reached; a fixed short time may leave too few readings to judge."""
    test = f"def test_step(energy): energy(gpu.operator({watts}, 0.05), sync=gpu.rest)\n"
    Path("test_it.py").write_text(PRELUDE + test)
    command = [sys.executable, "-B", "-m", "pytest", "-p", "truewatt.pytest_plugin", "-rs", "test_it.py", *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.alone
def test_the_fixture_fails_a_test_only_if_its_energy_has_risen(standin):
    assert run_pytest(200, "--energy-save", "base.json").returncode == 0
    same, more = (run_pytest(watts, "--energy-compare", "base.json") for watts in (202, 280))
    assert (same.returncode, more.returncode, "energy has risen by" in more.stdout) == (0, 1, True)
    stored = json.loads(Path("base.json").read_text())
    stored["tests"]["test_it.py::test_step"]["high_j"] *= 2
    Path("vague.json").write_text(json.dumps(stored))
    unsure = run_pytest(280, "--energy-compare", "vague.json")
    assert (unsure.returncode, "energy may have risen by" in unsure.stdout) == (0, True)
    assert run_pytest(200, "--energy-save", "test_it.py").returncode == 4
    standin.set("init=9")
    assert "no power sensor" in run_pytest(200).stdout


def test_a_stall_shows_in_the_interval_and_nothing_lingers():
    code = """
        calls = iter(range(10**9))
        works = {"stalls": lambda: next(calls) == 5 and time.sleep(0.03), "steady": gpu.operator(100, 0.002)}
        found = truewatt.do_bench(works, max_time=0)
        print(json.dumps([found["stalls"].resolved, truewatt.active()]))
    """
    assert printed_by(code) == [False, False]

"""The Python package. Each test is a program of its own, as its drivers and threads last until exit."""

import json
import sys
import textwrap
from pathlib import Path

import pytest

from evidence.program import BUILD, result_of
from harness import WORK, counts, output_of, plain_build, simulated

pytestmark = plain_build
PRELUDE = f"""
import json, os, subprocess, sys, time, types, truewatt
def draw(watts, seconds): subprocess.run(["{WORK}", "0", str(watts), str(seconds)])
"""


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))


def program(code):
    return sys.executable, "-c", PRELUDE + textwrap.dedent(code)


def printed_by(code):
    return json.loads(output_of(*program(code)))


def test_regions_of_every_shape():
    code = """
        import asyncio
        @truewatt.region("call")
        def call(depth):
            "Its own words."
            return depth and call(depth - 1)
        @truewatt.region("coroutine")
        async def coroutine(): await asyncio.sleep(0.1)
        @truewatt.region("generator")
        def generator():
            yield 1
            time.sleep(0.1)
        call(2), asyncio.run(coroutine()), list(generator())
        assert call.__doc__ == "Its own words."
        try:
            with truewatt.region("fails \\udcff") as region:
                region.count("tokens", 7)
                1 / 0
        except ZeroDivisionError: print("raised")
    """
    result, done = simulated(*program(code))
    assert done.stdout == "raised\n"
    assert counts(result) == {"call": 3, "coroutine": 1, "generator": 1, "fails \\udcff": 1}
    assert [region["duration_s"] >= 0.1 for region in result["regions"][1:3]] == [True, True]
    assert result["regions"][3]["work"][0]["amount"] == 7


def test_measure_gives_the_result_of_its_recording(standin):
    code = """
        import pickle
        with truewatt.measure(output="standin.twr", gpu=[0]) as m, truewatt.region("burst"):
            draw(600, 0.4)
        assert pickle.loads(pickle.dumps(m.result)).to_dict() == truewatt.analyze("standin.twr").to_dict()
        assert m.to_frame()["energy_j"].tolist() == [m.result.region("burst").energy_j] and "95% interval" in str(m)
        print(json.dumps([m.total.energy_j, m.result.to_dict()]))
    """
    energy_j, result = printed_by(code)
    assert result == result_of("analyze", "standin.twr") and energy_j == pytest.approx(standin.true_energy(), rel=0.02)


@pytest.mark.parametrize("card", ["card=h100", "card=rtx3090,counter=0,instant=0", "card=a100,counter=0"])
def test_windows_nest_and_hold_the_truth(standin, card):
    standin.set(card)
    code = """
        truewatt.begin_window("epoch")
        steps = []
        for watts in (500, 200, 400):
            truewatt.begin_window("step")
            draw(watts, 0.5)
            steps.append(truewatt.end_window("step"))
        windows = [*steps, truewatt.end_window("epoch")]
        assert all(w.gpu_energy == {0: w.total_energy} for w in windows)
        print(json.dumps([(w.time, w.total.low_j, w.total.high_j) for w in windows]))
    """
    for (time, low_j, high_j), (watts, busy_s) in zip(
        printed_by(code), [(500, 0.5), (200, 0.5), (400, 0.5), (1100 / 3, 1.5)]
    ):
        # A part-time sensor leaves the edges to chance, and then one 95% interval in twenty is meant to miss.
        slack = 1.03 if card.startswith("card=a100") else 1
        assert low_j / slack <= watts * busy_s + 72 * (time - busy_s) <= high_j * slack


def test_a_forked_child_neither_hangs_nor_harms_the_measurement():
    code = """
        with truewatt.measure(simulate="v100") as m:
            if os.fork() == 0:
                with truewatt.region("child"): pass
                del m
                os._exit(0)
            os.wait()
        print(json.dumps(m.result.to_dict()))
    """
    assert counts(printed_by(code)) == {"child": 1}


@pytest.mark.parametrize(
    ("call", "kind", "word"),
    [
        ("truewatt.measure().start()", "Error", "no power sensor"),
        ("truewatt.measure(simulate='a1000').start()", "UsageError", "unknown preset"),
        ("truewatt.measure(colour=1).start()", "UsageError", "unknown option"),
        ("truewatt.measure().result", "UsageError", "has not ended"),
        ("truewatt.end_window('x')", "UsageError", "no open window"),
        ("truewatt.analyze('missing.csv')", "Error", "missing.csv"),
    ],
)
def test_errors_have_a_cause_and_a_remedy(call, kind, word):
    code = f"""
        try: {call}
        except truewatt.Error as e: print(json.dumps([type(e).__name__, e.cause, e.remedy]))
    """
    its_kind, cause, remedy = printed_by(code)
    assert its_kind == kind and word in cause and remedy


def test_analyze_takes_the_commands_options():
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + "".join(f"{t},100\n" for t in range(11)))
    assert printed_by("print(truewatt.analyze('log.csv', from_=2, to=6).total.energy_j)") == pytest.approx(400)


FAKE_TORCH = """
    waits, N = [], types.SimpleNamespace
    sys.modules["torch"] = N(_C=N(_cuda_hasPrimaryContext=lambda gpu: gpu == 1), cuda=N(
        is_initialized=lambda: {started}, is_current_stream_capturing=lambda: {capturing}, device_count=lambda: 2,
        synchronize=waits.append))
    with truewatt.region("work", sync={sync}): pass
    print(waits)
"""


@pytest.mark.parametrize(
    ("started", "capturing", "sync", "waits"),
    [(True, False, True, [1, 1]), (False, False, True, []), (True, True, True, []), (True, False, False, [])],
)
def test_regions_wait_for_a_framework_only_where_that_is_harmless(started, capturing, sync, waits):
    code = FAKE_TORCH.format(started=started, capturing=capturing, sync=sync)
    result, done = simulated(*program(code))
    assert json.loads(done.stdout) == waits and result["regions"][0]["timing"] == ("synced" if waits else "host")
    assert printed_by(code) == []


def test_the_trainer_callback_measures_steps_and_tokens():
    code = """
        sys.modules["transformers"] = types.SimpleNamespace(TrainerCallback=object)
        from truewatt.transformers import EnergyCallback
        callback = EnergyCallback(simulate="v100")
        state = types.SimpleNamespace(is_local_process_zero=True, num_input_tokens_seen=0, log_history=[])
        state.global_step, state.is_world_process_zero = 2, True
        for event in ("train_begin", "epoch_begin", *["step_begin", "step_end"] * 2, "epoch_end", "train_end"):
            state.num_input_tokens_seen += 10 * (event == "step_end")
            getattr(callback, "on_" + event)(types.SimpleNamespace(world_size=1, report_to=[]), state, None, model=None)
        assert state.log_history[0]["train_energy_j"] == callback.result.total.energy_j
        print(json.dumps(callback.result.to_dict()))
    """
    result = printed_by(code)
    assert counts(result) == {"step": 2, "epoch": 1} and result["regions"][0]["work"][0]["amount"] == 20

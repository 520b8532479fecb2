"""Real PyTorch on the CPU, beside the stand-in driver."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from frameworks import PYTHON, printed_by, script

from evidence.program import BUILD, ROOT
from harness import by_id, counts, output_of, truewatt

PHASES = dict.fromkeys(["data", "forward", "backward", "optimizer", "step"], 10)


def test_regions_leave_one_graph():
    code = """
        import truewatt
        class Block(torch.nn.Linear):
            def __init__(self):
                super().__init__(8, 8)
            @truewatt.region("decorated")
            def forward(self, x):
                with truewatt.region("block") as block:
                    block.count("rows", 2)
                    return super().forward(x).relu()
        graphs, model, x = [], torch.nn.Sequential(Block(), Block()), torch.ones(2, 8)
        expected = model(x)
        compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph.forward, fullgraph=True)
        assert torch.equal(compiled(x), expected)
        with truewatt.measure() as m, truewatt.region("outer"):
            compiled(x)
        print(json.dumps([len(graphs), [region.name for region in m.regions]]))
    """
    assert printed_by(code) == [1, ["outer"]]


def test_watch_marks_each_phase_and_leaves_no_trace():
    code = """
        import copy, pickle, truewatt.torch
        backward = torch.autograd.backward
        with truewatt.measure() as m, truewatt.torch.watch(model, optimizer):
            for batch in loader: step(batch)
            saved = pickle.dumps(model)
            assert b"truewatt" not in saved and pickle.loads(saved)(batch).shape == copy.deepcopy(model)(batch).shape
        assert torch.autograd.backward is backward and not model._forward_pre_hooks
        print(json.dumps(m.result.to_dict()))
    """
    result = printed_by(code, training=True, workers=1)
    assert counts(result) == PHASES and {region["timing"] for region in result["regions"]} == {"synced"}
    seconds = {region["name"]: region["duration_s"] for region in result["regions"]}
    assert 0.8 * seconds["step"] < sum(seconds.values()) - seconds["step"] <= seconds["step"]


def test_run_marks_an_unchanged_script_without_the_package(standin, monkeypatch):
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("import builtins; builtins.has_own = True\n")
    monkeypatch.setenv("PYTHONPATH", "own")
    command = script("assert has_own; print([step(batch) for batch in loader])", training=True, workers=1)
    done = truewatt("run", "--torch", "--json", "result.json", "--", *command)
    assert (done.returncode, done.stdout) == (0, output_of(*command)), done.stderr
    assert counts(json.loads(Path("result.json").read_text())) == PHASES


def test_each_step_counts_once_whoever_else_marks_it():
    code = """
        import multiprocessing, time, truewatt.torch
        class Nested(torch.optim.AdamW):
            def step(self): return super().step()
        optimizer, batches = Nested(model.parameters()), iter(loader)
        def train(steps):
            for _ in range(steps): step(next(batches))
        train(2)
        with truewatt.torch.watch(model, optimizer), truewatt.torch.watch(layer, [optimizer]): train(3)
        with torch.no_grad():
            for batch in loader: time.sleep(0.3)
        train(2)
        rank = multiprocessing.get_context("fork").Process(target=train, args=[3])
        rank.start(), rank.join()
        torch.compile(lambda: (model(batch).sum().backward(), optimizer.zero_grad()), backend="eager")()
    """
    done = truewatt("run", "--torch", "--json", "result.json", "--", *script(code, training=True))
    assert done.returncode == 0, done.stderr
    regions = by_id(json.loads(Path("result.json").read_text())["regions"])
    assert [regions[name]["count"] for name in ("data", "optimizer", "step")] == [10] * 3
    assert regions["step"]["duration_s"] < 3


def test_phases_get_the_times_at_which_a_gpu_reaches_them():
    """torch.cuda is a mock here: a GPU that is 0.2 s behind, and that must not be waited for."""
    code = """
        import time, types, truewatt._phases
        now = lambda: time.clock_gettime(time.CLOCK_BOOTTIME)
        class Event:
            def __init__(self, enable_timing): assert enable_timing
            def record(self, stream=None):
                assert not capturing
                self.at = now() + (0 if stream else 0.2)
            def query(self): return now() >= self.at
            def synchronize(self):
                assert self.query() or has_ended
                time.sleep(max(self.at - now(), 0))
            def elapsed_time(self, end):
                assert self.query() and end.query()
                return 1e3 * (end.at - self.at)
        marks, capturing, has_ended = [], False, False
        class Cuda:
            Stream, Event = object, Event
            def is_initialized(self): return True
            def is_current_stream_capturing(self): return capturing
            def current_device(self): return 0
        truewatt._phases.torch = types.SimpleNamespace(**{**vars(torch), "cuda": Cuda()})
        phases = truewatt._phases.Phases.join(lambda *mark: marks.append(mark))
        batch = next(iter(loader))
        step(batch)
        ended = now()
        capturing = True
        step(batch)
        capturing, has_ended = False, True
        phases.leave()
        print(json.dumps([[name for name, *_ in marks], marks[-1][2] * 1e-9 - ended]))
    """
    names, late_s = printed_by(code, training=True)
    assert (names, late_s) == (["data", "forward", "backward", "optimizer", "step"], pytest.approx(0.2, abs=0.05))


def test_profile_adds_up_operators_by_module():
    code = """
        import truewatt.torch
        batch = next(iter(loader))
        found = truewatt.torch.profile(lambda: step(batch), max_time="10s")
        tables = {key: [vars(share) for share in getattr(found, key)] for key in ("phases", "modules", "operators")}
        print(json.dumps([tables, vars(found.step), found.unexplained, found.not_replayed]))
    """
    tables, step, unexplained, not_replayed = printed_by(code, training=True)
    assert set(by_id(tables["phases"])) == {"forward", "backward", "optimizer"} and not_replayed == []
    assert {"Sequential.1.linear1", "Sequential.0", "(optimizer)"} <= set(by_id(tables["modules"]))
    assert by_id(tables["operators"])["aten::embedding"]["calls"] == 1
    for shares in tables.values():
        joules = sum(share["energy_j"] for share in shares)
        assert joules == pytest.approx((1 - unexplained) * step["energy_j"])
        assert joules / sum(share["duration_s"] for share in shares) == pytest.approx(72, rel=0.02)


def test_the_commands_of_the_guide(monkeypatch):
    guide = (ROOT / "docs/operators.md").read_text()
    for name, text in re.findall(r"```python\n# (\S+)\n(.*?)```", guide, re.S):
        Path(name).write_text(text)
    for example in (ROOT / "examples/pytorch").glob("*.py"):
        Path(example.name).write_text(example.read_text())
    monkeypatch.setenv("PATH", f"{BUILD}/bin:{PYTHON.parent}", prepend=":")
    monkeypatch.setenv("PYTEST_PLUGINS", "truewatt.pytest_plugin")
    commands = "".join(re.findall(r"```sh\n(.*?)```", guide, re.S))
    done = subprocess.run(["bash", "-ec", commands], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    for words in ("backward  ", "aten::addmm", "of the step", "J (", "A per call", "1 passed"):
        assert words in done.stdout

"""Profilers' traces as regions."""

import gzip
import re
from pathlib import Path

import pytest

import sample_traces
from evidence.program import result_of
from harness import assert_refused, by_id, codes, truewatt
from sample_traces import EPOCH, write_log
from traces import kernels_in, write_log_beside

EXPECTED = {
    "train": ("mark", 1, 4.0, 910),
    "aten::linear": ("operator", 1, 1.5, 450),
    "aten::addmm": ("operator", 1, 1.5, 450),
    "aten::copy_": ("operator", 1, 0.5, 60),
    "autograd::engine::evaluate_function: AddmmBackward0": ("operator", 1, 2.0, 400),
    "gemm<float>": ("kernel", 2, 1.5, 450),
    "Memcpy": ("copy", 1, 0.5, 60),
    "grad": ("kernel", 1, 2.0, 400),
}


def with_trace(content, *options):
    Path("trace").write_bytes(content)
    return "analyze", "log.csv", "--regions", "trace", *options


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("name", "origin"), [("pytorch", EPOCH), ("nsight", EPOCH), ("rocprof", 50)])
def test_operators_own_the_work_that_they_launched(name, origin, pack):
    write_log(origin)
    result = result_of(*with_trace(pack(getattr(sample_traces, name)())))
    found = {r["name"]: (r["kind"], r["count"], r["duration_s"], r["energy_j"]) for r in result["regions"]}
    assert found == {
        key: (*it[:2], pytest.approx(it[2]), pytest.approx(it[3], rel=0.01)) for key, it in EXPECTED.items()
    }
    parts = sum(region["self"]["energy_j"] for region in result["regions"]) + result["outside_regions"]["energy_j"]
    assert parts == pytest.approx(result["total"]["energy_j"], rel=1e-3)


def test_a_flame_graph_has_the_operators_above_their_kernels():
    write_log()
    folded = truewatt("export", *with_trace(sample_traces.pytorch())[1:], "--format", "folded", "-o", "-").stdout
    assert re.search(r"^train;aten::linear;aten::addmm;gemm<float> \d", folded, re.M)


def test_a_trace_on_another_clock_needs_a_shift_or_alignment():
    write_log()
    command = with_trace(sample_traces.rocprof_csv())
    assert_refused(truewatt(*command), 1, "from 52.000 to 57.500", f"from {EPOCH}", "--align")
    for options in (["--shift", "2s"], ["--align"]):
        assert by_id(result_of(*command, *options)["regions"])["grad"]["energy_j"] == pytest.approx(400, rel=0.02)


def test_a_trace_that_misses_the_log_gets_both_ranges():
    write_log(EPOCH + 7200)
    assert_refused(truewatt(*with_trace(sample_traces.pytorch())), 1, "13:57:57.000", f"from {EPOCH + 7200}", "+2 h")


def test_a_traces_gpu_may_have_another_number_in_the_log():
    write_log(gpus=(0, 1, 2), busy=2)
    assert "ambiguous_devices" in codes(result_of(*with_trace(sample_traces.pytorch())))
    told = result_of(*with_trace(sample_traces.pytorch(), "--trace-gpus", "2"))
    assert by_id(told["regions"])["grad"]["energy_j"] == pytest.approx(400, rel=0.01)
    assert_refused(truewatt(*with_trace(sample_traces.pytorch(gpu=5))), 1, "--trace-gpus")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (sample_traces.pytorch()[:900], "cut off"),
        (gzip.compress(sample_traces.pytorch())[:200], "cut off"),
        (gzip.compress(sample_traces.nsight())[:300], "cut off"),
        (sample_traces.nsight()[:2000], "trace"),
        (sample_traces.rocprof_csv()[:-9], "cut off"),
        (b'{"traceEvents": [{"ph": "X", "cat": "blink", "name": "Paint", "ts": 1, "dur": 2}]}', "no trace of PyTorch"),
        (b'{"a": 1} trailing', "not valid JSON"),
        (b'{"a":' * 100, "limit of 64"),
    ],
    ids=range(8),
)
def test_a_cut_off_or_foreign_file_is_refused(content, words):
    write_log()
    assert_refused(truewatt(*with_trace(content)), 1, words)


# Kernels, their names, and their milliseconds.
REAL = {
    "kineto-h100-qwen0.5b.json": (1465, 26, 45.43),
    "kineto-h100-timesformer.json": (446, 20, 154.86),
    "kineto-vllm-decode-graph.json": (425, 24, 10.67),
    "kineto-sglang-qwen3-8b.json": (527, 27, 492.77),
    "kineto-a100-alexnet.json": (79, 16, 10.69),
    "kineto-ns-resolution-rank0.json": (4350, 77, 468.15),
    "nsys-2gpu-before.sqlite": (4010, 27, 535.20),
    "nsys-2gpu-after.sqlite": (3587, 27, 488.84),
    "rocprofv3-mi350x.json": (43915, 80, 4441.74),
}


@pytest.mark.parametrize("name", REAL)
def test_real_traces_beside_a_simulated_log(real_data, name):
    trace = real_data / "traces" / f"{name}.gz"
    true_j = write_log_beside(kernels_in(trace), period_s=0.02)
    result = result_of("analyze", "log.csv", "--regions", trace, "--sensor-model", "period=20ms,window=20ms")
    kernels = [region for region in result["regions"] if region["kind"] == "kernel"]
    milliseconds = round(1e3 * sum(kernel["duration_s"] for kernel in kernels), 2)
    assert (sum(kernel["count"] for kernel in kernels), len(kernels), milliseconds) == REAL[name]
    assert sum(kernel["energy_j"] for kernel in kernels) == pytest.approx(true_j, rel=0.03)
    group, unresolved = result["kernel_group"], [kernel for kernel in kernels if not kernel["resolved"]]
    assert group["names"] == [kernel["name"] for kernel in unresolved]
    assert group["energy_j"] == pytest.approx(sum(kernel["energy_j"] for kernel in unresolved), rel=0.02)
    assert group["high_j"] - group["low_j"] < sum(kernel["high_j"] - kernel["low_j"] for kernel in unresolved)


def test_a_real_trace_of_the_cpu_alone_gives_its_ranges(real_data):
    Path("log.csv").write_text("time [s],cpu power [W]\n" + "".join(f"{t},100\n" for t in range(60)))
    result = result_of("analyze", "log.csv", "--regions", real_data / "traces/kineto-cpu-only.json.gz", "--shift", "1s")
    assert {region["kind"] for region in result["regions"]} == {"mark", "operator"}
    assert sum(region["count"] for region in result["regions"]) == 15

"""Regions of programs that know nothing of truewatt."""

import json
import subprocess
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM, holds
from harness import by_id, codes, counts, plain_build, simulated, truewatt

NVTX_USER = BUILD / "bin" / "nvtx-user"
LOAD = (PROGRAM, "load", "--load", "cuda", "--busy", "10ms", "--rest", "10ms", "--irregular", "--count")


def test_every_kind_of_nvtx_range_becomes_a_region():
    result, done = simulated(NVTX_USER)
    once = ("batch = 4", "(unnamed)", "größe", "inner", "across threads", "solver: sweep")
    assert done.returncode == 0 and counts(result) == {"aten::mm": 4, **dict.fromkeys(once, 1)}


@plain_build
def test_short_nvtx_ranges_get_their_energy(standin):
    standin.set("card=rtx3090")
    truth = json.loads(truewatt("run", "--json", "result.json", "--", NVTX_USER, 8).stdout)
    regions = by_id(json.loads(Path("result.json").read_text())["regions"])
    assert {name: region["energy_j"] for name, region in regions.items()} == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("variable", ["NVTX_INJECTION64_PATH", "KOKKOS_TOOLS_LIBS", "CUDA_INJECTION64_PATH"])
def test_another_tool_keeps_its_hook(monkeypatch, variable):
    monkeypatch.setenv(variable, "/opt/tool.so")
    result, done = simulated("printenv", variable, options=["--kernels"])
    assert done.stdout == "/opt/tool.so\n" and any(variable in w["message"] for w in result["warnings"])


def test_hooks_can_be_turned_off():
    assert simulated(NVTX_USER, options=["--no-hooks"])[0]["regions"] == []


@plain_build
def test_a_real_kokkos_program_shows_its_regions(monkeypatch):
    source = Path(__file__).with_name("kokkos_user.cpp.in")
    flags = ["-w", "-I/usr/include/trilinos", "-ltrilinos_kokkoscore", "-ldl"]
    subprocess.run(["c++", "-xc++", source, "-o", "kokkos", *flags], check=True)
    assert "KOKKOS_PROFILE_LIBRARY" not in simulated("env")[1].stdout
    monkeypatch.setenv("KOKKOS_PROFILE_LIBRARY", str(BUILD / "lib/truewatt/libtruewatt-kokkos.so"))  # Debian has 3.4
    result, done = simulated("./kokkos")
    assert done.stdout == "499500\n" and counts(result) == {"step": 3, "nothing": 3, "series": 3}
    assert {region["timing"] for region in result["regions"]} == {"synced"}


@pytest.mark.parametrize("wall_clock", [False, True])
def test_kernels_are_timed_by_their_own_gpu(standin, monkeypatch, wall_clock):
    standin.set("card=rtx3090,gpus=3")
    if wall_clock:
        monkeypatch.setenv("STANDIN_CUPTI_WALL", "1")
    result = standin.run(*LOAD, 200, "--gpu", 2, options=["--kernels"])
    (kernel,) = result["regions"]
    assert (kernel["name"], kernel["count"], kernel["timing"]) == ("spin<float>", 201, "device")  # one warms up
    assert [part["device"] for part in kernel["devices"]] == ["gpu2"] and "host_timing" not in codes(result)
    assert kernel["mean_w"] == pytest.approx(600, rel=0.03) and holds(kernel, 600 * kernel["duration_s"])


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("STANDIN_CUPTI_TAKEN", "1", "another profiler"),
        ("STANDIN_CUPTI_STATUS", "35", "administrators"),
        ("TRUEWATT_CUPTI", "missing.so", "libcupti was not found"),
    ],
)
def test_a_program_runs_on_when_cupti_does_not(standin, monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    result = standin.run(*LOAD, 2, options=["--kernels"])
    assert any(w["code"] == "hook_unavailable" and words in w["message"] for w in result["warnings"])


def test_a_region_covers_the_gpus_that_its_process_can_see(standin):
    standin.set("gpus=3")
    script = 'export CUDA_VISIBLE_DEVICES=1; "$0" mark begin one; sleep 0.3; "$0" mark end one'
    assert [part["device"] for part in standin.run("sh", "-c", script, PROGRAM)["regions"][0]["devices"]] == ["gpu1"]


@pytest.mark.parametrize("rest", [True, False], ids=["after a rest", "at work"])
def test_kernels_arrive_from_a_process_that_is_killed(standin, rest):
    load = f"{PROGRAM} load --load cuda --busy 10ms " + ("--rest 60s" if rest else "--count 6000")
    result = standin.run("sh", "-c", f"{load} & sleep 1.5; kill $!; wait; true", options=["--kernels"])
    assert ("lost_marks" in codes(result)) != rest
    assert result["regions"][0]["count"] == 2 if rest else result["regions"][0]["count"] > 20


def test_a_range_that_ends_with_a_payload_closes():
    result = simulated(NVTX_USER, "payload")[0]
    assert counts(result) == {"nccl: init": 1, "nccl: (payload)": 1} and "unbalanced_marks" not in codes(result)

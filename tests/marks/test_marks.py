"""Regions marked from inside the measured program."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM, ROOT, holds, result_of
from harness import by_id, codes, truewatt

MARKER = BUILD / "bin" / "marker"
plain_build = pytest.mark.skipif("sanitize" in BUILD.name, reason="needs the library as users get it")


def measure(*command):
    done = truewatt("run", "--simulate", "v100", "--json", "result.json", "--", *command)
    return json.loads(Path("result.json").read_text()), done


def counts(result):
    return {region["name"]: region["count"] for region in result["regions"]}


@pytest.mark.parametrize("queued", [0, 0.05, 0.7])
def test_short_kernels_are_resolved_even_if_they_run_after_their_marks(standin, queued):
    standin.set("card=rtx3090")
    done = truewatt("run", "-o", "a.twr", "--json", "result.json", "--", MARKER, "kernels", 8, queued)
    result, truth = json.loads(Path("result.json").read_text()), json.loads(done.stdout)
    assert result == result_of("analyze", "a.twr") and "host_timing" in codes(result)
    for name, region in by_id(result["regions"]).items():
        assert region["timing"] == "host" and holds(region, truth.pop(name))
        assert queued > 0.1 or (
            region["resolved"] and region["energy_j"] == pytest.approx(json.loads(done.stdout)[name], rel=0.05)
        )
    assert not truth


def test_marks_around_a_mere_launch_are_unresolved(standin):
    script = f'for i in 1 2 3; do "{PROGRAM}" mark begin launch; "{PROGRAM}" mark end launch; "$0" 0 500 0.3; done'
    assert not standin.run("sh", "-c", script, BUILD / "bin" / "standin-work")["regions"][0]["resolved"]


def test_awkward_marks_do_no_harm():
    result, done = measure(MARKER, "awkward")
    assert done.returncode == 0 and "unbalanced_marks" in codes(result)
    once = ("name2", "x" * 255, "\ufffd\ufffd", "never ended", "handed over", "forked", "child", "at exit")
    assert counts(result) == {"name1": 2, **dict.fromkeys(once, 1)}


@plain_build
def test_eight_threads_at_a_million_marks_a_second_lose_none():
    result, _ = measure(MARKER, "threads", 8, 200, 625)
    assert counts(result) == {"work": 1_000_000} and not {"lost_marks", "unbalanced_marks"} & codes(result)


def test_marks_that_come_too_fast_are_counted_as_lost():
    # With the reader stopped, the ring fills.
    result, _ = measure("sh", "-c", f'kill -STOP $PPID; "{MARKER}" threads 1 1 70000; kill -CONT $PPID')
    assert counts(result) == {"work": 65536}
    assert any(w["code"] == "lost_marks" and "8928 marks" in w["message"] for w in result["warnings"])


def test_rings_of_processes_that_ended_are_used_again():
    result, _ = measure("sh", "-c", f'for i in 1 2 3 4; do "{MARKER}" threads 200 1 1; sleep 0.4; done')
    assert counts(result) == {"work": 800}


def test_the_death_of_either_side_leaves_the_other_well():
    result, done = measure(MARKER, "crash")
    assert done.returncode == 137 and counts(result) == {"before the crash": 1}
    assert truewatt("run", "--simulate", "v100", "-o", "a.twr", "--", MARKER, "outlive").stdout == "survived\n"


@pytest.mark.parametrize("path", [None, "/dev/null", "missing"])
def test_outside_a_measurement_marks_do_nothing(monkeypatch, path):
    if path:
        monkeypatch.setenv("TRUEWATT_MARKS", path)
    assert subprocess.run([MARKER, "awkward"]).returncode == 0
    assert truewatt("mark", "begin", "x").returncode == 0


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@plain_build
def test_the_library_needs_only_libc_and_exports_only_its_api():
    library = BUILD / "lib" / "libtruewatt.so"
    assert [line.split()[-1] for line in output_of("readelf", "-d", library).splitlines() if "NEEDED" in line] == [
        "[libc.so.6]"
    ]
    exported = output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert exported == ["truewatt_begin", "truewatt_count", "truewatt_end"]


@plain_build
def test_the_examples_build_against_an_installation_and_run(tmp_path, monkeypatch):
    prefix, examples = tmp_path / "prefix", ROOT / "examples"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"))
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    flags = output_of("pkg-config", "--cflags", "--libs", "truewatt").split()
    output_of("cc", "-std=c99", "-Wall", "-Werror", examples / "regions.c", "-o", "c", *flags)
    output_of("gfortran", prefix / "include/truewatt/truewatt.f90", examples / "regions.f90", "-o", "fortran", *flags)
    output_of("cmake", "-S", examples, "-B", "cpp", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release")
    output_of("cmake", "--build", "cpp")

    assert counts(measure("cpp/regions")[0]) == {"step": 5, "sort": 5}
    assert counts(measure(examples / "regions.sh")[0]) == {"compress": 1}
    assert measure("./fortran")[0]["regions"][0]["work"][0]["amount"] == 2 * 600**3
    result, done = measure("./c")
    series = result["regions"][0]
    assert series["work"][0]["per_unit"]["energy_j"] == pytest.approx(series["energy_j"] / 5e8)
    assert series["gflops_per_w"] == pytest.approx(0.5 / series["energy_j"]) and "GFLOP/s per W" in done.stderr

"""Regions marked from inside the measured program."""

import json
import subprocess
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM, holds, result_of
from harness import by_id, codes, counts, output_of, plain_build, simulated, truewatt

MARKER = BUILD / "bin" / "marker"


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
    result, done = simulated(MARKER, "awkward")
    assert done.returncode == 0 and "unbalanced_marks" in codes(result)
    once = ("name2", "x" * 255, "\ufffd\ufffd", "never ended", "handed over", "forked", "child", "at exit")
    assert counts(result) == {"name1": 2, **dict.fromkeys(once, 1)}


@plain_build
def test_eight_threads_at_a_million_marks_a_second_lose_none():
    result, _ = simulated(MARKER, "threads", 8, 200, 625)
    assert counts(result) == {"work": 1_000_000} and not {"lost_marks", "unbalanced_marks"} & codes(result)


def test_marks_that_come_too_fast_are_counted_as_lost():
    # With the reader stopped, the ring fills.
    result, _ = simulated("sh", "-c", f'kill -STOP $PPID; "{MARKER}" threads 1 1 70000; kill -CONT $PPID')
    assert counts(result) == {"work": 65536}
    assert any(w["code"] == "lost_marks" and "8928 marks" in w["message"] for w in result["warnings"])


def test_rings_of_processes_that_ended_are_used_again():
    result, _ = simulated("sh", "-c", f'for i in 1 2 3 4; do "{MARKER}" threads 200 1 1; sleep 0.4; done')
    assert counts(result) == {"work": 800}


def test_the_death_of_either_side_leaves_the_other_well():
    result, done = simulated(MARKER, "crash")
    assert done.returncode == 137 and counts(result) == {"before the crash": 1}
    assert truewatt("run", "--simulate", "v100", "-o", "a.twr", "--", MARKER, "outlive").stdout == "survived\n"


@pytest.mark.parametrize("path", [None, "/dev/null", "missing"])
def test_outside_a_measurement_marks_do_nothing(monkeypatch, path):
    if path:
        monkeypatch.setenv("TRUEWATT_MARKS", path)
    assert subprocess.run([MARKER, "awkward"]).returncode == 0
    assert truewatt("mark", "begin", "x").returncode == 0


@plain_build
def test_the_library_needs_only_libc_and_exports_only_its_api():
    library = BUILD / "lib" / "libtruewatt.so"
    needed = [line.split()[-1] for line in output_of("readelf", "-d", library).splitlines() if "NEEDED" in line]
    assert [name for name in needed if not name.startswith("[ld-linux")] == ["[libc.so.6]"]
    api = ("active", "begin", "begin_synced", "count", "end", "end_synced", "region_at", "share_marks")
    exported = output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert exported == [f"truewatt_{name}" for name in api]


def test_synced_marks_need_no_allowance_for_a_queue(standin):
    standin.set("card=rtx3090")
    truth = json.loads(truewatt("run", "--json", "result.json", "--", MARKER, "synced", 4).stdout)
    result = json.loads(Path("result.json").read_text())
    assert "host_timing" not in codes(result) and len(result["regions"]) == 3
    assert all(r["timing"] == "synced" and holds(r, truth[r["name"]]) for r in result["regions"])

"""A C program that reads energy through real PAPI, and the trace that it writes as Score-P would."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

import pytest

from evidence.program import BUILD, holds, result_of
from harness import IDLE_W, WORK, assert_refused, by_id, output_of, plain_build, truewatt

pytestmark = plain_build
TOTAL, GPU0, GPU1 = (f"sde:::truewatt::{name}energy_uj" for name in ("", "gpu0::", "gpu1::"))
POWER = "sde:::truewatt::gpu0::power_uw"
TRACE = "scorep/traces.otf2"


def preloaded(*command, options=""):
    variables = {"LD_PRELOAD": str(BUILD / "lib/libtruewatt-papi.so"), "TRUEWATT_PAPI_OPTIONS": options}
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done


def read(*events, work=WORK, options=""):
    """The time and the values at each edge, and standard error."""
    done = preloaded(BUILD / "bin/papi-user", work, *events, options=options)
    return [[float(word) for word in line.split()] for line in done.stdout.splitlines()], done.stderr


def true_regions(standin, rows):
    joules = [standin.energy_between(start[0], end[0]) for start, end in zip(rows[::2], rows[1::2])]
    return {"high": sum(joules[::2]), "low": sum(joules[1::2])}


def test_papi_reads_known_power_and_a_trace_of_it_counts_each_device_once(standin):
    standin.set("card=a100,gpus=2")
    rows, said = read(TOTAL, GPU0, GPU1, POWER, options="node-factor=1.5")
    first, last = rows[0], rows[-1]
    truth = [standin.energy_between(first[0], last[0]), IDLE_W * (last[0] - first[0])]
    assert [(last[i] - first[i]) / 1e6 for i in (1, 2, 3)] == pytest.approx([1.5 * sum(truth), *truth], rel=0.04)
    assert [median(row[4] / 1e6 for row in rows[i::4]) for i in (1, 3)] == pytest.approx([400, 150], rel=0.02)
    assert all(a[i] <= b[i] for a, b in pairwise(rows) for i in (1, 2, 3)) and said == ""
    result = result_of("analyze", TRACE)
    assert [device["id"] for device in result["devices"]] == ["gpu0", "gpu1"]
    assert result["total"]["energy_j"] == pytest.approx(sum(truth), rel=0.04)
    assert any("running totals" in warning["message"] for warning in result["warnings"])


@pytest.mark.parametrize("card", ["a100", "h100"])
def test_events_follow_regions_shorter_than_the_cards_mean(standin, card):
    standin.set(f"card={card}")
    rows, _ = read(GPU0)
    joules = [(end[1] - start[1]) / 1e6 for start, end in zip(rows[::2], rows[1::2])]
    found = {"high": sum(joules[::2]), "low": sum(joules[1::2])}
    assert found == pytest.approx(true_regions(standin, rows), rel=0.2)


def test_a_recording_corrects_the_regions_of_a_trace(standin):
    """This sensor gives only a mean over more than a region's length."""
    standin.set("card=h100,counter=0,instant=0,ring=0")
    rows, _ = read(GPU0, options="output=run.twr")
    regions = by_id(result_of("analyze", "run.twr", "--regions", TRACE)["regions"])
    for name, joules in true_regions(standin, rows).items():
        assert (regions[name]["count"], regions[name]["timing"]) == (3, "host")
        assert holds(regions[name], joules) and regions[name]["energy_j"] == pytest.approx(joules, rel=0.2)
    assert regions["low"]["raw_j"] > 1.4 * regions["low"]["energy_j"]
    assert_refused(truewatt("analyze", "run.twr", "--regions", TRACE, "--trace-gpus", "0"), 2, "--trace-gpus")


def test_regions_of_a_trace_without_the_time_of_day_are_refused(real_data):
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + "".join(f"{t},100\n" for t in range(20)))
    done = truewatt("analyze", "log.csv", "--regions", real_data / "recordings/mi300a-otf2/traces.otf2")
    assert_refused(done, 1, "SCOREP_TIMER=gettimeofday")


def test_regions_of_a_trace_of_several_nodes_are_refused():
    output_of(BUILD / "bin/simulate-cluster", "job", 2, 2, 1)
    assert truewatt("export", "job", "--format", "otf2", "-o", "all.otf2").returncode == 0
    assert_refused(truewatt("analyze", "job/n0.rank0.twr", "--regions", "all.otf2"), 1, "several nodes")


def test_without_a_sensor_it_says_why_and_gives_no_figure(standin):
    standin.set("init=9")
    rows, said = read(TOTAL, work="/bin/true")
    assert {row[1] for row in rows} == {-1}
    assert said.count("no power sensor") == 1 and "\nto fix: " in said


def test_a_simulated_device_has_other_names():
    rows, _ = read(TOTAL, "sde:::truewatt_simulated::energy_uj", work="/bin/true", options="simulate=v100")
    assert rows[-1][1] == -1 and rows[-1][2] > 0


def test_a_program_without_papi_is_not_measured():
    assert preloaded("true", options="simulate=v100 output=run.twr").stderr == ""
    assert not Path("run.twr").exists()


def test_events_stand_still_in_a_fork_and_the_c_interface_refuses_what_it_cannot_give():
    code = f"""if True:
        import ctypes as c, os, time
        library = c.CDLL("{BUILD}/lib/libtruewatt-papi.so", c.RTLD_GLOBAL)
        papi, events, value = c.CDLL("libpapi.so"), c.c_int(-1), c.c_longlong()
        any(papi.PAPI_library_init(version) == version for version in range(7 << 24, 9 << 24, 1 << 16))
        papi.PAPI_create_eventset(c.byref(events))
        papi.PAPI_add_named_event(events, b"sde:::truewatt_simulated::energy_uj")
        papi.PAPI_start(events)
        def rises():
            time.sleep(0.05)
            return papi.PAPI_read(events, c.byref(value)) == 0 and value.value > 0
        if os.fork() == 0:
            os._exit(rises() or rises())
        assert os.wait()[1] == 0 and rises()

        library.truewatt_start.restype = library.truewatt_so_far.restype = c.c_void_p
        library.truewatt_error.restype = c.c_char_p
        measurement = c.c_void_p(library.truewatt_start(None))
        assert not library.truewatt_so_far(measurement, b"gpu7") and b"use one of sim0" in library.truewatt_error()
        library.truewatt_stop(measurement)
        assert not library.truewatt_so_far(measurement, None) and b"has ended" in library.truewatt_error()"""
    variables = os.environ | {"TRUEWATT_PAPI_OPTIONS": "simulate=v100"}
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("stand still")) == (0, 1), done.stderr

"""MIG layouts on the stand-in driver.

A shape is (mode, pending mode, [(start, profile, [(start, compute profile)])])."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from evidence.program import PROGRAM, result_of
from harness import assert_refused, truewatt, wait_until
from standin_mig import ODD, OFF, QUICK, add_user, beside_power, journals, layout, layout_text, set_layout, shape

FIXTURE = Path(__file__).parents[1] / "fixtures/journal-v2.json"
GPU0 = "GPU-a0000000-0000-0000-0000-000000000000"
WAIT = ["sh", "-c", "echo $$ > pid; mv pid began; exec sleep 60"]


def start(*options):
    words = [PROGRAM, "limit", *options, "--", *WAIT]
    return subprocess.Popen(words, start_new_session=True, stderr=subprocess.PIPE, text=True)


def command_began():
    wait_until(Path("began").exists)
    return int(Path("began").read_text())


def shape_while_held(wanted, *options):
    done = truewatt("limit", "--mig", wanted, *options, "--", "cat", beside_power(".mig0"))
    assert done.returncode == 0, done.stderr
    return shape(done.stdout), done.stderr


def test_sensors_lists_instances_without_privilege(standin):
    standin.set("gpus=3,refuse=0")
    set_layout(ODD + "ci 5 0 1 0 3\n")
    set_layout("0 1 256\n", gpu=1)
    text = truewatt("sensors", "--json", "sensors.json").stdout
    assert "MIG 1/1       1c.3g.40gb, 16 SMs, 40448 MiB, MIG-02000000-" in text
    assert "MIG 5         2g.20gb, 32 SMs, 20096 MiB, MIG-03000000-" in text
    assert "off, and on after the next reset" in text
    first, second, third = json.loads(Path("sensors.json").read_text())["mig"]
    listed = [(one["gpu_instance"], one["compute_instance"], one["profile"]) for one in first["instances"]]
    assert listed == [(1, 0, "1c.3g.40gb"), (1, 1, "1c.3g.40gb"), (5, 0, "2g.20gb")]
    assert (second["enabled"], second["enabled_after_reset"], third["instances"]) == (False, True, [])


@pytest.mark.parametrize("before", [OFF, ODD, "1 1 256\n"], ids=["off", "odd", "empty"])
@pytest.mark.parametrize(
    ("wanted", "held"),
    [
        ("off", []),
        # Only with the 3g in the upper half is there room for all.
        ("3g.40gb,4x1g.10gb", [*((start, 19, [(0, 0)]) for start in range(4)), (4, 9, [(0, 2)])]),
        # A 1g.20gb gets the compute profile that has all of its multiprocessors.
        ("MIG 1g.20gb:6, 5/1c/2c,1g.10gb+me:5", [(0, 5, [(0, 1), (2, 0)]), (5, 20, [(0, 0)]), (6, 15, [(0, 7)])]),
    ],
)
def test_a_layout_is_held_and_the_earlier_one_put_back(standin, before, wanted, held):
    set_layout(before)
    assert shape_while_held(wanted)[0] == (bool(held), bool(held), held)
    assert layout() == shape(before) and not journals()


def test_instances_that_stay_keep_their_uuids_and_new_ones_are_told_of(standin):
    set_layout(before := "1 1 256\ngi 2 9 4\nci 2 0 2 0 77\n")
    said = shape_while_held("3g.40gb,1g.10gb")[1]
    assert "back at 3g.40gb:4\n" in said and layout_text().splitlines()[1:] == before.splitlines()[1:]
    assert "other UUIDs" in shape_while_held("7g.80gb")[1]


def test_the_command_sees_the_new_instances_in_the_order_given(standin, monkeypatch):
    standin.set("gpus=2,mig=2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-b4")
    look = f"echo $CUDA_VISIBLE_DEVICES; {PROGRAM} sensors --json inside.json >/dev/null"
    visible = truewatt("limit", "--mig", "1g.10gb:6,4g.40gb", "--", "sh", "-c", look).stdout.strip()
    untouched, split = json.loads(Path("inside.json").read_text())["mig"]
    profiles = {one["uuid"]: one["profile"] for one in split["instances"]}
    assert [profiles[uuid] for uuid in visible.split(",")] == ["1g.10gb", "4g.40gb"]
    assert [one["uuid"][:6] for one in untouched["instances"]] == ["MIG-b0", "MIG-b1"]
    whole = truewatt("limit", "--gpu", "0", "--mig", "off", "--", "printenv", "CUDA_VISIBLE_DEVICES")
    assert whole.stdout == GPU0 + "\n"


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        ("1g.5gb", ["no MIG profile '1g.5gb'", "1g.10gb+me", "7g.80gb"]),
        ("2x3g.40gb,1g.10gb", ["does not fit gpu0", "takes 4 of the memory slices, from 0, 4"]),
        ("2x1g.10gb+me", ["does not fit", "at most 1"]),
        ("3g.40gb:2", ["does not fit"]),
        ("3g.40gb/2c/2c", ["only 3 compute"]),
    ],
)
def test_a_layout_that_cannot_be_is_refused(standin, wanted, words):
    for before in (ODD, OFF):
        set_layout(before)
        assert_refused(truewatt("bench", "--mig", wanted, *QUICK, "--", "touch", "ran"), 2, *words)
        assert layout_text() == before
    assert not journals() and not Path("ran").exists()


@pytest.mark.parametrize("wanted", ["3g.40gb,", "0x1g.10gb", "9x1g.10gb", "3g.40gb:", "3g.40gb/c", "off,19", "a;b"])
def test_a_malformed_layout_is_refused(wanted):
    assert_refused(truewatt("bench", "--mig", wanted, "--", "true"), 2, "PROFILE")


def test_a_failure_halfway_puts_the_layout_back(standin):
    set_layout(ODD)
    assert_refused(truewatt("limit", "--mig", "4g.40gb/3c", "--", "echo", "ran"), 125, "no compute instance of 3")
    assert layout() == shape(ODD) and not journals()


@pytest.mark.parametrize(
    ("driver", "before", "words"),
    [
        ("refuse=0", OFF, ["permission", "sudo"]),
        ("refuse=0", ODD, ["permission", "sudo"]),
        ("card=rtx3090", OFF, ["does not support"]),
        ("card=a100,activation=16", OFF, ["only pending", "reboot"]),
        ("card=a100,activation=19", OFF, ["in use", "DCGM"]),
        ("card=a100", "0 1 256\n", ["still pending", "--reset gpu0"]),
        ("gpus=2,holder=4194999", ODD, ["gpu1 is in use by a process (pid 4194999)"]),
    ],
)
def test_a_gpu_that_will_not_is_left_as_it_was(standin, driver, before, words):
    standin.set(driver)
    set_layout(before)
    assert_refused(truewatt("bench", "--mig", "7g.80gb", *QUICK, "--", "touch", "ran"), 1, *words)
    assert layout_text() == before and not journals() and not Path("ran").exists()


@pytest.mark.parametrize("kind", ["compute", "graphics", "mps"])
@pytest.mark.parametrize("words", [["bench"], ["sweep", "--mig", "off"]])
def test_any_process_stops_it_even_the_caller_and_on_a_named_gpu(standin, words, kind):
    set_layout(ODD)
    add_user(os.getpid(), kind)
    done = truewatt(*words, "--gpu", "0", "--mig", "7g.80gb", *QUICK, "--", "true")
    assert_refused(done, 1, "gpu0 is in use", f"(pid {os.getpid()})")
    assert layout_text() == ODD


def test_the_operators_cap_outlasts_the_reset_that_ampere_needs(standin):
    standin.set("card=a100")
    shape_while_held("7g.80gb", "--power", "300W")
    assert standin.settings()[0] == 650 and layout() == shape(OFF)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_a_benchmark_ends_the_layout_is_back(standin, ending):
    set_layout(ODD)
    words = [PROGRAM, "bench", "--mig", "7g.80gb", "--power", "300W", "--idle", "0", "--", *WAIT]
    with subprocess.Popen(words, start_new_session=True, stderr=subprocess.PIPE, text=True) as bench:
        command_began()
        assert layout() == (1, 1, [(0, 0, [(0, 4)])]) and standin.settings()[0] == 300
        os.killpg(bench.pid, ending)
        assert "MIG layout is back at 2g.20gb:2/0c,3g.40gb:4/1c/1c" in bench.stderr.read()
    assert layout() == shape(ODD) and standin.settings()[0] == 650 and not journals()


def test_a_kill_in_the_midst_of_the_change(standin):
    set_layout(ODD)
    beside_power(".stall").touch()
    with start("--mig", "7g.80gb") as limit:
        wait_until(lambda: not beside_power(".stall").exists())
        assert layout() == (1, 1, [(0, 0, [])])
        assert json.loads(journals()[0].read_text())["schema"] == "truewatt.journal/2"
        limit.kill()
        assert "MIG layout is back" in limit.stderr.read()
    assert layout() == shape(ODD)


def test_a_kill_in_the_midst_of_amperes_reset_does_not_lose_the_cap(standin):
    standin.set("card=a100")
    beside_power(".stall").touch()
    with start("--mig", "7g.80gb") as limit:
        wait_until(lambda: not beside_power(".stall").exists())
        assert standin.settings()[0] == 700
        limit.kill()
        assert "power limit is back at 650 W" in limit.stderr.read()
    assert standin.settings()[0] == 650 and not journals()


def test_the_guardian_waits_for_a_command_that_outlives_truewatt(standin):
    with start("--mig", "7g.80gb", "--power", "300W") as limit:
        add_user(command := command_began())
        limit.kill()
        assert any("once the GPU is free" in line for line in limit.stderr)
        assert layout()[0] == 1 and standin.settings()[0] == 650
        os.kill(command, signal.SIGKILL)
    wait_until(lambda: not journals())
    assert layout() == shape(OFF)


def test_a_process_left_behind_delays_the_way_back(standin):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as server:
        join = f"echo {server.pid} 0 compute > {beside_power('.users')}"
        done = truewatt("limit", "--mig", "7g.80gb", "--", "sh", "-c", join)
        assert_refused(done, 125, "not put back yet", f"cat (pid {server.pid})")
        assert layout()[0] == 1
    wait_until(lambda: not journals())
    assert layout() == shape(OFF)


def test_a_later_layout_stays(standin):
    with start("--mig", "7g.80gb") as limit:
        command_began()
        set_layout(ODD)
        limit.terminate()
        assert "somebody else has set that" in limit.stderr.read()
    assert layout_text() == ODD and not journals()


def test_dry_run_and_keep(standin):
    set_layout(OFF)
    planned = result_of("limit", "--mig", "19,19", "--dry-run")["mig"]
    assert planned == [{"device": "gpu0", "before": "off", "value": "2x19"}] and layout_text() == OFF
    assert truewatt("limit", "--mig", "19,19", "--keep").returncode == 0
    assert len(layout()[2]) == 2 and not journals()


def test_a_journal_of_caps_alone_stays_readable_by_earlier_releases(standin):
    done = truewatt("limit", "--power", "300W", "--", "sh", "-c", "cat state/journal/*.json")
    assert json.loads(done.stdout)["schema"] == "truewatt.journal/1"


@pytest.fixture
def abandoned(standin, machine):
    standin.set("")
    machine.files("proc/sys/kernel/random", boot_id="the-boot")
    set_layout("1 1 256\ngi 7 0 0\nci 7 0 4 0 9\n")
    Path("state/journal").mkdir(parents=True)
    return Path(shutil.copy(FIXTURE, f"state/journal/the-boot-{GPU0}.json"))


def test_restore_undoes_an_abandoned_journal_once_the_gpu_is_free(standin, abandoned):
    add_user(os.getpid(), "graphics")
    assert "not put back yet" in truewatt("restore").stderr and abandoned.exists()
    beside_power(".users").unlink()
    assert truewatt("restore").returncode == 0
    assert layout() == shape(ODD) and standin.settings()[0] == 432 and not journals()


@pytest.mark.parametrize(("old", "new"), [('"start": 4', '"start": "4"'), ("journal/2", "journal/3")])
def test_a_journal_that_cannot_be_understood_is_kept(abandoned, old, new):
    abandoned.write_text(abandoned.read_text().replace(old, new))
    assert_refused(truewatt("restore"), 1, "damaged, or from a later truewatt")
    assert abandoned.exists() and layout() == (1, 1, [(0, 0, [(0, 4)])])

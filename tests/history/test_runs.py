"""The history, and the command that lists it."""

import csv
import io
import os
import stat
import subprocess
from pathlib import Path

import pytest

from evidence.history import MARCH_S, row, write_file
from evidence.program import PROGRAM, result_of
from harness import assert_refused, truewatt

HISTORY = Path("state/history")
RUN = ("run", "--simulate", "a100")


def listed(*options):
    return result_of("runs", *options)["runs"]


def numbers(*options):
    return [int(run["id"], 16) for run in listed(*options)]


def fill(*rows):
    write_file(HISTORY / "packs/1.zst", rows)


def test_an_entry_has_what_the_run_gave():
    assert "no runs yet" in truewatt("runs").stdout
    commit = "git init -q . && git -c user.name=t -c user.email=t commit -q --allow-empty -m t && git rev-parse HEAD"
    commit = subprocess.check_output(commit, shell=True, text=True).strip()
    words = (
        "--tag",
        "lr=0.1",
        "--tag",
        "HF_TOKEN=PLANTED",
        "-o",
        "r.twr",
        "--",
        "sh",
        "-c",
        "exit 3",
        "--api-key=PLANTED",
    )
    assert truewatt(*RUN, *words).returncode == 3
    (run,), result = listed(), result_of("analyze", "r.twr")
    assert all(run[key] == pytest.approx(result["total"][key]) for key in ("energy_j", "low_j", "high_j"))
    assert (run["exit_status"], run["commit"], run["tags"]) == (3, commit, ["lr=0.1", "HF_TOKEN=***"])
    assert run["simulated"] and run["devices"] == "simulated a100" and Path(run["recording"]).samefile("r.twr")
    stored = subprocess.check_output(["zstdcat", *HISTORY.glob("new/*")], text=True)
    assert "exit 3" in stored and "PLANTED" not in stored and stat.S_IMODE(HISTORY.stat().st_mode) == 0o700
    assert "SIMULATED; status 3" in truewatt("runs").stdout


def test_compare_takes_entries_as_it_takes_their_files():
    for name, seconds in (("a.json", 0.1), ("b.json", 0.3)):
        truewatt(*RUN, "--json", name, "--", "sleep", seconds)
    wanted = result_of("compare", "a.json", "b.json")
    for first in ("@last~1", "@" + listed()[0]["id"][:8].upper()):
        found = result_of("compare", first, "@last")
        assert all(found[key] == wanted[key] for key in ("ratio", "low", "high", "verdict"))
    assert_refused(truewatt("compare", "@last~2", "@last"), 1, "has 2 run(s)")
    assert_refused(truewatt("compare", "@", "@last"), 1, "2 ids")


def test_bench_and_tune_leave_entries():
    quick = ("--trials", "2", "--trial-time", "0.1s", "--iterations", "1", "--warm-up", "0", "--idle", "0")
    truewatt("bench", "--simulate", "a100", *quick, "--json", "b.json", "--", "sleep", "0.1", ":::", "sleep", "0.3")
    receipt = result_of("tune", "--simulate", "a100", "--max-slowdown", "5%")
    short, long, tuned = listed()
    assert (short["command"], long["command"], long["per"]) == ("sleep 0.1", "sleep 0.3", "iteration")
    ratio = result_of("compare", "@last~2", "@last~1")["ratio"]
    assert ratio == pytest.approx(long["energy_j"] / short["energy_j"]) and ratio > 1.5
    assert tuned["saved"] == receipt["saved"]["fraction"]
    assert_refused(truewatt("compare", "@last", "@last"), 1, "no result")


def test_it_can_be_turned_off_and_never_fails_a_run():
    assert truewatt(*RUN, "--no-history", "--", "true").returncode == 0
    assert truewatt(*RUN, "--", "true", env=os.environ | {"TRUEWATT_NO_HISTORY": "1"}).returncode == 0
    assert not HISTORY.exists()
    HISTORY.parent.mkdir(exist_ok=True)
    HISTORY.touch()
    done = truewatt(*RUN, "--", "true")
    assert done.returncode == 0 and "not in the history" in done.stderr and "Energy" in done.stderr


@pytest.mark.parametrize("tag", ["=1+1", "<b>", 'a,"b"', "a\tb\nc\x1b[2J\x1f", "größe=大"])
def test_a_tag_stays_text(tag):
    truewatt(*RUN, f"--tag={tag}", "--", "true")
    shown = "".join(f"\\x{ord(c):02x}" if c < " " else c for c in tag)
    assert listed(f"--tag={tag}")[0]["tags"] == [shown] and shown in truewatt("runs").stdout
    for options in ((), ("--by", "tags")):
        (found,) = csv.DictReader(io.StringIO(truewatt("runs", *options, "--csv", "-").stdout))
        assert found["tags"] == ("'" if tag[0] == "=" else "") + shown


def test_filters(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    fill(
        row(0, tags="lr=0.1\x1fbase"),
        row(1, tags="lr=0.2", exit_status=1, commit="abc123"),
        row(2, started_s=MARCH_S + 86400 - 1800, kind="bench", command="./Solver", host="n2", devices="MI300X"),
    )
    assert numbers("--tag", "lr") == [0, 1] and numbers("--tag", "lr=0.1", "--tag", "base") == [0]
    assert numbers("--tag", "l") == numbers("--tag", "lr=0") == []
    assert numbers("--status", "failed") == numbers("--commit", "ABC") == [1] and numbers("--status", "ok") == [0, 2]
    for option in ("--kind=bench", "--command=solver", "--host=n2", "--device=mi300", "--last=1", "--since=2026-03-02"):
        assert numbers(option) == [2]
    assert numbers("--until", "2026/03/02") == numbers("--until", "2 Mar 2026") == [0, 1]
    assert numbers("--since", "2026-03-01T00:01Z", "--until", "2026-03-01 01:02") == [1]
    assert numbers("--since", "9999d") == [0, 1, 2] and numbers("--since", "12h") == []
    assert_refused(truewatt("runs", "--since", "01/02/2026"), 2, "day or the month first")
    assert_refused(truewatt("runs", "--since", "30"), 2, "30d")
    assert_refused(truewatt("runs", "--by", "colour"), 2, "colour", "month")


def test_only_figures_that_mean_the_same_are_added():
    others = ({"simulated": 1}, {"boundary": "node"}, {"factor": 1.2}, {"per": "iteration"})
    fill(row(0), row(1), row(2, energy_j=""), *(row(3 + n, **other) for n, other in enumerate(others)))
    plain, *apart = result_of("runs", "--by", "month")["groups"]
    assert [plain[key] for key in ("runs", "measured", "energy_j", "low_j", "high_j")] == [3, 2, 2000, 1980, 2040]
    assert [(one["runs"], one["mean_j"]) for one in apart] == [(1, 1000)] * 4
    assert [one["energy_j"] for one in apart if one["per"] == "iteration"] == [None]


@pytest.mark.parametrize(("other", "total"), [({}, None), ({"device_keys": "GPU-2"}, 2000), ({"host": "n2"}, 2000)])
def test_runs_that_shared_a_device_are_not_counted_twice(other, total):
    fill(row(0, duration_s=90), row(1, **other))
    assert result_of("runs", "--by", "kind")["groups"][0]["energy_j"] == total


def test_files_that_cannot_be_read_are_named_and_kept():
    fill(row(0))
    write_file(HISTORY / "new/2.zst", [row(1)], version=2)
    (HISTORY / "new/3.zst").write_bytes((HISTORY / "packs/1.zst").read_bytes()[:50])
    assert numbers() == [0] and "2 file(s)" in truewatt("runs").stderr


def test_a_hundred_runs_at_once_leave_a_hundred_entries_while_older_ones_are_packed_and_dropped(standin):
    write_file(HISTORY / "packs/0.zst", [row(0)])
    for number in range(1, 500):
        os.link(HISTORY / "packs/0.zst", HISTORY / f"packs/{number}.zst")
    for number in range(1, 221):
        write_file(HISTORY / f"new/{MARCH_S + 60 * number}.zst", [row(number)])
    runs = [
        subprocess.Popen([PROGRAM, *RUN, "--tag", f"n={n}", "--", "true"], stderr=subprocess.DEVNULL)
        for n in range(100)
    ]
    assert [run.wait() for run in runs] == [0] * 100
    assert sorted(run["tags"][0] for run in listed("--tag", "n")) == sorted(f"n={n}" for n in range(100))
    assert numbers()[:221] == list(range(221)) and len(list(HISTORY.glob("new/*"))) <= 70
    assert len(list(HISTORY.glob("packs/*"))) == 500 and not (HISTORY / "packs/0.zst").exists()
    assert result_of("compare", "@last~99", "@last~99")["ratio"] == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be sudo")
def test_under_sudo_it_is_the_callers(standin, monkeypatch):
    Path("home").mkdir()
    os.chown("home", 4321, 4321)
    Path("passwd").write_text("root:x:0:0::/root:/bin/sh\ncaller:x:4321:4321::/mnt:/bin/sh\n")
    monkeypatch.delenv("TRUEWATT_STATE_DIR")
    for name, value in {"SUDO_UID": "4321", "SUDO_GID": "4321", "HOME": os.getcwd()}.items():
        monkeypatch.setenv(name, value)
    script = 'mount --bind passwd /etc/passwd && mount --bind home /mnt && "$@" && "$1" runs'
    shown = subprocess.check_output(["unshare", "-m", "sh", "-c", script, "-", PROGRAM, *RUN, "--", "true"], text=True)
    made = list(Path("home").rglob("*"))
    assert "SIMULATED" in shown and {path.stat().st_uid for path in made} == {4321}
    assert [path.suffix for path in made if path.is_file()] == [".zst"]

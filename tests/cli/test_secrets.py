"""Files that people share hold no secrets, whichever version of truewatt recorded them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from evidence.program import ROOT
from harness import truewatt

SECRET = "made-up open sesame"
QUICK = ["--simulate", "v100", "--trials", "1", "--trial-time", "10ms", "--iterations", "1", "--warm-up", "0"]
QUICK += ["--idle", "0", "--phase-shifts", "1", "-o", "a.twr", "--json", "a.json"]


def share(source):
    """Returns all that the commands printed."""
    commands = [["analyze", source, "--json", "b.json"], ["export", source, "--format", "perfetto", "-o", "b.pftrace"]]
    commands = [*(commands if source.endswith(".twr") else []), ["report", source, "--json", "c.json"]]
    done = [truewatt(*command) for command in commands]
    assert [one.returncode for one in done] == [0] * len(done)
    return "".join(one.stdout + one.stderr for one in done)


def files_with_secret():
    return sorted(path.name for path in Path().glob("*.*") if b"sesame" in path.read_bytes())


def test_run_hands_a_secret_on_and_keeps_none():
    command = ["sh", "-c", 'echo "$2"', "sh", "--password", SECRET, "--epochs", "3"]
    done = truewatt("run", "--simulate", "v100", "-o", "a.twr", "--json", "a.json", "--", *command)
    assert done.stdout == SECRET + "\n" and "sesame" not in done.stderr + share("a.twr")
    assert files_with_secret() == []
    assert json.loads(Path("a.json").read_text())["command"][-4:] == ["--password", "***", "--epochs", "3"]


def test_bench_keeps_none():
    done = truewatt("bench", *QUICK, "--markdown", "a.md", "--", "true", "--token", SECRET, ":::", "true", "plain")
    assert done.returncode == 0 and "sesame" not in done.stdout + done.stderr + share("a.twr")
    assert files_with_secret() == []


def test_sweep_keeps_none():
    done = truewatt(
        "sweep",
        *QUICK,
        "--param",
        "n=1,2",
        "--param",
        "k=sesame1",
        "--",
        "true",
        f"--token={SECRET}",
        "{n}",
        "--key={k}",
    )
    assert done.returncode == 0 and "sesame" not in done.stdout + done.stderr + share("a.twr")
    assert files_with_secret() == []


def test_a_recording_of_version_1_is_masked_when_it_is_shown():
    shutil.copy(ROOT / "tests/fixtures/recording-v1.twr", "old.twr")
    with closing(sqlite3.connect("old.twr")) as database, database:
        database.execute("INSERT INTO arguments (value) VALUES ('--api-key'), (?)", [SECRET])
    assert "sesame" not in share("old.twr")
    assert files_with_secret() == ["old.twr"]


def test_so_is_older_json():
    result = json.loads(truewatt("run", "--simulate", "v100", "--json", "-", "--", "true").stdout)
    Path("old.json").write_text(json.dumps({**result, "command": ["x", "--api-key", SECRET]}))
    share("old.json")
    assert files_with_secret() == ["old.json"]

"""Files that a release wrote must open in every later one. Each fixture here stands for one format version."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evidence.program import ROOT, result_of
from harness import assert_refused, by_id, codes, truewatt

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def recording():
    """The stand-in H100 at 72 W, but for 1 s at 500 W."""
    return shutil.copy(FIXTURES / "recording-v1.twr", "a.twr")


def test_recording_version_1(recording):
    result = result_of("analyze", recording)
    assert result["total"]["energy_j"] == pytest.approx(72 * result["duration_s"] + 428, rel=0.01)
    assert result["devices"][0]["name"] == "NVIDIA H100 80GB HBM3" and len(result["channels"]) == 3
    assert by_id(result["regions"])["work"]["energy_j"] == pytest.approx(500, rel=0.05)


def test_recording_version_2():
    """The same work as in version 1."""
    result = result_of("analyze", shutil.copy(FIXTURES / "recording-v2.twr", "a.twr"))
    assert result["complete"] and result["total"]["energy_j"] == pytest.approx(
        72 * result["duration_s"] + 428, rel=0.01
    )
    assert by_id(result["regions"])["work"]["energy_j"] == pytest.approx(500, rel=0.05)


def test_recording_version_3():
    """A proxy before the stand-in H100. Each request has 0.2 s at 500 W, and then 300 W."""
    result = result_of("analyze", shutil.copy(FIXTURES / "proxy-v3.twr", "a.twr"))
    assert result["complete"] and [one["tenant"] for one in result["requests"]] == list("abaab")
    for one in result["requests"]:
        assert (one["input_tokens"], one["output_tokens"]) == (40, 12)
        assert one["energy_j"] == pytest.approx(0.2 * 200 + 300 * (one["end_s"] - one["start_s"]), rel=0.06)


def test_a_changed_bit_is_noticed_wherever_it_is():
    whole = (FIXTURES / "recording-v2.twr").read_bytes()
    in_facts = whole.index(b"end_ns") + 8
    for at in [*range(16, 100), in_facts, *random.Random(1).sample(range(len(whole)), 100)]:
        Path("a.twr").write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        done = truewatt("analyze", "a.twr")
        assert "a.twr" in done.stderr if done.returncode == 1 else "[INCOMPLETE]" in done.stdout, at
        assert at != in_facts or "checksum" in done.stderr


def test_an_edited_recording_opens_and_says_so():
    with closing(sqlite3.connect(shutil.copy(FIXTURES / "recording-v2.twr", "a.twr"))) as database, database:
        database.execute("UPDATE facts SET value = value - 500000000 WHERE key = 'end_ns'")
    result = result_of("analyze", "a.twr")
    assert not result["complete"] and "edited_recording" in codes(result)


def test_profile_version_1(recording):
    result = result_of("analyze", recording, "--sensor-model", FIXTURES / "profile-v1.json")
    model = by_id(result["channels"])["gpu0/power"]["sensor_model"]
    assert (model["source"], model["window_s"]) == ("profile", pytest.approx(0.025, rel=0.05))


def test_a_newer_version_is_refused_by_name(recording):
    with closing(sqlite3.connect(recording)) as database:
        database.execute("PRAGMA user_version = 99")
    assert_refused(truewatt("analyze", recording), 1, "version 99", "upgrade")


def test_a_cut_off_recording_is_refused(recording):
    Path(recording).write_bytes(Path(recording).read_bytes()[:20000])
    assert_refused(truewatt("analyze", recording), 1, "a.twr", "cut off")

"""A C++ program that measures itself."""

import json
import subprocess
from pathlib import Path

import pytest

from evidence.program import BUILD, result_of
from harness import assert_refused, counts, truewatt

WITHIN = BUILD / "bin" / "within"


def within(*options):
    return subprocess.run([WITHIN, *options], capture_output=True, text=True)


def test_it_gives_the_result_that_its_recording_does(standin):
    whole, part, total_j = json.loads(within("output=standin.twr").stdout)
    assert whole == result_of("analyze", "standin.twr") and counts(whole) == {"work": 2}
    assert total_j == pytest.approx(standin.true_energy(), rel=0.02)
    assert part["total"]["energy_j"] == pytest.approx(300 * 0.7, rel=0.05) and counts(part) == {"work": 1}
    assert part["regions"][0]["timing"] == "synced" and part["total"]["marginal"] is None


def test_an_outer_run_sees_the_same_marks_and_no_scratch_file_is_left(standin, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", "scratch")
    done = truewatt("run", "--json", "outer.json", "--", WITHIN)
    assert counts(json.loads(done.stdout)[0]) == counts(json.loads(Path("outer.json").read_text())) == {"work": 2}
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize(
    ("options", "word"), [([], "no power sensor"), (["speed=3"], "unknown option"), (["rate=fast"], "--rate")]
)
def test_failures_have_a_cause_and_a_remedy(options, word):
    assert_refused(within(*options), 1, word)

"""What results show of themselves in a notebook."""

import base64
import json
import re
import sys

import pytest

from evidence.program import BUILD
from harness import output_of, plain_build
from odd_names import write_log

pytestmark = plain_build


@pytest.fixture
def shown_by(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))

    def show(code):
        tail = "\nprint(json.dumps([it._repr_html_(), it._repr_svg_()]))"
        return json.loads(output_of(sys.executable, "-c", "import json, pickle, sys, truewatt\n" + code + tail))

    return show


ANALYZE = "it = truewatt.analyze('log.csv', regions='regions.csv')\n"


def test_a_result_shows_its_curve_and_its_regions(shown_by):
    write_log()
    html, svg = shown_by(ANALYZE + "assert it == pickle.loads(pickle.dumps(it))")
    assert base64.b64decode(re.search(r'src="data:image/svg\+xml;base64,(.*?)"', html)[1]).decode() == svg
    assert "Power (W)" in svg
    assert re.search(r">=1\+1</td><td[^>]*>300\S* \S+ \S+ J</td><td[^>]*>12\.5\d? ± ", html)
    assert html.count("<img") == 1 and "<script" not in html


@pytest.mark.parametrize(
    "then",
    [
        "it = pickle.loads(pickle.dumps(it))",
        "import os; os.remove('log.csv')",
        "open('regions.csv', 'a').write('=1+1,7.5,8.5\\n')",
    ],
)
def test_without_the_same_readings_it_shows_the_table_alone(shown_by, then):
    write_log()
    html, svg = shown_by(ANALYZE + then)
    assert svg is None and "<img" not in html and "=1+1" in html


def test_a_measurement_keeps_its_curve_only_in_a_notebook(shown_by):
    measure = "with truewatt.measure(simulate='v100') as it:\n  assert it._repr_html_() is None; sum(range(10**6))"
    html, svg = shown_by("sys.modules['ipykernel'] = sys\n" + measure)
    assert "SIMULATED" in svg and "<mark>simulated" in html
    html, svg = shown_by(measure)
    assert svg is None and ">sim0<" in html

"""plot, as SVG and in characters."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import assert_refused, plain_build, truewatt
from jobs import simulate_job
from odd_names import NAMES, write_log

SVG = "{http://www.w3.org/2000/svg}"
ESTIMATE, EXTREMES = "#004c8c", "#e2e2e2"


def svg_of(*words):
    done = truewatt("plot", *words, "-o", "plot.svg")
    assert done.returncode == 0, done.stderr
    return ElementTree.parse("plot.svg").getroot()


def texts_in(svg):
    return [text.text for text in svg.iter(SVG + "text")]


def steps_in(svg, colour):
    """The ends and the watts of a one-panel picture's steps, read off its own axes as a person would."""

    def axis(anchor, key, offset):
        labels = [t for t in svg.iter(SVG + "text") if t.get("text-anchor") == anchor and t.text[0].isdigit()][:2]
        return np.poly1d(np.polyfit([float(t.get(key)) - offset for t in labels], [float(t.text) for t in labels], 1))

    course = [path.get("d") for path in svg.iter(SVG + "path") if colour in (path.get("stroke"), path.get("fill"))][-1]
    y, x = np.array(re.findall(r"([\d.]+)H([\d.]+)", course), float).T
    return axis("middle", "x", 0)(x), axis("end", "y", 2.8)(y)


def test_the_curve_read_off_the_axes_is_the_logs_power():
    svg = svg_of(*write_log())
    ends, watts = steps_in(svg, ESTIMATE)
    at_half_seconds = watts[np.searchsorted(ends, np.arange(10) + 0.5)]
    assert at_half_seconds == pytest.approx([100, 200, 300, 200, 400, 200, 500, 200, 200, 100], abs=4)
    assert {"Time (s)", "Power (W)", "Estimate", "95% band", "Readings", "log.csv"} <= set(texts_in(svg))


def test_the_moment_between_two_marks_is_no_dip():
    times = np.arange(0, 10, 0.1)
    watts = np.where((times > 2.05) & (times < 8.05), 300, 60) + np.random.default_rng(1).normal(0, 0.3, len(times))
    np.savetxt("log.csv", np.column_stack([times, watts]), "%.2f", ",", header="time [s],power [W]", comments="")
    Path("regions.csv").write_text("name,start,end\ntrain,2,5\neval,5.000015,8\n")
    ends, drawn = steps_in(svg_of("log.csv", "--regions", "regions.csv", "--sensor-model", "turing"), ESTIMATE)
    assert drawn[(ends > 3) & (ends < 7)] == pytest.approx(300, abs=5)


def test_users_text_stays_text():
    svg = svg_of(*write_log(), "--title", "<b>&\uffff\x07")
    assert {node.tag.removeprefix(SVG) for node in svg.iter()} == {"svg", "title", "rect", "text", "path"}
    assert "<b>&\ufffd\\x07" in texts_in(svg)
    assert any(text.startswith(NAMES[3] + ": 500") for text in texts_in(svg))


def test_a_part_says_that_its_regions_reach_beyond_it():
    texts = texts_in(svg := svg_of(*write_log(), "--from", "1.5", "--to", "3.5", "--width", "85mm"))
    assert svg.get("width") == "240.9pt"
    assert steps_in(svg, ESTIMATE)[0][-1] == pytest.approx(3.5, abs=0.02)
    assert "* Includes its time outside this plot." in texts
    assert any(re.fullmatch(r"=1\+1: 300.* in 1 call", text) for text in texts)


def test_a_simulated_job_is_stamped_even_without_a_title():
    simulate_job("job", 3, 3)
    texts = texts_in(svg_of("job", "--no-title"))
    assert {"SIMULATED", "Total of 3 nodes", "n2"} <= set(texts)
    assert texts_in(svg_of("job", "--total-only")).count("Power (W)") == 1
    assert truewatt("plot", "job", "--no-title").stdout.startswith("[SIMULATED]")


@plain_build
def test_hours_of_many_devices_stay_small_and_keep_their_peak():
    time = np.arange(0, 14400.0, 10)
    watts = 250 + np.random.default_rng(1).normal(0, 3, (len(time), 12))
    watts[500, 0] = 690
    header = ",".join(["time [s]", *(f"gpu{i} power [W]" for i in range(12))])
    np.savetxt("long.csv", np.column_stack([time, watts]), "%.1f", ",", header=header, comments="")
    assert {"Total of 12 devices", "Time (h)"} <= set(texts_in(svg := svg_of("long.csv")))
    assert Path("plot.svg").stat().st_size < 100_000
    assert max(steps_in(svg, EXTREMES)[1]) == pytest.approx(11 * 250 + 690, rel=0.04)


@pytest.mark.parametrize("columns", [30, 80, 200])
def test_in_a_pipe_it_fits_the_width_and_has_no_escapes(columns):
    drawn = truewatt("plot", *write_log(), env={**os.environ, "COLUMNS": str(columns)}).stdout
    assert max(map(len, drawn.splitlines())) == columns
    assert "\x1b" not in drawn
    row = next(line for line in drawn.splitlines() if "400 W ┤" in line).split("┤")[1]
    width = len(next(line for line in drawn.splitlines() if "┬" in line).split("└")[1])
    assert row.index("┌") / width == pytest.approx(0.4, abs=1.5 / width)


def test_what_cannot_be_drawn_is_refused():
    log = write_log()
    assert_refused(truewatt("plot", *log, "-o", "p.png"), 2, "extension", "convert")
    assert_refused(truewatt("plot", *log, "-o", "p.svg", "--width", "300"), 2, "85mm")
    Path("one.csv").write_text("power.draw [W]\n250 W\n")
    assert_refused(truewatt("plot", "one.csv", "-o", "p.svg"), 1, "snapshot")
    assert not list(Path().glob("p.*"))

"""Reports in a real Chromium. With TRUEWATT_SCREENSHOTS set to a folder, each leaves its pictures there."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from billing import one_at_a_time
from evidence.program import result_of
from harness import JOB, assert_refused, plain_build, truewatt
from jobs import simulate_job
from odd_names import NAMES, write_log

QUICK = ["--trials", "2", "--trial-time", "0.1s", "--iterations", "1", "--warm-up", "0", "--idle", "0"]


@pytest.fixture
def open_report(request):
    """Whatever a test does with the page, it must log nothing, ask for nothing, and fit a phone."""
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        heard = []
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda what: heard.append(getattr(what, "url", None) or str(what)))
        address = Path("report.html").absolute().as_uri()

        def open_it(*inputs):
            done = truewatt("report", *inputs, "-o", "report.html")
            assert done.returncode == 0, done.stderr
            page.goto(address)
            return page

        yield open_it
        for name, width, scheme in (("light", 1100, "light"), ("phone", 375, "dark")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            page.reload()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := os.environ.get("TRUEWATT_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{request.node.name}-{name}.png", full_page=True)
                page.pdf(path=f"{folder}/{request.node.name}.pdf")
        assert set(heard) == {address}
        assert "NaN" not in page.inner_html("main")


def headings(page):
    return page.locator("h2").all_text_contents()


def view_of(figure):
    return [float(figure.get_attribute(f"data-{end}")) for end in ("from", "to")]


def test_a_log_zooms_sorts_saves_and_keeps_names_as_text(open_report):
    page = open_report(*write_log())
    assert page.inner_text(".headline").startswith("2399")
    assert page.evaluate("window.hacked") is None

    timeline = page.locator("figure svg").first
    timeline.scroll_into_view_if_needed()
    box = timeline.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 100)
    page.mouse.up()
    assert view_of(timeline) == pytest.approx([4.7, 7.35], abs=0.1)
    page.get_by_role("button", name="All").click()
    assert view_of(timeline) == pytest.approx([0, 9.99])

    table = page.locator("table").first
    for wanted in ([NAMES[0], NAMES[3]], [NAMES[1], NAMES[2].replace("\n", "\\x0a").replace("\x1b", "\\x1b")]):
        table.get_by_role("button", name="Energy").click()
        assert table.locator("td:first-child").all_text_contents()[:2] == wanted

    flame = page.locator("figure svg").nth(1)
    flame.locator("rect", has_text="=1+1").click()
    assert float(flame.locator("rect", has_text="=1+1").get_attribute("width")) == pytest.approx(box["width"], abs=1)
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as SVG").first.click()
    picture = ElementTree.parse(saved.value.path()).getroot()
    assert "=1+1" in picture.itertext()
    assert any(node.get("stroke", "").startswith("rgb") for node in picture.iter())


def rows_below(page, heading):
    table = page.locator(f"h2:has-text('{heading}') ~ .table").first
    return [row.locator("td").all_inner_texts() for row in table.locator("tbody tr, tfoot tr").all()]


def test_shares_are_given_only_of_a_total_that_holds_the_regions(open_report):
    rows = rows_below(open_report(*write_log()), "Regions")
    shares = [float(row[2].split()[0]) for row in rows]
    assert shares == pytest.approx([100 * joules / 2399 for joules in (2200, 500, 400, 300, 199)], abs=0.1)
    assert rows[-1][0] == "outside regions"
    page = open_report(*write_log(), "--to", "8.8")
    assert "Share" not in page.locator("th").all_text_contents()
    assert "no shares" in page.inner_text("main")


def test_two_runs_with_their_conditions_and_error_budget(open_report):
    for name, card in (("a", "h100"), ("b", "t4")):
        assert truewatt("demo", "--simulate", card, "-o", f"{name}.twr").returncode == 0
    page = open_report("b.twr", "--against", "a.twr")
    change = result_of("compare", "a.twr", "b.twr")
    assert f"B uses less energy than A: {100 * (change['ratio'] - 1):+.1f}%" in page.inner_text(".verdict")
    assert ["Power limit", "650 W", "220 W"] in rows_below(page, "B against A")
    assert len(rows_below(page, "Regions of B")) == 4
    scales = [[svg.get_attribute(f"data-{key}") for key in ("to", "peak")] for svg in page.locator(".pair svg").all()]
    assert len(scales) == 2 and scales[0] == scales[1]

    facts = page.locator("dl").last.inner_text()
    assert all(part in facts for part in (os.uname().nodename, "simulated turing", "220 W", "1410 MHz", "°C"))
    budget = result_of("analyze", "b.twr")["total"]["budget"]
    largest = max(budget, key=lambda term: max(term["below_j"], term["above_j"]))
    rows = rows_below(page, "Error budget of the total")
    assert len(rows) <= len(budget) and largest["source"] in rows[0][0]
    assert float(rows[0][1].split()[0]) == pytest.approx(largest["below_j"], rel=0.05)
    assert_refused(truewatt("report", "b.twr", "--against", write_log()[0]), 1, "simulated")


def test_a_real_trace(open_report, real_data):
    page = open_report(real_data / "recordings/mi300a-otf2")
    assert page.locator("option").all_text_contents()[0] == "total"
    page.select_option("select", "gpu0")
    assert "heavy_kernel" in page.locator("figure svg").first.text_content()


def test_a_cluster(open_report):
    simulate_job("job", 9, 4)
    Path("job/n7.rank7.twr").unlink()
    page = open_report("job")
    assert page.locator("mark").all_text_contents() == ["simulated", "incomplete"]
    assert {"Nodes by time", "Nodes by phase"} < set(headings(page))
    assert "n7" in page.inner_text(".warnings")


def test_the_heat_map_by_rank_keeps_a_straggler_apart_from_its_neighbours(open_report):
    simulate_job("job", 2, 6, ranks_per_node=4)
    result = result_of("analyze", "job")
    usual = result["nodes"][0]["ranks"][0]
    result["nodes"][1]["ranks"] += [{**usual, "rank": rank} for rank in range(8, 1000)]
    Path("job.json").write_text(json.dumps(result))
    page = open_report("job.json")
    assert {"Ranks by phase", "Ranks"} < set(headings(page))
    assert "Stragglers: rank 5 on n1. Waiting takes" in page.inner_text("body")
    figure = page.locator("figure svg").last
    cells = figure.evaluate(
        """svg => [...svg.querySelectorAll("rect[shape-rendering]")].map(r => r.getAttribute("fill").match(/\\d+/g))"""
    )
    # Its row is the third, after ranks 0 to 3 and rank 4. It is red at work and blue in waiting.
    assert len(cells) == 4 * 252
    warmth = [int(red) - int(blue) for red, _, blue in cells]
    assert warmth.index(max(warmth[0::4])) == 8 and warmth.index(min(warmth[1::4])) == 9


def test_a_profile_shows_measured_steps_on_the_fitted_curve(open_report, real_data):
    run = real_data / "recordings/a100-square"
    fit = truewatt("characterize", next(run.glob("*smi*.csv")), "--regions", run / "regions.csv", "--json", "p.json")
    assert fit.returncode == 0, fit.stderr
    figure = open_report("p.json").locator("figure svg").first
    distances = figure.evaluate(
        """svg => {
          const line = svg.querySelector("path.power"), length = line.getTotalLength();
          const along = Array.from({length: 500}, (_, i) => line.getPointAtLength(length * i / 499));
          return [...svg.querySelectorAll("circle")].map(
            dot => Math.min(...along.map(p => Math.hypot(p.x - dot.cx.baseVal.value, p.y - dot.cy.baseVal.value))));
        }"""
    )
    assert len(distances) > 10
    assert np.median(distances) < 10


def test_a_benchmark_from_its_recording_or_its_json(open_report, standin):
    assert truewatt("bench", *QUICK, "-o", "b.twr", "--json", "b.json", "--", JOB, "memory", "0.2").returncode == 0
    texts = [open_report(file).inner_text("main") for file in ("b.twr", "b.json")]
    assert texts[0] == texts[1]
    assert all(part in texts[0] for part in ("Per iteration", "FAILED", "Evidence"))


def test_a_sweep(open_report, standin):
    best = result_of("sweep", "--power", "250,400,700", *QUICK, "-o", "s.twr", "--", JOB, "memory", "0.2")["best"]
    page = open_report("s.twr")
    assert page.inner_text(".headline").endswith(f"at {best['power_limit_w']} W")
    assert page.locator("figure circle").count() == 3


def test_a_bill(open_report):
    one_at_a_time()
    page = open_report("log.csv", "--requests", "requests.csv", "--price", "0.25")
    assert {"Tenants", "Prices", "Energy against input length"} <= set(headings(page))
    result = result_of("analyze", "log.csv", "--requests", "requests.csv")
    assert page.locator("figure circle").count() == len(result["by_input_length"] + result["by_output_length"])


def test_a_snapshot(open_report):
    Path("one.csv").write_text("power.draw [W]\n250 W\n")
    assert open_report("one.csv").inner_text(".headline") == "250 W"


@plain_build
def test_a_day_stays_small_and_keeps_its_peak(open_report):
    time = np.arange(0, 86400, 0.5)
    watts = 250 + 60 * np.sin(time / 3000) + np.random.default_rng(1).normal(0, 3, len(time))
    watts[100_000] = 690
    np.savetxt("day.csv", np.column_stack([time, watts]), "%.2f", ",", header="time [s],gpu0 power [W]", comments="")
    steps = "".join(f"step,{start},{start + 2}\n" for start in range(10, 86390, 3))
    Path("steps.csv").write_text("name,start,end\n" + steps)
    page = open_report("day.csv", "--regions", "steps.csv", "--sensor-model", "period=500ms,window=500ms")
    print(Path("report.html").stat().st_size)
    assert Path("report.html").stat().st_size < 5e6
    assert float(page.locator("figure svg").first.get_attribute("data-peak")) == pytest.approx(690, rel=0.01)


def test_what_cannot_be_reported_is_refused():
    Path("cut.json").write_text('{"schema": "truewatt.bench/1", "tri')
    assert_refused(truewatt("report", "cut.json"), 1, "not whole JSON")
    assert_refused(truewatt("report", *write_log(), "-o", "log.csv"), 2, "overwritten")
    assert not Path("report.html").exists()

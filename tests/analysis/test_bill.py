"""analyze --requests, and the bill that report and export make of it."""

import csv
import io
from pathlib import Path

import pytest

from billing import DECODE_W, HEADER, IDLE_W, INPUT_S, OUTPUT_S, PREFILL_W, one_at_a_time, write_rows
from evidence.program import holds, result_of
from harness import assert_refused, by_id, codes, truewatt

FILES = ("log.csv", "--requests", "requests.csv")


def bill(*options):
    return result_of("analyze", *FILES, *options)


def energies(result):
    return [one["energy_j"] for one in result["requests"]]


def exported(kind, *options):
    done = truewatt("export", *FILES, "--format", kind, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_requests_get_their_true_energy_and_add_up_to_the_total():
    rows, joules = one_at_a_time()
    result = bill()
    assert energies(result) == pytest.approx(joules, rel=0.02)
    assert all(map(holds, result["requests"], joules))
    assert [(one["id"], one["tenant"]) for one in result["requests"]] == [(row[0], row[6]) for row in rows]
    outside = result["outside_requests"]["energy_j"]
    assert sum(energies(result)) + outside == pytest.approx(result["total"]["energy_j"], rel=1e-9)
    assert sum(one["energy_j"] for one in result["tenants"]) == pytest.approx(sum(energies(result)), rel=1e-9)
    assert result["total"]["energy_j"] == result_of("analyze", "log.csv")["total"]["energy_j"]
    assert by_id(result["tenants"])["a"]["output_tokens"] == sum(row[5] for row in rows if row[6] == "a")


def test_prices_that_the_traffic_cannot_separate_have_wide_intervals():
    """With one request at a time, a pass and an output token always come together."""
    one_at_a_time()
    prices = bill()["prices"]
    (model,) = prices["models"]
    assert prices["idle"]["power_w"] == pytest.approx(IDLE_W, rel=0.01) and prices["idle"]["resolved"]
    assert model["input_token"]["resolved"] and holds(model["input_token"], (PREFILL_W - IDLE_W) * INPUT_S)
    both = model["output_token"]["energy_j"] + model["pass"]["energy_j"]
    assert both == pytest.approx((DECODE_W - IDLE_W) * OUTPUT_S, rel=0.03)
    assert not model["output_token"]["resolved"] and not model["pass"]["resolved"]
    assert model["cached_token"] is None


def test_idle_power_is_unresolved_if_the_server_never_rests():
    _, joules = one_at_a_time(rest_s=0)
    result = bill()
    idle = result["prices"]["idle"]
    assert not idle["resolved"] and idle["low_w"] <= IDLE_W <= idle["high_w"]
    assert energies(result) == pytest.approx(joules, rel=0.05)


def test_other_work_between_requests_is_not_charged_to_them():
    _, joules = one_at_a_time()
    end = float(Path("log.csv").read_text().splitlines()[-1].split(",")[0])
    with Path("log.csv").open("a") as log:
        log.writelines(f"{end + i / 50:.2f},{380 + i // 5 % 3}\n" for i in range(1, 500))
    assert energies(bill()) == pytest.approx(joules, rel=0.03)


def test_requests_on_another_clock_are_noticed():
    rows, _ = one_at_a_time()
    write_rows([[row[0], *(float(time) + 2.3 for time in row[1:4]), *row[4:]] for row in rows])
    assert "model_mismatch" in codes(bill()) and not any(one["resolved"] for one in bill()["requests"])
    assert "model_mismatch" not in codes(bill("--shift", "requests.csv=-2.3s"))


def test_each_model_has_its_own_prices():
    rows, joules = one_at_a_time()
    write_rows(
        [[*row[:4], row[4] * (1 + n % 2), *row[5:], "xy"[n % 2]] for n, row in enumerate(rows)], HEADER + ",model"
    )
    result = bill()
    price = {one["model"]: one["input_token"]["energy_j"] for one in result["prices"]["models"]}
    assert price["x"] == pytest.approx(2 * price["y"], rel=0.05)
    assert energies(result) == pytest.approx(joules, rel=0.03)


def test_the_bills_of_two_periods_add_up():
    one_at_a_time()
    whole, early, late = (by_id(bill(*period)["tenants"]) for period in ((), ("--to", "40"), ("--from", "40")))
    for name, tenant in whole.items():
        assert early[name]["energy_j"] + late[name]["energy_j"] == pytest.approx(tenant["energy_j"], rel=0.005)
        assert all(early[name][key] + late[name][key] == tenant[key] for key in ("requests", "input_tokens"))


def test_a_bill_has_cost_and_emissions_and_follows_the_scaling():
    rows, joules = one_at_a_time()
    write_rows([[*row[:6], "=cmd()"] for row in rows])
    options = ("--price", "0.25", "--carbon", "400", "--node-factor", "2")
    tenant, outside = csv.DictReader(io.StringIO(exported("tenants-csv", *options)))
    assert (tenant["tenant"], outside["tenant"], tenant["boundary"]) == ("'=cmd()", "(outside requests)", "node")
    kwh = 2 * sum(joules) / 3.6e6
    assert [float(tenant[key]) for key in ("cost", "co2e_g")] == pytest.approx([0.25 * kwh, 400 * kwh], rel=0.01)


def test_exported_requests_can_be_read_back():
    one_at_a_time()
    before = energies(bill())
    Path("requests.csv").write_text(exported("requests-csv"))
    assert energies(bill()) == pytest.approx(before, rel=1e-4)
    assert_refused(truewatt("export", "log.csv", "--format", "tenants-csv"), 1, "no requests")


SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "other headings": lambda text: text.replace(
        HEADER, "Request ID,Start Time [s],firstToken,END,Prompt Tokens,completion_tokens,Tenant"
    ),
    "a title, empty rows and sums": lambda text: "March requests,,\n\n" + text + ",,,,,,\nTotal,,,,99,9,\n",
    "the header twice": lambda text: text.replace("r30,", HEADER + "\nr30,"),
    "in reverse": lambda text: HEADER + "\n" + "\n".join(text.splitlines()[:0:-1]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_bill(way):
    one_at_a_time()
    before = bill()["tenants"]
    Path("requests.csv").write_text(SAVED_AS[way](Path("requests.csv").read_text()))
    assert [one["energy_j"] for one in bill()["tenants"]] == pytest.approx([one["energy_j"] for one in before])


@pytest.mark.parametrize("count", ['"2,345"', "2 345", "2345.0", "2'345", "2.345e3", "2345.000"])
def test_counts_as_spreadsheets_write_them(count):
    rows, _ = one_at_a_time(3)
    write_rows([[*rows[0][:4], count, *rows[0][5:]]])
    assert bill()["requests"][0]["input_tokens"] == 2345


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("x,900,901,902,5,5,a", ["request 'x'", "lies outside"]),
        ("x,5,5,4,5,5,a", ["ends before it starts"]),
        ("r1,4,5,6,5,5,a", ["repeats the id of line 3"]),
        ("x,4,0.2,6,5,5,a", ["first token before its start"]),
        ("x,4,5,6,-5,5,a", ["input_tokens '-5'"]),
        ("x,4,5,6,5,2.5,a", ["output_tokens '2.5'"]),
        ("x,4,5,6,5", ["output_tokens is missing"]),
        ("x,soon,5,6,5,5,a", ["'soon' is not a time"]),
        (",4,5,6,5,5,a", ["no id"]),
    ],
)
def test_an_impossible_request_is_refused_by_its_line(row, words):
    rows, _ = one_at_a_time(5)
    write_rows([*rows, row.split(",")])
    assert_refused(truewatt("analyze", *FILES), 1, "requests.csv, line 7", *words)


def test_a_missing_column_is_named():
    rows, _ = one_at_a_time(3)
    write_rows(rows, HEADER.replace("output_tokens", "size"))
    assert_refused(truewatt("analyze", *FILES), 1, "line 1", "no output_tokens")


@pytest.mark.parametrize(
    "row", ["x,4,4,4,0,0,", "x,4,,4.5,100,0,", "x,4,,5,100,50,", "x,4,4.0001,4.0001,1000000000,1000000000,"]
)
def test_a_single_odd_request_still_adds_up(row):
    one_at_a_time(3)
    write_rows([row.split(",")])
    result = bill()
    (request,) = result["requests"]
    assert 0 <= request["low_j"] <= request["energy_j"] <= 1.2 * PREFILL_W * (request["end_s"] - request["start_s"]) + 1
    assert request["energy_j"] + result["outside_requests"]["energy_j"] == pytest.approx(result["total"]["energy_j"])


def test_a_log_cut_from_running_traffic_is_billed_for_a_period():
    rows, joules = one_at_a_time(rest_s=0)
    lines = Path("log.csv").read_text().splitlines(keepends=True)
    Path("log.csv").write_text(lines[0] + "".join(lines[1000:3000]))
    assert_refused(truewatt("analyze", *FILES), 1, "lies outside", "--from")
    found = by_id(bill("--from", "20")["requests"])
    inside = [n for n, row in enumerate(rows) if float(row[1]) > 20 and float(row[3]) < 59.9]
    assert [found[f"r{n}"]["energy_j"] for n in inside] == pytest.approx([joules[n] for n in inside], rel=0.05)
    # Without those that cross its edges, their power must not pass for idle.
    write_rows([rows[n] for n in inside])
    idle = bill()["prices"]["idle"]
    assert idle["low_w"] <= IDLE_W <= idle["high_w"]


def test_requests_that_no_sensor_read_take_nothing_from_the_others():
    rows, joules = one_at_a_time()
    lines = Path("log.csv").read_text().splitlines(keepends=True)
    later = (f"{float(time) + 7200:.2f},{watts}" for time, watts in (line.split(",") for line in lines[1:]))
    Path("log.csv").write_text("".join([*lines, *later]))
    write_rows([*rows, ["unread", 3000, 3001, 3600, 5000, 30000, "c"]])
    result = bill()
    *read, unread = result["requests"]
    assert not result["complete"] and [one["energy_j"] for one in read] == pytest.approx(joules, rel=0.05)
    assert not unread["resolved"] and holds(unread, 600 * DECODE_W)


def test_a_cache_that_the_file_does_not_tell_of_is_found():
    rows, joules = one_at_a_time(120)
    hits = [[*row[:4], row[4] + 6000 * (n % 5 == 0), *row[5:], 6000 * (n % 5 == 0)] for n, row in enumerate(rows)]
    for heading, is_told in (("usage.prompt_tokens_details.cached_tokens", True), ("notes", False)):
        write_rows(hits, f"{HEADER},{heading}")
        result = bill()
        assert ("cached_prompts" in codes(result)) != is_told and energies(result) == pytest.approx(joules, rel=0.08)


def test_a_column_that_may_be_the_tenant_is_named():
    rows, _ = one_at_a_time(3)
    write_rows(rows, HEADER.replace("tenant", "customer"))
    assert any("customer" in warning["message"] for warning in bill()["warnings"])

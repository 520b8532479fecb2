"""Each tool's format, from our own samples and from real files."""

import csv
import gzip
import random
import subprocess
from pathlib import Path

import pytest

from evidence.program import result_of
from harness import assert_refused, by_id, codes, truewatt
from sample_logs import PMON, SAMPLES


def total_of(content, *options):
    Path("log").write_bytes(content)
    return result_of("analyze", "log", *options)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_counts_each_joule_once(name):
    _, format_name, text, *options = SAMPLES[name]
    result = total_of(text.encode(), *options)
    assert (result["format"], result["inputs"][0]["skipped_rows"]) == (format_name, 0)
    assert (result["total"]["energy_j"], result["duration_s"]) == pytest.approx((1500, 10), rel=2e-3)
    assert result["inputs"][0]["columns"][0]["unit"]


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_however_it_is_saved(name):
    _, _, text, *options = SAMPLES[name]
    choose = random.Random(name).choice
    for _ in range(3):
        saved = text.replace("\n", choose(["\n", "\r\n"])).encode(choose(["utf-8-sig", "utf-16", "utf-16-be", "utf-8"]))
        zstd = subprocess.run(["zstd", "-c"], input=saved, capture_output=True, check=True).stdout
        packed = choose([saved, gzip.compress(saved), gzip.compress(saved[:40]) + gzip.compress(saved[40:]), zstd])
        assert total_of(packed, *options)["total"]["energy_j"] == pytest.approx(1500, rel=2e-3)


@pytest.mark.parametrize(
    "name", [name for name in SAMPLES if not name.startswith(("zeus-win", "perf-runs", "smart", "runs-table"))]
)
def test_a_cut_never_gives_a_wrong_power(name):
    _, _, text, *options = SAMPLES[name]
    for end in random.Random(name).sample(range(len(text) * 3 // 4, len(text)), 4):
        Path("log").write_text(text[:end])
        done = truewatt("analyze", "log", *options, "--json", "-")
        if done.returncode != 0:
            assert_refused(done, 1, "log")
        else:
            assert result_of("analyze", "log", *options)["total"]["mean_w"] == pytest.approx(150, rel=0.02), text[:end]


def test_pmon_shares_dmons_energy_among_processes():
    Path("dmon").write_text(SAMPLES["dmon"][2])
    Path("pmon").write_text(PMON)
    shares = {p["name"]: p["estimated_j"] for p in result_of("analyze", "pmon", "dmon")["processes"]}
    assert shares == pytest.approx({"job11": 750, "job12": 250}, rel=0.01)
    assert_refused(truewatt("analyze", "pmon"), 1, "dmon")


def test_zeus_windows_become_regions():
    regions = by_id(total_of(SAMPLES["zeus-windows"][2].encode())["regions"])
    assert (regions["step"]["energy_j"], regions["epoch"]["energy_j"]) == pytest.approx((400, 1500), rel=0.03)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><nvidia_smi_log>&b;', ["entities"]),
        (b"<nvidia_smi_log>" + b"<a>" * 100, ["limit of 64"]),
        (b'{"a":' * 100, ["limit of 64"]),
        (b"time,power [W]" + b",a" * 10001, ["10,000 columns"]),
        (b"time,device,power [W]\n" + b"".join(b"0,d%d,5\n" % i for i in range(5000)), ["4,096 devices"]),
        (gzip.compress(b"time [s],power [W]\n" + (b" " * 100000 + b"\n") * 700), ["64 MiB"]),
        (gzip.compress(b"time [s],power [W]\n" * 50)[:-8] + b"12345678", ["damaged"]),
        (b'{"data":{"result":[{"metric":{},"values":[[1,"5"]]}]}}', ["--unit"]),
        (SAMPLES["dcgmi"][2].encode(), ["--interval"]),
    ],
    ids=range(9),
)
def test_what_is_past_a_limit_or_unclear_is_refused(content, words):
    Path("log").write_bytes(content)
    assert_refused(truewatt("analyze", "log"), 1, *words)


# The column that the expected plain figure is of, where it is not the first word of column_used or the default.
COLUMNS = {"turbostat": "PkgWatt", "intel-power-gadget": "Processor Power_0"}
TRUE_J = {"orin-nano-100ms": 701.1, "orin-nano-500ms": 496.4, "ryzen": 120.557, "macos": 25.290 + 1.062}


def test_real_logs_give_their_expected_figures(real_data):
    with (real_data / "logs/EXPECTED.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) >= 40
    for row in rows:
        command = ["analyze", real_data / "logs" / row["file"], *row["flags"].split()]
        folder, name = row["file"].split("/")
        if row["channels"] == "0":
            assert_refused(truewatt(*command), 1, "no reading")
            continue
        unaided = result_of(*command)
        column = row["column_used"].split()[0] if folder == "nvidia-smi-csv" else COLUMNS.get(folder)
        result = result_of(*command, "--column", column) if column else unaided
        figure = result["total"]["raw_j" if row["raw_energy_j"] else "mean_w"]
        assert figure == pytest.approx(float(row["raw_energy_j"] or row["watts"]), rel=2e-4), name
        assert sum(device["in_total"] for device in result["devices"]) == int(row["channels"]), name
        assert ("stuck" in codes(result)) == ("frozen" in name), name
        for start, joules in TRUE_J.items():
            if name.startswith(start):
                assert unaided["total"]["energy_j"] == pytest.approx(joules, rel=0.012), name
                assert unaided["total"]["low_j"] <= joules <= unaided["total"]["high_j"], name

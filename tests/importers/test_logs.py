"""CSV logs and regions files: what is read, and what is refused."""

import csv
from pathlib import Path

import pytest

from evidence.program import result_of
from harness import assert_refused, by_id, codes, truewatt

PLAIN = "time [s],gpu0 power [W]\n" + "".join(f"{t / 10:.1f},100.50\n" for t in range(101))


def write(text, name="log.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def smi(header, row, count=51, step_ms=200):
    stamps = (f"2024/02/29 12:00:{i * step_ms / 1000:06.3f}" for i in range(count))
    return f"timestamp, {header}\n" + "".join(row.replace("@", stamp) + "\n" for stamp in stamps)


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t"),
        "Power of run 7\n\n" + PLAIN + "\n\n",
        PLAIN.replace("5.0,", "time [s],gpu0 power [W]\n5.0,"),
        PLAIN.upper().replace("[S]", "[s]"),
        PLAIN.replace("[W]", "[mW]").replace("100.50", "100500"),
        PLAIN.replace("[W]", "[mW]").replace("100.50", '"100,500.0"'),
        PLAIN.replace("100.50", '"100.50"').rstrip(),
        "time [ms],gpu0 energy [uJ]\n" + "".join(f"{t * 100},{t * 10_050_000 + 7}\n" for t in range(101)),
        smi("power.draw [W]", "@, 100.50 W"),
        smi("power.draw [W], power.draw.instant [W], power.limit [W]", "@, 100.50, [N/A], 300"),
    ],
    ids=range(15),
)
def test_forms_of_one_log_give_one_energy(saved):
    result = result_of("analyze", write(saved))
    assert (result["total"]["energy_j"], result["total"]["raw_j"]) == pytest.approx((1005, 1005), rel=1e-3)
    assert (result["duration_s"], result["boundary"], len(result["channels"])) == (pytest.approx(10), "gpu", 1)
    assert "skipped_rows" not in codes(result)


def test_files_without_header_or_times():
    log = write("100.0, 40\n" * 11)
    assert_refused(truewatt("analyze", log), 1, "line 1", "--columns")
    assert_refused(truewatt("analyze", log, "--columns", "power.draw,temperature.gpu"), 1, "--interval")
    result = result_of("analyze", log, "--columns", "power.draw,temperature.gpu", "--interval", "500ms")
    assert result["total"]["energy_j"] == pytest.approx(500)


def test_gpus_are_told_apart_or_refused():
    log = write(smi("index, name, power.draw [W]", "@, 0, NVIDIA H100 PCIe, 100\n@, 1, Tesla T4, 50"))
    result = result_of("analyze", log)
    assert result["total"]["energy_j"] == pytest.approx(1500)
    assert [channel["sensor_model"]["name"] for channel in result["channels"]] == ["h100", "turing"]
    assert result_of("analyze", log, "--gpu", "1")["total"]["energy_j"] == pytest.approx(500)
    result = result_of("analyze", write(smi("power.draw [W]", "@, 100\n@, 50")))
    assert (result["total"]["energy_j"], len(result["devices"])) == (pytest.approx(1500), 2)
    evenly = write("time [s],power.draw [W]\n" + "".join(f"{t / 10},{50 + t % 2 * 50}\n" for t in range(102)))
    assert_refused(truewatt("analyze", evenly), 1, "2 GPUs", "index", "--gpu-count")
    assert result_of("analyze", evenly, "--gpu-count", "2")["total"]["energy_j"] == pytest.approx(1515, rel=0.01)


def test_a_node_is_not_added_to_its_parts():
    log = write(
        "time [s],node power [W],cpu power [W],gpu0 power [W]\n" + "".join(f"{t},900,200,500\n" for t in range(11))
    )
    assert result_of("analyze", log)["total"]["energy_j"] == pytest.approx(9000)
    assert result_of("analyze", log, "--boundary", "components")["total"]["energy_j"] == pytest.approx(7000)


def test_a_snapshot_has_power_and_no_energy():
    total = result_of("analyze", write(smi("power.draw [W]", "@, 70.5", count=1)))["total"]
    assert (total["mean_w"], total["energy_j"], total["low_j"], total["raw_j"]) == (70.5, None, None, None)


@pytest.mark.parametrize("tail", ["10.1,1", "10.1", "10.1,100.5"])
def test_a_cut_off_last_line_is_left_out_and_named(tail):
    result = result_of("analyze", write(PLAIN + tail))
    assert result["total"]["energy_j"] == pytest.approx(1005)
    assert any("log.csv, line 103" in w["message"] and "cut off" in w["message"] for w in result["warnings"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["line 1", "empty"]),
        (bytes(range(256)) * 8, ["line 1", "binary"]),
        ("time [s],gpu0 power [W]\n", ["line 1", "no row"]),
        ("time [s],temperature\n0,40\n", ["line 1", "no power or energy column"]),
        ("time [s],power\n0,40\n1,40\n", ["line 2", "no unit"]),
        ("time [s],power [W]\n0,1\n5,1\n2,1\n", ["line 4", "goes back"]),
        ("time,power [W]\n01/01/2024 10:00,1\n02/01/2024 10:00,1\n", ["line 3", "--date-order"]),
        ("time [s],power [W]\n0,0\n1,0\n2,0\n", ["always reads 0 W"]),
        (smi("power.draw [W]", "@, [Not Supported]"), ["no reading"]),
        ("time [s],power [W]\n" + "9" * 2_000_000, ["line 2", "1 MiB"]),
        (b"SQLite format 3\0" + b"\1" * 500, ["cut off or damaged"]),
    ],
    ids=range(11),
)
def test_bad_files_are_refused_by_name(content, words):
    assert_refused(truewatt("analyze", write(content)), 1, "log.csv", *words)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--column", "volts"], 1, ["log.csv, line 1", "'volts'", "'gpu0 power'"]),
        (["--sensor-model", "a1000"], 2, ["'a1000'", "h100"]),
        (["--sensor-model", "period=100"], 2, ["unit"]),
        (["--sensor-model", "window=-1s"], 2, ["window"]),
        (["--from", "11"], 1, ["outside log.csv"]),
        (["--from", "5", "--to", "4"], 2, ["no time between"]),
        (["--to", "noon"], 2, ["'noon'"]),
        (["--each", "step"], 2, ["'step'"]),
        (["--regions", "missing.csv"], 1, ["missing.csv"]),
    ],
)
def test_bad_options_are_refused(options, status, words):
    assert_refused(truewatt("analyze", write(PLAIN), *options), status, *words)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("b,9,12,", "lies outside"), ("b,3,2,", "ends before"), ("b,3", "missing"), ("b,1,2,gpu9", "no device")],
)
def test_bad_regions_are_refused_by_line(row, cause):
    regions = write(f"name,start,end,device\na,1,2,0\n{row}\n", "regions.csv")
    assert_refused(truewatt("analyze", write(PLAIN), "--regions", regions), 1, "regions.csv, line 3", cause)


def test_regions_in_another_time_zone_are_recognised():
    regions = write("name,start,end\na,2024/02/29 14:00:01,2024/02/29 14:00:02\n", "regions.csv")
    assert_refused(truewatt("analyze", write(smi("power.draw [W]", "@, 99")), "--regions", regions), 1, "-2 h")


def test_region_names_stay_text():
    name = '=1+1, "</script>"\n\x1b[31m'
    with open("regions.csv", "w", newline="") as file:
        csv.writer(file).writerows([("name", "start", "end"), (name, 1, 2)])
    assert name in by_id(result_of("analyze", write(PLAIN), "--regions", "regions.csv")["regions"])
    assert "\x1b" not in truewatt("analyze", "log.csv", "--regions", "regions.csv").stdout


def test_turbostat_with_a_negative_length_of_time_is_refused():
    Path("log.txt").write_text("-0.5 sec\nCPU\tPkg_J\tCor_J\n-\t1500.00\t900.00\n")
    assert_refused(truewatt("analyze", "log.txt"), 1, "line 1", "no length of time")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("rows", [3, 30000])
def test_units_and_names_survive_each_encoding(encoding, rows):
    log = "time [s],gpu0 power [µW]\n" + "".join(f"{t},100000000\n" for t in range(rows))
    regions = "name,start,end\n" + "first of the others,0,1\n" * rows + "décodé,1,2\n"
    result = result_of("analyze", write(log.encode(encoding)), "--regions", write(regions.encode(encoding), "r.csv"))
    assert by_id(result["regions"])["décodé"]["energy_j"] == pytest.approx(100, rel=1e-3)


def test_other_encodings_can_be_named():
    files = write(PLAIN.encode("utf-16")), "--regions", write("name,start,end\nшлюз,1,2\n".encode("cp1251"), "r.csv")
    assert result_of("analyze", *files, "--encoding", "r.csv=windows-1251")["regions"][0]["name"] == "шлюз"
    assert_refused(truewatt("analyze", *files, "--encoding", "klingon"), 2, "no encoding 'klingon'")


def test_a_rail_that_is_off_every_other_second_reads_as_zero():
    line = "RAM 2448/62840MB (lfb 13x4MB) CPU [0%@729] VDD_GPU {}mW/2000mW\n"
    log = write("".join(line.format(4000 * (second % 2 == 0)) for second in range(201)))
    assert result_of("analyze", log, "--interval", "1s")["total"]["energy_j"] == pytest.approx(400, rel=0.02)

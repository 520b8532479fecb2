"""Help, suggestions, explanations, formats by extension, and the brief summary."""

import os
import pty
import re
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

from evidence.program import PROGRAM, ROOT, result_of
from harness import assert_refused, truewatt

COMMANDS = re.findall(r"^## (.*)", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
RECORDING = ROOT / "tests/fixtures/recording-v2.twr"


def write_log():
    """Forty seconds under a limit of 280 W: 13 of waiting at 100 W, and 27 of work at 298 W."""
    header = "timestamp, name, power.draw [W], utilization.gpu [%], enforced.power.limit [W]\n"
    rows = [
        f"2026/01/05 10:00:{tenth / 10:06.3f}, NVIDIA V100, {(298 if tenth > 130 else 100) + tenth % 3 / 10} W, "
        f"{100 * (tenth > 130)} %, 280 W\n"
        for tenth in range(401)
    ]
    Path("log.csv").write_text(header + "".join(rows))
    spans = [("load", 0, 13), ("forward", 13, 20), ("backward", 20, 40)]
    at = "2026/01/05 10:00:{:02}.000".format
    Path("phases.csv").write_text("name,start,end\n" + "".join(f"{n},{at(a)},{at(b)}\n" for n, a, b in spans))


def test_the_help_names_every_command_once():
    text = truewatt("--help").stdout
    assert sorted(re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)) == sorted(COMMANDS)
    assert truewatt("help").stdout == text and truewatt("version").stdout == truewatt("--version").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_starts_with_examples_that_use_its_options(command):
    text = truewatt(command, "--help").stdout
    assert text == truewatt("help", command).stdout and max(map(len, text.splitlines())) <= 100
    examples, options = text.split("Examples:")[1].split("Usage:")
    for example in examples.strip().splitlines():
        words = shlex.split(example.split(f"truewatt {command}")[1].split(" -- ")[0].split("|")[0])
        assert all(re.search(rf"[ ,]{word}\b", options) for word in words if word.startswith("-")), example


@pytest.mark.parametrize(
    ("line", "status", "meant"),
    [
        ("analyse log.csv", 2, "analyze"),
        ("run --simulte a100 -- true", 125, "--simulate"),
        ("run --simulate a10O -- true", 125, "a100"),
        ("analyze --region phases.csv log.csv", 2, "--regions"),
        ("analyze --regoins=phases.csv", 2, "--regions"),
        ("analyze log.csv --sensor-model h10", 2, "h100"),
        ("analyze log.csv --boundary gpus", 2, "gpu"),
        ("analyze log.csv --column power.darw", 1, "power.draw"),
        ("analyze log.csv --regions phases.csv --each forwrd", 2, "forward"),
        ("explain unresloved", 2, "unresolved"),
    ],
)
def test_a_typo_gets_the_nearest_name(line, status, meant):
    write_log()
    assert_refused(truewatt(*line.split()), status, f"did you mean '{meant}'?")


def test_a_newcomers_slips_get_the_right_advice():
    write_log()
    assert_refused(truewatt("analyze", "log.csv", "phases.csv"), 1, "--regions")
    Path("train.py").touch()
    assert_refused(truewatt("run", "--simulate", "v100", "train.py"), 127, "python train.py")
    assert_refused(truewatt("analyze", "log.csv", "--from", "3"), 2, "like 3s")
    assert_refused(truewatt("analyze", "log.csv", "--json"), 2, "--json needs a value", "standard output")
    assert_refused(truewatt("analyze", "--json", "log.csv"), 2, "'log.csv' is the value of --json")
    assert_refused(truewatt("compare", "log.csv", "log.csv"), 1, "truewatt analyze log.csv --json")
    part = result_of("analyze", "log.csv", "--from", "20s", "--to", "0.5min")
    assert part["total"]["energy_j"] == pytest.approx(10 * 298, rel=0.001)


def test_regions_that_reach_past_the_total_get_no_share_of_it():
    write_log()
    whole, part = (
        truewatt("analyze", "log.csv", "--regions", "phases.csv", *cut).stdout for cut in ([], ["--from", "20s"])
    )
    assert re.search(r"forward +\d+%", whole) and "no shares" not in whole
    assert not re.search(r"forward +\d+%|' used \d+%", part) and "no shares" in part


def test_a_word_like_no_name_gets_no_guess():
    done = truewatt("xylophone")
    assert_refused(done, 2, "xylophone")
    assert "did you mean" not in done.stderr


def test_a_warning_names_the_code_that_explains_it():
    told = truewatt("run", "--simulate", "a100", "true").stderr
    hint = re.search(r"truewatt (explain .*)", told)[1].split()
    assert len(hint) > 2 and set(hint[1:]) == set(re.findall(r"\[([a-z_]+)\]", told))
    assert truewatt(*hint).stdout.count("What to do") == len(hint) - 1
    assert "What to do" in truewatt("explain", "posterior").stdout


@pytest.mark.parametrize(
    ("name", "start"), [("t.pftrace", b"\n"), ("t.CSV", b"time_s"), ("t.folded", b"("), ("t", b"time_s")]
)
def test_export_takes_its_format_from_the_extension(name, start):
    assert truewatt("export", RECORDING, "-o", name).returncode == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("line", "status", "way"),
    [
        (["export", RECORDING, "-o", "t.parquet"], 2, "write_parquet"),
        (["export", RECORDING, "-o", "t.json"], 2, "--json"),
        (["report", RECORDING, "-o", "t.pdf"], 2, "truewatt plot"),
        (["plot", RECORDING, "-o", "t.png"], 2, "convert"),
        (["run", "--simulate", "a100", "-o", "t.json", "--", "true"], 125, "--json"),
    ],
)
def test_an_extension_that_would_mislead_is_refused(line, status, way):
    assert_refused(truewatt(*line), status, way)
    assert not list(Path().glob("t.*"))


def test_the_summary_says_where_the_energy_went_and_what_would_save_most():
    write_log()
    brief, full = (truewatt("analyze", "log.csv", "--regions", "phases.csv", *v).stdout for v in ([], ["-v"]))
    joules = {"load": 13 * 100, "forward": 7 * 298, "backward": 20 * 298}
    for name, part in joules.items():
        assert f" {100 * part / sum(joules.values()):.0f}% " in re.search(rf"^  {name} .*", brief, re.MULTILINE)[0]
    told = " ".join(brief.split())
    assert "'backward' used 64% of the energy" in told and "waiting, which took 14% of the energy" in told
    assert len(brief.splitlines()) <= 24
    assert ("power limit" in told, "Sensor" in brief) == (False, False)
    assert "ran at 83% of its 280 W power limit" in " ".join(full.split()) and "Sensor" in full


def test_methods_name_what_a_paper_needs():
    write_log()
    text = " ".join(truewatt("report", "log.csv", "--methods").stdout.split())
    version = truewatt("--version").stdout.strip()
    for fact in (
        version,
        "NVIDIA V100",
        "power limit 280 W",
        "power.draw",
        "preset v100",
        "boundary: gpu",
        "95%",
        "±5%",
    ):
        assert fact in text
    assert not Path("report.html").exists()
    truewatt("run", "--simulate", "a100", "-o", "made-up.twr", "true")
    assert "simulated, not measured" in " ".join(truewatt("report", "made-up.twr", "--methods").stdout.split())


def test_long_work_shows_on_a_terminal_and_leaves_no_trace():
    screen, terminal = pty.openpty()
    write_log()
    os.mkfifo("slow.csv")
    with subprocess.Popen(
        [PROGRAM, "analyze", "slow.csv"], stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        while b"analysing slow.csv" not in shown:
            shown += os.read(screen, 4096)
        threading.Thread(target=Path("slow.csv").write_text, args=(Path("log.csv").read_text(),)).start()
        while b"Covers" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert b"analysing" not in shown.rpartition(b"\r\x1b[K")[2] and b"Energy" in shown.rpartition(b"\r\x1b[K")[2]

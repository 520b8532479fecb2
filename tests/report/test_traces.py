"""Exports, read back by the tools that they are for, and Score-P's traces."""

import csv
from itertools import pairwise
from pathlib import Path

import pytest
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from evidence.program import result_of
from harness import assert_refused, by_id, output_of, truewatt
from jobs import simulate_job
from odd_names import NAMES, write_log


def export(inputs, form, output):
    done = truewatt("export", *inputs, "--format", form, "-o", output)
    assert done.returncode == 0, done.stderr
    return Path(output)


def read_perfetto(file):
    """Each track's events, by its parent's name and its own."""
    names, tracks = {0: ""}, {}
    for packet in Trace.FromString(file.read_bytes()).packet:
        track, event = packet.track_descriptor, packet.track_event
        assert not any(len(UnknownFieldSet(part)) for part in (packet, track, track.counter, event))
        if packet.HasField("track_descriptor"):
            names[track.uuid] = f"{names[track.parent_uuid]}/{track.name}"
        else:
            tracks.setdefault(names[event.track_uuid], []).append((packet.timestamp * 1e-9, event))
    assert all(a[0] <= b[0] for events in tracks.values() for a, b in pairwise(events))
    return tracks


def joules_under(events):
    return sum(event.double_counter_value * (end - start) for (start, event), (end, _) in pairwise(events))


def test_a_perfetto_trace_fits_perfettos_schema():
    tracks = read_perfetto(export(write_log(), "perfetto", "trace"))
    slices = tracks["/log.csv/regions"]
    assert [event.name for _, event in slices if event.type == TrackEvent.TYPE_SLICE_BEGIN] == NAMES
    assert [time for time, event in slices if event.type == TrackEvent.TYPE_SLICE_END] == [3, 5, 7, 9]
    for kind in ("raw", "corrected"):
        assert joules_under(tracks[f"/log.csv/gpu0 {kind} power"]) == pytest.approx(2399, rel=0.005)


def test_regions_that_overlap_get_tracks_of_their_own():
    inputs = write_log()
    Path("regions.csv").write_text("name,start,end\na,1,4\nb,3,6\nc,4,5\n")
    tracks = read_perfetto(export(inputs, "perfetto", "trace"))
    assert [event.name for _, event in tracks["/log.csv/regions"]] == ["a", "", "c", ""]
    assert [time for time, _ in tracks["/log.csv/regions (2)"]] == [3, 6]


def test_otf2_print_accepts_the_export_and_it_reads_back():
    inputs = write_log()
    export(inputs, "otf2", "out.otf2")
    assert output_of("otf2-print", "--warnings-as-errors", "-A", "out.otf2").count("\nENTER") == 4
    regions = by_id(result_of("analyze", "out.otf2")["regions"])
    assert [regions[name]["energy_j"] for name in NAMES] == pytest.approx([2200, 300, 400, 500], rel=0.01)
    assert_refused(truewatt("export", *inputs, "--format", "otf2", "-o", "out.otf2"), 1, "already exists")
    assert truewatt("export", *inputs, "--format", "otf2", "-o", "out.otf2", "--force").returncode == 0
    Path("out/notes.txt").touch()
    assert_refused(truewatt("export", *inputs, "--format", "otf2", "-o", "out.otf2", "--force"), 1, "already exists")


def test_a_job_exports_each_node():
    total, compute, _ = simulate_job("job", 3, 5)
    tracks = read_perfetto(export(["job"], "perfetto", "trace"))
    assert sum(joules_under(v) for k, v in tracks.items() if "corrected" in k) == pytest.approx(total, rel=0.01)
    assert "/n2 (simulated)/rank 2" in tracks
    output_of("otf2-print", "--warnings-as-errors", "--silent", export(["job"], "otf2", "archive") / "traces.otf2")
    back = result_of("analyze", "archive")
    assert (back["simulated"], len(back["devices"])) == (True, 12)
    assert by_id(back["regions"])["compute"]["energy_j"] == pytest.approx(compute, rel=0.01)
    first = result_of("analyze", "job")
    assert back["regions"][1]["duration_s"] == pytest.approx(first["regions"][1]["duration_s"], rel=1e-3)
    assert back["total"]["high_j"] >= first["total"]["high_j"]
    rows = list(csv.DictReader(export(["job"], "regions-csv", "table.csv").open()))
    assert [row["node"] for row in rows if row["name"] == "compute"] == ["(all)", "n0", "n1", "n2"]


def test_folded_stacks_add_up_to_the_total():
    lines = export(write_log(), "folded", "stacks").read_text().splitlines()
    joules = {tuple(stack.split(";")): int(value) / 1e6 for stack, value in (line.rsplit(" ", 1) for line in lines)}
    assert (len(joules), max(map(len, joules))) == (5, 2)
    assert [joules[NAMES[0],], joules[NAMES[0], "=1+1"], sum(joules.values())] == pytest.approx(
        [1000, 300, 2399], rel=0.01
    )


def test_names_stay_text_in_a_spreadsheet_and_a_terminal():
    rows = list(csv.DictReader(export(write_log(), "regions-csv", "table.csv").open(newline="")))
    assert [row["name"] for row in rows[:2]] == [NAMES[0], "'=1+1"]
    assert (len(rows), float(rows[2]["energy_j"])) == (4, pytest.approx(400, rel=0.01))
    assert "\x1b" not in truewatt("analyze", *write_log()).stdout


def test_a_real_score_p_trace(real_data):
    result = result_of("analyze", real_data / "recordings/mi300a-otf2/traces.otf2")
    devices, regions = by_id(result["devices"]), by_id(result["regions"])
    assert [devices[f"gpu{n}"]["raw_j"] for n in range(4)] == pytest.approx([2237.4, 1874.2, 881.6, 904.4], abs=0.1)
    for kernel, gpu, joules in (("heavy_kernel", "gpu0", 1842.5), ("light_kernel", "gpu1", 1119.3)):
        assert ([part["device"] for part in regions[kernel]["devices"]], regions[kernel]["timing"]) == ([gpu], "device")
        assert regions[kernel]["energy_j"] == pytest.approx(joules, rel=0.01)
        assert regions[kernel]["self"]["energy_j"] == regions[kernel]["energy_j"]
    selves = sum(region["self"]["energy_j"] for region in regions.values())
    assert selves + result["outside_regions"]["energy_j"] == pytest.approx(result["total"]["energy_j"], rel=1e-3)
    assert (len(devices), len(regions["main"]["devices"])) == (4, 4)


@pytest.mark.parametrize("part", ["out.otf2", "out.def", "out/1.evt"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("junk" * 20)])
def test_a_damaged_trace_is_refused(part, damage):
    export(write_log(), "otf2", "out.otf2")
    damage(Path(part))
    assert_refused(truewatt("analyze", "out.otf2"), 1, "out.otf2")

"""Plays a recording from scripts/hardware-check back through the stand-in driver, and so through the live code."""

import json
import subprocess
import tarfile
import time
from pathlib import Path

from evidence.program import result_of
from harness import query

FAILED = -(2**63)


def numbers_in(data):
    """Zigzag varints, as docs/recordings.md has them."""
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield (value >> 1) ^ -(value & 1)
            value = shift = 0


def readings_of(recording, channel):
    """Each with the time of its measuring, in nanoseconds."""
    for (chunk,) in query(recording, f"SELECT data FROM chunks WHERE channel = {channel} ORDER BY first_ns"):
        numbers = numbers_in(subprocess.run(["zstd", "-d"], input=chunk, capture_output=True, check=True).stdout)
        read_ns = count = 0
        for _, later_ns, more, age_ns in zip(*[numbers] * 4):
            read_ns, count = read_ns + later_ns, (count + more + 2**63) % 2**64 - 2**63
            if count != FAILED:
                yield read_ns - age_ns, count


def replay(archive, name, standin):
    """The result of one of the archive's loads as it was, and as it is when its power readings are read again now.

    The counter is left out, since it was read too seldom to be played back.
    """
    with tarfile.open(archive) as files:
        for kind in ("twr", "csv", "json"):
            Path(f"kept.{kind}").write_bytes(files.extractfile(f"{name}.{kind}").read())
    kept = json.loads(Path("kept.json").read_text())
    facts = dict(query("kept.twr", "SELECT key, value FROM facts WHERE owner = 'run'"))
    gpu = next(device for device in kept["devices"] if device["in_total"])
    channels = query(
        "kept.twr", f"SELECT number, origin FROM channels WHERE device = '{gpu['id']}' AND origin LIKE 'power%'"
    )
    rows = [(origin.replace(" ", "_"), *one) for number, origin in channels for one in readings_of("kept.twr", number)]

    start, wall_start = time.clock_gettime(time.CLOCK_BOOTTIME) + 1, time.time() + 1
    lines = (f"{column} {start + (ns - int(facts['start_ns'])) * 1e-9:.6f} {count}\n" for column, ns, count in rows)
    Path("replay.txt").write_text(f"{gpu['name']}\n{gpu['facts']['driver']}\n" + "".join(lines))
    shift = wall_start - int(facts["wall_start_us"]) * 1e-6
    marks = (line.split(",") for line in Path("kept.csv").read_text().splitlines()[1:])
    moved = (f"{mark},{float(begin) + shift:.6f},{float(end) + shift:.6f}\n" for mark, begin, end in marks)
    Path("moved.csv").write_text("name,start,end\n" + "".join(moved))

    standin.set(f"counter=0,ring={int(any(row[0] == 'power_samples' for row in rows))}")
    standin.monkeypatch.setenv("STANDIN_REPLAY", str(Path("replay.txt").resolve()))
    standin.run("sleep", kept["duration_s"] + 1)
    return kept, result_of("analyze", standin.recording, "--regions", "moved.csv")

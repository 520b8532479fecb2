"""The stand-in driver's MIG layouts and lists of processes, in the files that tests/standin/mig.cpp describes."""

import os
from pathlib import Path

OFF = "0 0 256\n"
# A 3g.40gb at slice 4 with two compute instances of one slice and a gap between them, and a bare 2g.20gb at slice 2.
ODD = "1 1 256\ngi 1 9 4\ngi 5 14 2\nci 1 0 0 2 1\nci 1 1 0 0 2\n"
QUICK = ["--trials", "1", "--trial-time", "0.1s", "--iterations", "1", "--warm-up", "0", "--idle", "0"]


def beside_power(suffix):
    return Path(os.environ["STANDIN_POWER"] + suffix)


def shape(text):
    """Both modes, and each GPU instance's profile and start with those of its compute instances. No ids."""
    modes, *rows = (line.split() for line in text.splitlines())
    computes = [[int(word) for word in row[1:]] for row in rows if row[0] == "ci"]
    instances = [[int(word) for word in row[1:]] for row in rows if row[0] == "gi"]
    return (
        int(modes[0]),
        int(modes[1]),
        sorted(
            (start, profile, sorted((one[3], one[2]) for one in computes if one[0] == number))
            for number, profile, start in instances
        ),
    )


def set_layout(text, gpu=0):
    beside_power(f".mig{gpu}").write_text(text)


def layout_text(gpu=0):
    return beside_power(f".mig{gpu}").read_text()


def layout(gpu=0):
    return shape(layout_text(gpu))


def add_user(process, kind="compute", gpu=0):
    with beside_power(".users").open("a") as file:
        file.write(f"{process} {gpu} {kind}\n")


def journals():
    return list(Path("state/journal").glob("*.json"))

"""Jobs of several ranks, started by hand with a launcher's variables or simulated whole."""

import os
import sqlite3
import struct
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

from evidence.program import BUILD, PROGRAM
from harness import output_of, query


def open_mpi(rank, ranks):
    return {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": ranks, "OMPI_COMM_WORLD_LOCAL_SIZE": ranks}


def start_rank(variables, *command, options=()):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    words = [PROGRAM, "run", "-o", "job/", *options, "--", *map(str, command)]
    return subprocess.Popen(words, env=environment, stderr=subprocess.PIPE, text=True)


def finish(ranks):
    said = [rank.communicate(timeout=60)[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0] * len(ranks), said


def first_start_to_last_exit(pattern="*.twr"):
    facts = [
        dict(query(file, "SELECT key, value FROM facts WHERE owner = 'run'")) for file in Path("job").glob(pattern)
    ]
    return min(int(run["start_ns"]) for run in facts) * 1e-9, max(int(run["end_ns"]) for run in facts) * 1e-9


def change(recording, sql, *values):
    """As if truewatt had written it so."""
    with closing(sqlite3.connect(recording)) as database, database:
        database.execute(sql, values)
    pages = bytearray(Path(recording).read_bytes())
    for start in range(0, len(pages), 4096):
        struct.pack_into("<I", pages, start + 4092, zlib.crc32(pages[start : start + 4092], start // 4096 + 1))
    Path(recording).write_bytes(pages)


def simulate_job(folder, nodes, seconds, seed=1, ranks_per_node=0):
    """The true joules of the whole, of "compute" and of "exchange"; with ranks, the last is that of waiting."""
    words = output_of(BUILD / "bin/simulate-cluster", folder, nodes, seconds, seed, ranks_per_node).split()
    return [float(word) for word in words]

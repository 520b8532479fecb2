"""Processes that share the stand-in driver's first GPU."""

import os
import struct
import time
from typing import NamedTuple

IDLE_W = 72


class Job(NamedTuple):
    watts: float  # while it has the GPU
    duty: float
    start: float
    end: float

    @property
    def work_j(self):
        return (self.watts - IDLE_W) * self.duty * (self.end - self.start)


def book(jobs_by_process):
    """From now on the jobs hold the GPU and draw their power. Returns the seconds until the last has ended."""
    now, path, jobs = time.clock_gettime(time.CLOCK_BOOTTIME), os.environ["STANDIN_POWER"], dict(jobs_by_process)
    edges = sorted({edge for job in jobs.values() for edge in (job.start, job.end)})
    file = os.open(path, os.O_RDWR | os.O_CREAT)
    for number, edge in enumerate(edges):
        watts = IDLE_W + sum((job.watts - IDLE_W) * job.duty for job in jobs.values() if job.start <= edge < job.end)
        os.pwrite(file, struct.pack("ddd", now + edge, 0, watts), 8 + 24 * number)
    os.pwrite(file, struct.pack("Q", len(edges)), 0)
    os.close(file)
    with open(f"{path}.draft", "w") as draft:
        draft.writelines(f"{pid} {now + job.start} {now + job.end} {job.duty}\n" for pid, job in jobs.items())
    os.replace(f"{path}.draft", f"{path}.tenants")
    return edges[-1]

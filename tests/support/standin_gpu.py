"""Work for the stand-in driver's GPU, from within a Python program."""

import mmap
import os
import struct
import time

IDLE_W = 72


class StandinGpu:
    """Each call draws its power for its time. With `ramp_s` power takes that long to move, and with `drift` it rises
    by that share over `drift_s`."""

    def __init__(self, ramp_s=0.0, drift=0.0, drift_s=30.0):
        file = os.open(os.environ["STANDIN_POWER"], os.O_RDWR | os.O_CREAT)
        os.ftruncate(file, 8 + 24 * 100_000)
        self.steps = mmap.mmap(file, 0)
        self.ramp_s, self.drift, self.drift_s = ramp_s, drift, drift_s
        self.began = self.now()
        self.watts = self.asked_w = IDLE_W
        self.free_at = 0.0

    @staticmethod
    def now():
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def draw(self, watts):
        if watts == self.asked_w:
            return
        start, before, self.asked_w = max(self.now(), self.free_at), self.watts, watts
        self.watts = watts * (1 + self.drift * min((start - self.began) / self.drift_s, 1))
        parts = 4 if self.ramp_s else 1
        for part in range(parts):
            (count,) = struct.unpack_from("Q", self.steps)
            self.free_at = start + self.ramp_s * (part + 0.5) / parts
            level = before + (self.watts - before) * (part + 1) / parts
            struct.pack_into("ddd", self.steps, 8 + 24 * count, self.free_at, 0, level)
            struct.pack_into("Q", self.steps, 0, count + 1)

    def operator(self, watts, seconds):
        def call():
            end = self.now() + seconds
            self.draw(watts)
            while self.now() < end:
                pass

        return call

    def rest(self):
        self.draw(IDLE_W)

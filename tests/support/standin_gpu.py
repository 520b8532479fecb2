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
        self.file = mmap.mmap(file, 0)
        self.ramp_s, self.drift, self.drift_s = ramp_s, drift, drift_s
        self.began = self.now()
        self.asked_w = IDLE_W
        self.steps = []

    @staticmethod
    def now():
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def draw(self, watts):
        if watts == self.asked_w:
            return
        now, self.asked_w = self.now(), watts
        watts *= 1 + self.drift * min((now - self.began) / self.drift_s, 1)
        # A ramp that is under way turns round where it is.
        while self.steps and self.steps[-1][0] > now:
            self.steps.pop()
        kept, before = len(self.steps), self.steps[-1][1] if self.steps else IDLE_W
        struct.pack_into("Q", self.file, 0, kept)
        parts = 4 if self.ramp_s else 1
        for part in range(parts):
            at, level = now + self.ramp_s * (part + 0.5) / parts, before + (watts - before) * (part + 1) / parts
            struct.pack_into("ddd", self.file, 8 + 24 * (kept + part), at, 0, level)
            self.steps.append((at, level))
        struct.pack_into("Q", self.file, 0, len(self.steps))

    def operator(self, watts, seconds):
        def call():
            end = self.now() + seconds
            self.draw(watts)
            while self.now() < end:
                pass

        return call

    def rest(self):
        self.draw(IDLE_W)

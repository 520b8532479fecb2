"""Loads and sensors on a fine time grid. Nothing here shares code or a description of the load with the estimator."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

STEP = 1e-4
Array = NDArray[np.float64]
Random = np.random.Generator


def lagged(values: Array, seconds: float) -> Array:
    keep = np.exp(-STEP / seconds)
    result: Array = lfilter([1 - keep], [1, -keep], values - values[0]) + values[0]
    return result


def lagged_unevenly(values: Array, rise_s: float, fall_s: float) -> Array:
    """In steps of a millisecond, since no linear filter does this."""
    shown = [values[0]]
    for value in values[::10]:
        shown.append(shown[-1] + (value - shown[-1]) * 10 * STEP / (rise_s if value > shown[-1] else fall_s))
    return np.asarray(np.interp(np.arange(len(values)) / 10, np.arange(len(shown)), shown))


@dataclass
class Load:
    """True power in each step of the grid, and the marks that a program would have made."""

    watts: Array
    regions: list[tuple[str, float, float]] = field(default_factory=list)

    @classmethod
    def idle(cls, seconds: float, watts: float = 60) -> "Load":
        return cls(np.full(round(seconds / STEP), float(watts)))

    @property
    def times(self) -> Array:
        return np.arange(len(self.watts), dtype=np.float64) * STEP

    def put(self, name: str | None, start: float, seconds: float, watts: float) -> float:
        """Sets the power of a stretch, marks it if it has a name, and returns its end."""
        first, last = round(start / STEP), round((start + seconds) / STEP)
        self.watts[first:last] = watts
        if name:
            self.regions.append((name, first * STEP, last * STEP))
        return last * STEP

    def energy_until(self, times: Array) -> Array:
        total = np.concatenate([[0], np.cumsum(self.watts)]) * STEP
        return np.asarray(np.interp(times, np.arange(len(total)) * STEP, total))

    def energy(self, start: float, end: float) -> float:
        return float(np.diff(self.energy_until(np.array([start, end])))[0])

    def energy_of(self, name: str) -> float:
        ends = np.array([(start, end) for n, start, end in self.regions if n == name])
        return float(np.diff(self.energy_until(ends)).sum())

    def ramp_edges(self, seconds: float) -> None:
        """Power takes this long to move after each change."""
        steps = max(round(seconds / STEP), 1)
        self.watts = lfilter(np.ones(steps) / steps, [1], self.watts - self.watts[0]) + self.watts[0]

    def write_regions(self, path: Path, early: float = 0) -> Path:
        rows = (f"{name},{start - early:.6f},{end - early:.6f}\n" for name, start, end in self.regions)
        path.write_text("name,start,end\n" + "".join(rows))
        return path


def irregular_kernels(random: Random, seconds: float = 60, scatter: float = 0, gaps: bool = True) -> Load:
    """Three kinds of kernel of 2-20 ms in random order, with 3 s of idle on either side."""
    load = Load.idle(seconds + 6)
    kinds = (("gemm", 310), ("copy", 190), ("reduce", 130))
    time = 3.0
    while time < 3 + seconds:
        name, watts = kinds[random.integers(3)]
        time = load.put(name, time, random.uniform(0.002, 0.02), watts * (1 + scatter * random.standard_normal()))
        time += random.uniform(0, 0.01) if gaps else 0
    return load


@dataclass(frozen=True)
class Sensor:
    period: float
    window: float = 0
    lag: float = 0
    delay: float = 0
    noise_w: float = 0.3
    digits: int = 2
    counter: bool = False
    fall_lag: float = 0  # in place of `lag`, while the reading falls

    @property
    def terms(self) -> str:
        return ",".join(f"{key}={getattr(self, key) * 1e3:g}ms" for key in ("period", "window", "lag", "delay"))

    def readings(self, load: Load, ticks: Array, random: Random) -> Array:
        ends = ticks - self.delay
        if self.counter:
            joules: Array = np.round(load.energy_until(ends) + np.minimum(ends, 0) * load.watts[0] + 5000, 3)
            return joules
        seen = Load(lagged(load.watts, self.lag)) if self.lag else load
        if self.fall_lag:
            seen = Load(lagged_unevenly(load.watts, self.lag, self.fall_lag))
        if self.window:
            before_start = np.clip(self.window - ends, 0, self.window) * load.watts[0]
            watts = (seen.energy_until(ends) - seen.energy_until(ends - self.window) + before_start) / self.window
        else:
            watts = np.interp(ends, load.times + STEP, seen.watts)
        return np.asarray(np.round(watts + self.noise_w * random.standard_normal(len(ticks)), self.digits))

    def write_log(
        self, load: Load, path: Path, random: Random, poll: float = 0.005, rough: bool = False, column: str = ""
    ) -> Path:
        """Polls the sensor. Rough polls come unevenly, and now and then stall."""
        seconds = len(load.watts) * STEP
        waits = np.full(int(seconds / poll * 1.5), poll)
        if rough:
            waits = waits * random.uniform(0.5, 3, len(waits)) + (random.random(len(waits)) < 0.005) * 0.15
        polls = np.concatenate([[0], np.cumsum(waits)])
        polls = polls[polls < seconds]
        ticks = (np.arange(seconds / self.period + 2) - random.random()) * self.period
        shown = self.readings(load, np.asarray(ticks, np.float64), random)[
            np.searchsorted(ticks, polls, side="right") - 1
        ]
        header = column or ("gpu0 energy [J]" if self.counter else "gpu0 power [W]")
        path.write_text(f"time [s],{header}\n" + "".join(f"{t:.6f},{v:.3f}\n" for t, v in zip(polls, shown)))
        return path


KERNEL_SENSORS = {
    "100 ms window": Sensor(0.1, window=0.1),
    "25 ms window every 100 ms": Sensor(0.1, window=0.025),
    "1 s window": Sensor(0.1, window=1),
    "0.83 s lag": Sensor(0.1, lag=0.83),
}

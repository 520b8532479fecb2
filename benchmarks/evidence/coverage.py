"""Seeded cases of many kinds, to count how often the 95% interval holds the truth."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .program import Json, error_of, half_width, holds, result_of
from .simulation import KERNEL_SENSORS, STEP, Load, Random, Sensor, irregular_kernels, lagged

SENSORS = (*KERNEL_SENSORS.values(), Sensor(0.1012, lag=0.0126), Sensor(0.02, window=0.01), Sensor(0.0154, lag=0.053))
PRESETS = (
    ("a100", "power.draw [W]", Sensor(0.1012, lag=0.0126)),
    ("a100", "power.draw [W]", Sensor(0.101, window=0.025)),
    ("h100", "power.draw.instant [W]", Sensor(0.1, window=0.025)),
    ("h100", "power.draw [W]", Sensor(0.1, window=1)),
    ("turing", "power.draw [W]", Sensor(0.1, window=0.1)),
    ("v100", "power.draw [W]", Sensor(0.0199, window=0.01)),
    ("k20", "power.draw [W]", Sensor(0.015, lag=0.833)),
)


@dataclass
class Case:
    load: Load
    sensor: Sensor
    model: str | None = "given"  # the sensor's own terms, a preset, or None for no model
    poll: float = 0.0071
    rough: bool = False
    column: str = ""
    marks_early: float = 0


@dataclass(frozen=True)
class Outcome:
    name: str
    held: bool
    error: float
    plain_error: float
    half_width: float
    model_given: bool = False


def any_sensor(random: Random) -> Sensor:
    return replace(SENSORS[random.integers(len(SENSORS))], noise_w=random.uniform(0.1, 1.5))


def phases(random: Random, marked: bool = True) -> Load:
    """Stretches of 30 ms to 2 s of three kinds, each a little unlike the last of its kind."""
    load = Load.idle(24)
    levels = random.uniform(100, 400, 3)
    time = 2.0
    while time < 19:
        kind = int(random.integers(3))
        length = float(np.exp(random.uniform(np.log(0.03), np.log(2))))
        time = load.put(f"phase{kind}" if marked else None, time, length, levels[kind] * random.uniform(0.95, 1.05))
        time += random.exponential(0.1)
    return load


def any_load(random: Random) -> Load:
    return phases(random) if random.random() < 0.5 else irregular_kernels(random, 20, scatter=0.03)


def steady_kernels(random: Random) -> Case:
    return Case(irregular_kernels(random, 20, scatter=0.05, gaps=random.random() < 0.5), any_sensor(random))


def drifting(random: Random) -> Case:
    """Work draws more as the device warms up, and everything sways slowly."""
    load = any_load(random)
    warmth = 1 + random.uniform(0.05, 0.15) * (1 - np.exp(-load.times / random.uniform(3, 15)))
    load.watts = 60 + (load.watts - 60) * warmth + random.uniform(2, 8) * np.sin(load.times * random.uniform(0.3, 3))
    return Case(load, any_sensor(random))


def ramping_edges(random: Random) -> Case:
    load = any_load(random)
    load.ramp_edges(random.uniform(0.2e-3, 2e-3))
    return Case(load, any_sensor(random))


def ramping_within(random: Random) -> Case:
    """Power climbs or sags all through each region."""
    load = any_load(random)
    slope = random.uniform(-0.3, 0.3)
    for _, start, end in load.regions:
        part = load.watts[round(start / STEP) : round(end / STEP)]
        part *= 1 + slope * np.linspace(-1, 1, len(part))
    return Case(load, any_sensor(random))


def single_burst(random: Random) -> Case:
    """One kernel that starts at a lower clock, and leaves a tail."""
    load = Load.idle(12)
    end = load.put("burst", 3, random.uniform(0.2, 3), random.uniform(200, 400))
    load.watts[round(3 / STEP) : round(random.uniform(3.02, 3.15) / STEP)] *= 0.8
    load.put(None, end, random.uniform(0.5, 2), 80)
    return Case(load, any_sensor(random))


def rhythmic(random: Random) -> Case:
    load = Load.idle(16)
    period, duty = random.uniform(0.08, 0.13), random.uniform(0.3, 0.7)
    for start in np.arange(2, 13, period):
        load.put("kernel", float(start), period * duty, 300 * random.uniform(0.98, 1.02))
    return Case(load, any_sensor(random))


def unmarked(random: Random) -> Case:
    load = phases(random, marked=False)
    load.watts = load.watts + lagged(random.standard_normal(len(load.watts)), 0.02).clip(-0.2, 0.2) * 100
    return Case(load, any_sensor(random))


def unlike_preset(random: Random) -> Case:
    preset, column, sensor = PRESETS[random.integers(len(PRESETS))]
    wider = random.uniform(0.85, 1.15)
    sensor = Sensor(
        sensor.period * random.uniform(0.98, 1.02), sensor.window * wider, sensor.lag * wider, random.uniform(0, 0.006)
    )
    load = single_burst(random).load if random.random() < 0.4 else any_load(random)
    return Case(load, sensor, preset, column=column)


def no_model(random: Random) -> Case:
    return Case(single_burst(random).load if random.random() < 0.4 else any_load(random), any_sensor(random), None)


def rough_polls(random: Random) -> Case:
    return Case(any_load(random), any_sensor(random), poll=random.uniform(0.005, 0.03), rough=True)


def one_hertz(random: Random) -> Case:
    """Two minutes of phases in whole watts, polled once a second."""
    load = Load.idle(120)
    marked = random.random() < 0.5
    time = 5.0
    while time < 100:
        kind = int(random.integers(2))
        watts = (320, 180)[kind] * random.uniform(0.9, 1.1)
        time = load.put(f"phase{kind}" if marked else None, time, random.uniform(0.2, 8), watts) + random.exponential(1)
    sensor = replace(any_sensor(random), digits=0)
    return Case(load, sensor, "given" if random.random() < 0.5 else None, poll=1.003)


def counters(random: Random) -> Case:
    return Case(any_load(random), Sensor(float(random.choice([0.001, 0.02, 0.1])), counter=True))


KINDS: dict[str, Callable[[Random], Case]] = {
    "short kernels": steady_kernels,
    "drifting load": drifting,
    "edges that ramp for up to 2 ms": ramping_edges,
    "power that ramps within regions": ramping_within,
    "one burst with a tail": single_burst,
    "rhythm near the period": rhythmic,
    "no regions": unmarked,
    "sensor unlike its preset": unlike_preset,
    "no model": no_model,
    "rough polling": rough_polls,
    "1 Hz log": one_hertz,
    "counter": counters,
}


def write_case(case: Case, random: Random, folder: Path) -> list[str | Path]:
    """Writes its files, and returns the arguments that analyse them."""
    log = case.sensor.write_log(case.load, folder / "log.csv", random, case.poll, case.rough, case.column)
    arguments: list[str | Path] = [log]
    if case.load.regions:
        arguments += ["--regions", case.load.write_regions(folder / "regions.csv", case.marks_early)]
    if case.model:
        arguments += ["--sensor-model", case.sensor.terms if case.model == "given" else case.model]
    return arguments


def analyze_case(case: Case, random: Random, *more: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        return result_of("analyze", *write_case(case, random, Path(folder)), *more)


def judge(name: str, figure: Json, truth: float) -> Outcome:
    plain = error_of(figure, truth, "raw_j")
    return Outcome(name, holds(figure, truth), error_of(figure, truth), plain, half_width(figure, truth))


def run_case(kind: str, seed: int, kinds: dict[str, Callable[[Random], Case]] = KINDS) -> list[Outcome]:
    """Asks for the total, for one window of random place and length, and for each outer region."""
    random = np.random.default_rng([seed, list(kinds).index(kind)])
    case = kinds[kind](random)
    seconds = len(case.load.watts) * STEP
    start = round(random.uniform(0.1, 0.5) * seconds, 4)
    end = round(start + float(np.exp(random.uniform(np.log(0.01), np.log(0.4)))) * seconds, 4)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [*write_case(case, random, Path(folder)), "--gpu-count", "1"]
        whole, part = (
            result_of("analyze", *arguments, *more) for more in ([], ["--from", str(start), "--to", str(end)])
        )
    outcomes = [
        judge("total", whole["total"], case.load.energy(0, whole["duration_s"])),
        judge("window", part["total"], case.load.energy(start, end)),
        *(judge("region", r, case.load.energy_of(r["name"])) for r in whole["regions"] if "." not in r["name"]),
    ]
    return [replace(outcome, model_given=case.model == "given") for outcome in outcomes]


def run_kernel_case(sensor: str, seed: int) -> list[Outcome]:
    """A minute of 2-20 ms kernels, polled every 5 ms."""
    random = np.random.default_rng(seed)
    case = Case(irregular_kernels(random, scatter=0.02, gaps=seed % 2 == 0), KERNEL_SENSORS[sensor], poll=0.005)
    return [judge(r["name"], r, case.load.energy_of(r["name"])) for r in analyze_case(case, random)["regions"]]


def characterize_simulated(sensor: Sensor, random: Random) -> Json:
    """The model fitted to 40 s of uneven bursts, polled every 5 ms."""
    load = Load.idle(44)
    time = 2.0
    while time < 40:
        busy, rest = np.exp(random.uniform(np.log(0.02), np.log(0.8), 2))
        time = load.put("burst", time, busy, 280 * random.uniform(0.99, 1.01)) + rest
    with tempfile.TemporaryDirectory() as name:
        log = sensor.write_log(load, Path(name) / "log.csv", random)
        profile = result_of("characterize", log, "--regions", load.write_regions(Path(name) / "regions.csv"))
    model: Json = profile["channels"][0]["sensor_model"]
    return model

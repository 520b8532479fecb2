"""Recorded power, played through modelled sensors and analysed with no model given, as most people run it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from .coverage import PRESETS, Case
from .real import RECORDINGS
from .simulation import STEP, Array, Load, Random, Sensor

IDLE_W = 60


def seconds_of(stamp: str) -> float:
    hours, minutes, seconds = stamp.split()[-1].split(":")
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds)


@cache
def metered(run: str) -> Load:
    """An external meter's trace, with the kernels that ran."""
    rows, marks = (
        [line.split(",") for line in (RECORDINGS / run / name).read_text().splitlines()[1:]]
        for name in ("meter.csv", "regions.csv")
    )
    times = np.array([seconds_of(row[0]) for row in rows])
    watts = np.interp(np.arange(times[0], times[-1], STEP), times, [float(row[1]) for row in rows])
    return Load(watts, [(name, seconds_of(start) - times[0], seconds_of(end) - times[0]) for name, start, end in marks])


@cache
def hpl_mxp() -> Array:
    times, joules = np.loadtxt(RECORDINGS / "workloads" / "mi250x-hpl-mxp.csv", delimiter=",", skiprows=1).T
    return np.asarray(np.diff(np.interp(np.arange(times[0], times[-1], STEP), times, joules)) / STEP)


def at_another_pace(load: Load, pace: float) -> Load:
    watts = np.interp(np.arange(0, len(load.watts) - 1, 1 / pace), np.arange(len(load.watts)), load.watts)
    return Load(watts, [(name, start * pace, end * pace) for name, start, end in load.regions])


def recorded_rhythm(random: Random) -> Load:
    """About 80 kernels, with a cycle of 70 to 150 ms."""
    return at_another_pace(metered(str(random.choice(["a100-square", "rtx3090-square"]))), random.uniform(0.7, 1.45))


def recorded_bursts(random: Random, seconds: float = 30, longest: float = 3) -> Load:
    """The rise and the tail of one real kernel around bursts of random length, on a card that warms up."""
    step = metered(str(random.choice(["a100-step", "rtx3090-step", "k40m-step"])))
    first, last = (round(time / STEP) for time in step.regions[0][1:])
    parts, regions, length = [step.watts[: first - 100]] * 2, [], 2 * (first - 100)
    while length < seconds / STEP:
        busy, rest = np.exp(random.uniform(np.log(longest / 30), np.log(longest), 2)) * (1, 2) / STEP
        parts += [step.watts[first : first + round(busy)], step.watts[last : last + round(rest)]]
        regions.append(("kernel", length * STEP, (length + len(parts[-2])) * STEP))
        length += len(parts[-2]) + len(parts[-1])
    watts = np.concatenate([*parts, step.watts[last + 10000 : last + 40000]])
    return Load(watts * np.linspace(1, random.uniform(1, 1.05), len(watts)), regions)


def marked_work(random: Random) -> Load:
    return recorded_rhythm(random) if random.random() < 0.4 else recorded_bursts(random)


def unmarked_work(random: Random) -> Load:
    if random.random() < 0.4:
        return at_another_pace(Load(hpl_mxp()), random.uniform(0.8, 2))
    return Load(marked_work(random).watts)


def on_a_named_card(load: Load, random: Random) -> Case:
    preset, column, sensor = PRESETS[random.integers(len(PRESETS))]
    sensor = replace(sensor, delay=random.uniform(0, 0.004), noise_w=0.05 if sensor.window + sensor.lag > 0.5 else 0.4)
    return Case(load, sensor, preset, poll=float(random.choice([0.0071, 0.0203])), column=column)


def named(random: Random) -> Case:
    return on_a_named_card(marked_work(random), random)


def named_without_marks(random: Random) -> Case:
    return on_a_named_card(unmarked_work(random), random)


def model_given(random: Random) -> Case:
    return replace(named(random), model="given")


def model_given_without_marks(random: Random) -> Case:
    return replace(named_without_marks(random), model="given")


def unnamed(random: Random) -> Case:
    return replace(named(random), model=None)


def unnamed_without_marks(random: Random) -> Case:
    return replace(named_without_marks(random), model=None)


def wrong_preset(random: Random) -> Case:
    case = on_a_named_card(marked_work(random) if random.random() < 0.5 else unmarked_work(random), random)
    others = [(name, column) for name, column, sensor in PRESETS if abs(sensor.period / case.sensor.period - 1) < 0.1]
    others = [other for other in others if other != (case.model, case.column)] or [("h100", "power.draw [W]")]
    case.model, case.column = others[random.integers(len(others))]
    return case


def slow_polls(random: Random) -> Case:
    poll = float(random.choice([0.203, 0.507, 1.003]))
    load = recorded_rhythm(random) if random.random() < 0.25 else recorded_bursts(random, 90, 5)
    case = on_a_named_card(load if random.random() < 0.6 else Load(load.watts), random)
    return replace(case, poll=poll, rough=random.random() < 0.3)


def missing_marks(random: Random) -> Case:
    """The warm-up, the last call or a few calls in between have no mark."""
    load = marked_work(random)
    all_marks = load.regions
    some = [mark for i, mark in enumerate(all_marks) if i == 0 or random.random() < 0.9]
    load = Load(load.watts, [all_marks[len(all_marks) // 8 + 1 :], all_marks[:-1], some][random.integers(3)])
    return on_a_named_card(load, random)


def early_marks(random: Random) -> Case:
    return replace(named(random), marks_early=random.uniform(0.005, 0.15))


def operators(random: Random) -> Case:
    """The phases of a training step, each with 5 to 40 named operators in it."""
    load, count = Load.idle(24, IDLE_W), int(random.integers(5, 41))
    phases = {
        name: [(watts * random.uniform(0.8, 1.2), seconds / count * random.uniform(0.3, 1.7)) for _ in range(count)]
        for name, watts, seconds in (("forward", 300, 0.07), ("backward", 400, 0.13), ("optimizer", 180, 0.03))
    }
    time = 2.0
    while time < 21:
        time += random.uniform(0.02, 0.08)
        for name, its_operators in phases.items():
            start, pace = round(time / STEP) * STEP, random.uniform(0.9, 1.1)
            for index, (watts, seconds) in enumerate(its_operators):
                time = load.put(f"{name}.{index}", time, pace * seconds, watts)
            load.regions.append((name, start, time))
    return on_a_named_card(load, random)


def uneven_sensor(random: Random) -> Case:
    """The sensor falls more slowly than it rises, or more quickly."""
    case = on_a_named_card(recorded_bursts(random), random)
    lag = random.uniform(0.03, 0.1)
    return replace(case, sensor=Sensor(0.02, lag=lag, fall_lag=lag * random.uniform(0.6, 1.6)), model=None)


PLAYED: dict[str, Callable[[Random], Case]] = {
    "recorded work, named card": named,
    "recorded work, named card, no marks": named_without_marks,
    "recorded work, no name": unnamed,
    "recorded work, no name, no marks": unnamed_without_marks,
    "recorded work, wrong preset": wrong_preset,
    "recorded work, polled at 1-5 Hz": slow_polls,
    "recorded work, marks missing": missing_marks,
    "recorded work, marks early": early_marks,
    "recorded work, rise and fall unlike": uneven_sensor,
    "phases with operators": operators,
    "recorded work, model given": model_given,
    "recorded work, model given, no marks": model_given_without_marks,
}

"""Logs of random machines, in the layouts that people write, with the energy that each machine really used."""

import json
import random
from dataclasses import dataclass

import numpy as np

SECONDS = np.arange(0, 120.01, 0.5)
POWER_UNITS = {"W": 1, "mW": 1e3, "kW": 1e-3, "watts": 1}
ENERGY_UNITS = {"J": 1, "mJ": 1e3, "uJ": 1e6, "Wh": 1 / 3600}


@dataclass
class Reading:
    words: list
    watts: np.ndarray
    is_counter: bool = False


def joules_so_far(watts):
    return np.concatenate([[0], np.cumsum((watts[1:] + watts[:-1]) / 2 * np.diff(SECONDS))])


class Machine:
    """Its devices all follow one job, each with phases of its own as well."""

    def __init__(self, choose):
        self.choose = choose
        self.noise = np.random.default_rng(choose.randrange(2**32))
        self.job = self.phases()
        self.readings = []
        parts = self.add_cpus() + self.add_gpus(at_least=0 if self.readings else 1) + self.add_others()
        self.watts = sum(parts)
        if len(parts) > 1 and self.happens(0.3):
            self.add([choose.choice(["total", "sum", "combined"])], self.watts)
        if self.happens(0.3):
            self.watts = self.watts * choose.uniform(1.1, 1.3) + choose.uniform(30, 120)
            self.add([choose.choice(["node", "system", "wall", "server", "ipmi", "platform"])], self.watts)
        self.add_second_view()
        if self.happens(0.5):
            choose.shuffle(self.readings)

    def happens(self, chance):
        return self.choose.random() < chance

    def phases(self):
        knots = np.sort(self.noise.uniform(0, SECONDS[-1], 14))
        return np.interp(SECONDS, knots, self.noise.uniform(0, 1, 14))

    def load(self, idle_w, busy_w):
        share = self.choose.uniform(0.3, 0.95)
        level = share * self.job + (1 - share) * self.phases()
        return (idle_w + (busy_w - idle_w) * level) * self.noise.normal(1, 0.01, len(SECONDS))

    def add(self, words, watts, is_counter=False):
        self.readings.append(Reading(words, watts, is_counter))
        return watts

    def add_cpus(self):
        count = self.choose.choice([0, 1, 1, 2, 2])
        noun = self.choose.choice(["cpu", "package", "pkg", "socket"])
        inner = self.choose.choice([None, "core", "cores", "pp0"])
        has_dram, counts = self.happens(0.5), self.happens(0.4)
        is_numbered = count > 1 or self.happens(0.5)
        parts = []
        for i in range(count):
            number = [i] if is_numbered else []
            parts.append(package := self.add([noun, *number], self.load(25, self.choose.uniform(90, 240)), counts))
            if inner:
                self.add([inner, *number], package * self.choose.uniform(0.5, 0.85) - 5, counts)
            if has_dram:
                parts.append(self.add(["dram", *number], self.load(4, 20), counts))
        return parts

    def add_gpus(self, at_least):
        count = self.choose.choice([at_least, 1, 2, 4])
        has_memory, counts = self.happens(0.25), self.happens(0.2)
        is_numbered = count > 1 or self.happens(0.5)
        parts = []
        for i in range(count):
            name = ["gpu", i] if is_numbered else ["gpu"]
            parts.append(card := self.add(name, self.load(50, self.choose.uniform(250, 400)), counts))
            if has_memory:
                self.add([*name, self.choose.choice(["memory", "hbm"]) if count == 1 else "memory"], card * 0.2, counts)
        return parts

    def add_others(self):
        """A word that truewatt knows, or one that it cannot know."""
        name = self.choose.choice([None] * 12 + ["fans", "disk", "nic", "widget"])
        return [self.add([name], self.load(8, 30))] if name else []

    def add_second_view(self):
        first = self.choose.choice(self.readings)
        if self.happens(0.25):
            self.add(first.words, first.watts, not first.is_counter)
        elif self.happens(0.2) and not first.is_counter:
            padded = np.concatenate([np.full(3, first.watts[0]), first.watts])
            word = self.choose.choice(["smoothed", "filtered", "rolling"])
            self.add([*first.words, word], np.convolve(padded, np.ones(4) / 4, "valid"))


class Spelling:
    """How one person writes names and units."""

    def __init__(self, choose):
        self.between = choose.choice([" ", "_", "_", "."])
        self.before_number = choose.choice(["", "", self.between])
        self.case = choose.choice([str.lower, str.lower, str.upper, str.title])
        self.unit_form = choose.choice([" [{}]", " ({})", "_{}"])
        self.says_what = choose.random() < 0.7
        self.units = {False: choose.choice(list(POWER_UNITS)), True: choose.choice(list(ENERGY_UNITS))}
        self.starts = choose.choice([0, 1e5])

    def name(self, words):
        spelled = "".join(f"{self.before_number}{w}" if isinstance(w, int) else self.between + w for w in words)
        return self.case(spelled[1:])

    def header(self, words, is_counter):
        what = ["energy" if is_counter else "power"] if self.says_what or not words else []
        return self.name([*words, *what]) + self.unit_form.format(self.units[is_counter])

    def values(self, reading):
        unit = self.units[reading.is_counter]
        if reading.is_counter:
            return (joules_so_far(reading.watts) + self.starts * reading.watts[0]) * ENERGY_UNITS[unit]
        return reading.watts * POWER_UNITS[unit]


def records_of(machines, spelling, choose):
    """As a column per reading, a row per device, or a row per metric."""
    layout = choose.choice(["columns", "columns", "devices", "metrics"])
    if layout == "devices" and len({r.is_counter for m in machines for r in m.readings}) > 1:
        layout = "metrics"
    key = choose.choice(["device", "sensor", "domain", "component", "what"])
    host = choose.choice(["host", "hostname", "node_name"])
    values = [[np.round(spelling.values(r), 6) for r in machine.readings] for machine in machines]
    for step, second in enumerate(SECONDS):
        for number, machine in enumerate(machines):
            lead = {"timestamp": 1767268800 + second} | ({host: f"n{number}"} if len(machines) > 1 else {})
            cells = [(r, float(column[step])) for r, column in zip(machine.readings, values[number])]
            if layout == "columns":
                yield lead | {"step": step} | {spelling.header(r.words, r.is_counter): value for r, value in cells}
            for r, value in cells:
                if layout == "devices":
                    yield lead | {key: spelling.name(r.words), spelling.header([], r.is_counter): value}
                elif layout == "metrics":
                    name = spelling.name([*r.words, "energy" if r.is_counter else "power"])
                    yield lead | {"metric": name, "value": value, "unit": spelling.units[r.is_counter]}


def random_log(seed):
    """Its text, and the joules that it should total."""
    choose = random.Random(seed)
    shape = choose.randrange(2**32)
    machines = [Machine(random.Random(shape)) for _ in range(choose.choice([1, 1, 1, 2]))]
    for reading in machines[-1].readings if len(machines) > 1 else []:
        reading.watts = reading.watts[::-1] * 0.8
    joules = joules_so_far(machines[0].watts)[-1] * (1.8 if len(machines) > 1 else 1)
    records = list(records_of(machines, Spelling(choose), choose))
    separator = choose.choice([",", ",", ";", "\t", None])
    if separator is None:
        return "".join(json.dumps(record) + "\n" for record in records), joules

    def spell(value):
        text = f"{value:.6f}".rstrip("0").removesuffix(".") if isinstance(value, float) else str(value)
        return text.replace(".", ",") if separator == ";" and isinstance(value, float) else text

    lines = [list(records[0]), *(map(spell, record.values()) for record in records)]
    return "".join(separator.join(line) + "\n" for line in lines), joules

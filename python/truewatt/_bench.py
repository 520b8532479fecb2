"""Energy per call of short functions, from an experiment that is planned around the sensor."""

from __future__ import annotations

import math
import random
import re
import time
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, TypeVar, overload

from truewatt import _native
from truewatt._errors import UsageError
from truewatt._measure import Measurement, settings_of
from truewatt._sync import wait_for_gpus
from truewatt.results import Result

_Key = TypeVar("_Key")
_Work = Callable[[], object]

MOST_AT_ONCE = 240  # a fit has 256 levels
SHORTEST_STRETCH_S = 0.08  # so that power's ramps of a millisecond or two hardly count
WARM_UP_S = 0.3
BATCHES = 6  # to a stretch


class Benchmark(SimpleNamespace):
    """One call's figures."""

    energy_j: float
    low_j: float
    high_j: float
    duration_s: float
    mean_w: float
    calls: int
    resolved: bool
    drift: float
    tolerance: float
    boundary: str
    devices: list[str]
    simulated: bool

    def __repr__(self) -> str:
        notes = ("" if self.resolved else ", unresolved") + (" [SIMULATED]" if self.simulated else "")
        interval = f"{self.low_j:.4g} to {self.high_j:.4g}"
        return f"{self.energy_j:.4g} J ({interval}) and {1e3 * self.duration_s:.4g} ms per call{notes}"


def amount_of(value: float | str, units: Mapping[str, float], what: str) -> float:
    spelled = re.fullmatch(r"\s*([0-9.]+)\s*(\S*)\s*", value) if isinstance(value, str) else None
    try:
        amount = float(spelled[1]) * units[spelled[2]] if spelled else float(value)
    except (KeyError, ValueError):
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise UsageError(f"{what} cannot be {value!r}", f"give a number, or one with a unit: {', '.join(units)}")
    return amount


def _now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class _Arm:
    """A function, with the stretches in which it has run."""

    def __init__(self, work: _Work, name: str, call_s: float = 0) -> None:
        self.work = work
        self.name = name
        self.call_s = self.warm_call_s = call_s
        self.stretches: list[tuple[int, int]] = []
        self.batches: list[tuple[float, int]] = []  # seconds, calls

    @property
    def calls(self) -> int:
        return sum(calls for _, calls in self.batches)

    def middle_ns(self) -> float:
        return sum(start + end for start, end in self.stretches) / (2 * len(self.stretches))

    def time_spread(self) -> float:
        """The 95% interval of its mean time per call, as a share of that."""
        batches = self.batches if len(self.batches) > 2 else [*self.batches, (self.warm_call_s, 1)]
        count, seconds = len(batches), sum(length for length, _ in batches)
        mean_s = seconds / sum(calls for _, calls in batches)
        squares = sum((length - calls * mean_s) ** 2 for length, calls in batches)
        student_t = 1.96 + 2.4 / (count - 1) + 4.6 / (count - 1) ** 2
        return student_t * math.sqrt(squares * count / (count - 1)) / seconds


class _Experiment:
    def __init__(self, works: dict[str, _Work], sync: _Work, deadline: float, options: dict[str, Any]) -> None:
        self.arms = [_Arm(work, name) for name, work in works.items()]
        self.sync = sync
        self.deadline = deadline
        self.random = random.Random()
        self.anchors: list[_Arm] = []
        self.warm_up()
        # Only from here on, as unmarked work would pass for noise.
        self.window = _native.Window(settings_of({**options, "output": None}), False)
        self.response_s, self.tail_s = self.window.sensor_times_s()

    def run_stretch(self, arm: _Arm, seconds: float) -> None:
        """In batches, which show how steady its time is. A GPU's queue would hide that, and when to stop."""
        self.sync()
        start = now = _now_ns()
        while (left_s := seconds - (now - start) * 1e-9) > max(arm.call_s / 2, 0.02 * seconds) or now == start:
            calls = max(round(min(left_s, seconds / BATCHES) / arm.call_s), 1)
            for _ in range(calls):
                arm.work()
            self.sync()
            before, now = now, _now_ns()
            arm.batches.append(((now - before) * 1e-9, calls))
            arm.call_s = (now - before) * 1e-9 / calls
        arm.stretches.append((start, now))
        _native.region_at(arm.name, start, now)

    def run_anchor(self, arm: _Arm, seconds: float) -> None:
        """The same work early and late shows how the card has warmed. Slow work has no time for that."""
        if arm.call_s < seconds:
            self.anchors.append(_Arm(arm.work, f"do_bench anchor {len(self.anchors)}", arm.call_s))
            self.run_stretch(self.anchors[-1], seconds)

    def warm_up(self) -> None:
        """A first call may compile or allocate."""
        for arm in self.arms:
            for _ in range(2):
                start = time.monotonic()
                arm.work()
                self.sync()
                arm.call_s = arm.warm_call_s = max(time.monotonic() - start, 1e-7)

    def run(self, precision: float) -> list[Benchmark] | None:
        """None if the time is up, so that the figures are yet to be read."""
        count = len(self.arms)
        anchor = min(self.arms, key=lambda arm: abs(math.log(arm.call_s / 2e-3)))
        anchor_s = max(2.5 * self.response_s, WARM_UP_S)
        self.run_anchor(anchor, WARM_UP_S)  # while the clocks come up
        self.run_anchor(anchor, anchor_s)
        wanted_s = max(2 * self.response_s, SHORTEST_STRETCH_S)
        round_s = sum(max(wanted_s, arm.call_s) for arm in self.arms)
        ending_s = anchor_s + self.tail_s + 0.4 + 0.005 * count  # the fit takes time too
        rounds, next_check = 0, max(4, math.ceil(1 / round_s))
        while True:
            left_s = self.deadline - time.monotonic() - ending_s
            is_last = left_s < 2 * round_s
            self.run_round(max(left_s / count, SHORTEST_STRETCH_S / 2) if is_last else wanted_s)
            rounds += 1
            if is_last:
                self.run_anchor(anchor, anchor_s)
                return None
            if rounds >= next_check and left_s > 3 * round_s + ending_s:
                self.run_anchor(anchor, anchor_s)
                found, widest = self.figures(Result(*self.window.interim_result()))
                if widest <= precision:
                    return found
                next_check *= 2

    def run_round(self, mean_s: float) -> None:
        """Unequal lengths keep the stretches out of step with the sensor. Each should still span one response."""
        period_s = self.window.rhythm()[1]
        if period_s <= self.response_s <= 2.1 * period_s and period_s <= mean_s < 2 * period_s:
            return self.run_round_in_step(mean_s / period_s)
        spread = min(max(1 - self.response_s / max(mean_s, 1e-3), 0.05), 0.4)
        for arm in self.random.sample(self.arms, len(self.arms)):
            self.run_stretch(arm, mean_s * self.random.uniform(1 - spread, 1 + spread))

    def run_round_in_step(self, mean_updates: float) -> None:
        """With time for only one or two readings each, none may be lost to an edge: a stretch ends just after one.

        The stretches with two show how steady power is.
        """
        order = self.random.sample(self.arms, len(self.arms))
        longer = set(self.random.sample(order, int(len(order) * (mean_updates - 1))))
        for arm in order:
            changed_at, period_s = self.window.rhythm()
            since_s = _now_ns() * 1e-9 - changed_at
            updates = round(since_s / period_s) + (2 if arm in longer else 1)
            self.run_stretch(arm, updates * period_s - since_s + 0.04 * period_s + arm.call_s / 2)

    def drift_in(self, regions: Mapping[str, Any]) -> tuple[float, float]:
        """By how much the anchor's energy per call has changed, and how much of that stands out from its noise."""
        if len(self.anchors) < 3:
            return 0, 0
        early, late = (regions[arm.name] for arm in (self.anchors[1], self.anchors[-1]))
        if not (early.energy_j and late.energy_j):
            return 0, 0
        drift = late.mean_w / early.mean_w - 1
        noises = [
            term.above_j / one.energy_j for one in (early, late) for term in one.budget if term.source == "posterior"
        ]
        return drift, drift if abs(drift) > math.hypot(*noises) else 0

    def figures(self, result: Result) -> tuple[list[Benchmark], float]:
        """With the widest interval that more time would narrow, as a share of its figure."""
        regions = {region.name: region for region in result.regions}
        drift, sure_drift = self.drift_in(regions)
        first_ns, last_ns = (self.anchors[1].middle_ns(), self.anchors[-1].middle_ns()) if sure_drift else (0, 1)
        setting = {"drift": drift, "boundary": result.boundary, "simulated": result.simulated}
        setting |= {
            "tolerance": result.total.tolerance,
            "devices": [d.name or d.id for d in result.devices if d.in_total],
        }
        found, widest = [], 0.0
        for arm in self.arms:
            region = regions[arm.name]
            energy_j, low_j, high_j = (getattr(region, key) / arm.calls for key in ("energy_j", "low_j", "high_j"))
            below_j, above_j = (
                math.hypot(reach, arm.time_spread() * energy_j) for reach in (energy_j - low_j, high_j - energy_j)
            )
            widest = max(widest, max(below_j, above_j) / energy_j if energy_j else math.inf)
            # The figure is that of the experiment's middle, and its interval reaches to those of its two ends.
            place = (arm.middle_ns() - first_ns) / (last_ns - first_ns)
            energy_j *= (1 + sure_drift / 2) / (1 + sure_drift * place)
            warming_j = abs(sure_drift) / 2 * energy_j
            duration_s = region.duration_s / arm.calls
            found.append(
                Benchmark(
                    energy_j=energy_j,
                    low_j=max(energy_j - below_j - warming_j, 0),
                    high_j=energy_j + above_j + warming_j,
                    duration_s=duration_s,
                    mean_w=energy_j / duration_s,
                    calls=arm.calls,
                    resolved=max(below_j, above_j) + warming_j <= 0.2 * energy_j,
                    **setting,
                )
            )
        return found, widest


@overload
def do_bench(work: _Work, **options: Any) -> Benchmark: ...
@overload
def do_bench(work: Mapping[_Key, _Work], **options: Any) -> dict[_Key, Benchmark]: ...


def do_bench(
    work: Any,
    *,
    precision: float | str = "2%",
    max_time: float | str | None = None,
    sync: _Work | None = None,
    **options: Any,
) -> Any:
    """Energy and time per call of a function, or of each in a dict.

    They run in shuffled stretches until each is known to `precision`, or `max_time` is up. `sync` waits for the
    device, if that is not one of torch, JAX or CuPy. `options` are those of `truewatt run`.
    """
    works = list(work.values()) if isinstance(work, Mapping) else [work]
    if not all(map(callable, works)) or not works:
        raise UsageError("do_bench takes a function, or a dict of them", "wrap the work, as in lambda: a @ b")
    share = amount_of(precision, {"%": 0.01}, "precision")
    default_s = max(10, 0.3 * len(works))
    seconds = (
        default_s if max_time is None else amount_of(max_time, {"ms": 1e-3, "s": 1, "m": 60, "min": 60}, "max_time")
    )
    end = time.monotonic() + seconds
    keys = list(work) if isinstance(work, Mapping) else [None]
    names = [f"do_bench {i} {key!a:.80}" if isinstance(key, str) else f"do_bench {i}" for i, key in enumerate(keys)]
    wait = sync if callable(sync) else lambda: wait_for_gpus(False)
    found: list[Benchmark] = []
    groups = math.ceil(len(works) / MOST_AT_ONCE)
    with Measurement(options, sync=False, at_rest=True) as whole:
        for group in range(groups):
            own = dict(list(zip(names, works))[len(found) : len(works) * (group + 1) // groups])
            experiment = _Experiment(own, wait, time.monotonic() + (end - time.monotonic()) / (groups - group), options)
            try:
                figures = experiment.run(share)
            finally:
                experiment.window.close()
            if group + 1 == groups:
                whole.stop()  # so that the sensors are waited for just once
            found += figures or experiment.figures(Result(*experiment.window.result()))[0]
    return dict(zip(keys, found)) if isinstance(work, Mapping) else found[0]

"""Energy by phase, module and operator of a PyTorch program."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from truewatt import _native, _sync
from truewatt._bench import Benchmark, do_bench
from truewatt._errors import UsageError
from truewatt._operators import Operator, capture
from truewatt._phases import Phases


class _ForwardHook:
    def __init__(self, phases: Phases) -> None:
        self.phases = phases

    def __call__(self, module: Any, arguments: Any) -> None:
        if not torch.compiler.is_compiling():
            self.phases.begin_forward()

    def __reduce__(self) -> tuple[Any, ...]:
        """A saved or copied model gets a hook that hands its arguments back, and that loads without truewatt."""
        return getattr, ({}, "get")


class Watch:
    """Marks phases until its `remove()`, or the end of a 'with' block."""

    def __init__(self, model: Any) -> None:
        self._phases: Phases | None = Phases.join(_native.region_at)
        takes_hooks = model is not None and not isinstance(model, torch.jit.ScriptModule)
        self._hook = model.register_forward_pre_hook(_ForwardHook(self._phases)) if takes_hooks else None
        _sync.late_markers.add(self._phases.flush)

    def remove(self) -> None:
        if self._hook is not None:
            self._hook.remove()
        if self._phases is not None:
            self._phases.leave()
        self._phases = None

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def watch(model: Any = None, optimizer: Any = None) -> Watch:
    """Marks the regions data, forward, backward, optimizer and step. The steps of all optimizers count."""
    if not isinstance(model, torch.nn.Module | None):
        raise UsageError("watch takes a torch.nn.Module", "give the model first, or nothing")
    return Watch(model)


class Share(SimpleNamespace):
    """What some of a step's operators use together, per step."""

    name: str
    calls: int
    duration_s: float
    energy_j: float
    low_j: float
    high_j: float


def _shares(parts: list[tuple[str, int, Benchmark]]) -> list[Share]:
    """Intervals are added in full, as the errors of one sensor may all lean one way."""
    sums: dict[str, Share] = {}
    for name, calls, call in parts:
        share = sums.setdefault(name, Share(name=name, calls=0, duration_s=0, energy_j=0, low_j=0, high_j=0))
        share.calls += calls
        for key in ("duration_s", "energy_j", "low_j", "high_j"):
            setattr(share, key, getattr(share, key) + calls * getattr(call, key))
    return sorted(sums.values(), key=lambda share: -share.energy_j)


class Profile:
    """Lists of shares, the costliest first, beside the real `step`. It prints as tables."""

    def __init__(self, step: Benchmark, calls: dict[Operator, Benchmark], failures: list[str]) -> None:
        uses = [(one, *place, count, call) for one, call in calls.items() for place, count in one.calls.items()]
        self.step = step
        self.not_replayed = failures
        self.modules = _shares([(module, count, call) for _, module, _, count, call in uses])
        self.phases = _shares([(phase, count, call) for _, _, phase, count, call in uses])
        self.operators = _shares([(one.name, count, call) for one, _, _, count, call in uses])
        self.shapes = _shares([(f"{one.name} {one.shapes}", count, call) for one, _, _, count, call in uses])
        self.unexplained = 1 - sum(share.energy_j for share in self.operators) / step.energy_j

    def _table(self, heading: str, shares: list[Share], most: int = 12) -> str:
        width = min(max(len(name) for name in (heading, *(share.name for share in shares[:most]))), 64)
        rows = [f"  {heading:<{width}}  calls    time, ms   energy, J  95% interval          of step"]
        for share in shares[:most]:
            name = share.name if len(share.name) <= width else "..." + share.name[3 - width :]
            interval = f"{share.low_j:.3g} to {share.high_j:.3g}"
            figures = f"{share.calls:5}  {1e3 * share.duration_s:10.3f}  {share.energy_j:10.3g}  {interval:<20}"
            rows.append(f"  {name:<{width}}  {figures}  {share.energy_j / self.step.energy_j:7.1%}")
        return "\n".join(rows + ([f"  and {len(shares) - most} smaller ones"] if len(shares) > most else []))

    def __repr__(self) -> str:
        tables = {"phase": self.phases, "module": self.modules, "operator": self.operators}
        if self.unexplained >= 0:
            rest = f"{self.unexplained:.0%} of the step is unexplained: it goes to Python, waits and cold caches"
        else:
            rest = f"Alone, the operators use {-self.unexplained:.0%} more than the step, in which they overlap or fuse"
        lines = [
            f"The step: {self.step} (boundary: {self.step.boundary})",
            *(self._table(*t) for t in tables.items()),
            rest,
        ]
        return "\n\n".join(lines + ([f"Not replayed: {', '.join(self.not_replayed)}"] if self.not_replayed else []))


def profile(step: Callable[[], object], *, show: bool = True, **options: Any) -> Profile:
    """Replays each operator of `step` alone, and `step` itself many times. `options` are those of `do_bench`."""
    step()  # An optimizer makes its state in the first.
    works: dict[Any, Callable[[], object]] = {}
    failures = []
    operators = capture(step)
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        for operator in operators:
            try:
                operator.replay()
                works[operator] = operator.replay
            except (RuntimeError, TypeError):
                failures.append(operator.name)
        found = do_bench({None: step, **works}, **options)
    result = Profile(found.pop(None), found, sorted(set(failures)))
    if show:
        print(result)
    return result

"""Measuring from within, and reading files."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
from typing import Any

from truewatt import _native
from truewatt._errors import Error, UsageError
from truewatt._logging import Sink, metrics_of, sinks_for
from truewatt._region import region
from truewatt._sync import flush_late_marks, wait_for_gpus
from truewatt.results import Region, Result, SoFar, Usage


def settings_of(options: dict[str, Any]) -> list[bytes]:
    """Keyword arguments as the command line's options. A trailing underscore frees a name such as from_."""
    settings = []
    for keyword, value in options.items():
        name = keyword.rstrip("_")
        if value is True:
            settings.append(name)
        elif isinstance(value, list | tuple | range):
            settings += [f"{name}={item}" for item in value or [""]]
        elif value is not None and value is not False:
            settings.append(f"{name}={os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else value}")
    return [os.fsencode(setting) for setting in settings]


class Measurement:
    """A stretch of this program's time. Its result is worked out when it is first asked for."""

    def __init__(self, options: dict[str, Any], sync: bool, at_rest: bool, log_to: Any = None) -> None:
        self._settings = settings_of(options)
        self._sinks: list[Sink] = sinks_for(log_to)
        self._next_step = 0
        self._sync = sync
        self._at_rest = at_rest
        self._window: _native.Window | None = None
        self._running = False
        self._result: Result | None = None

    def start(self) -> Measurement:
        if self._window is not None:
            raise UsageError("this measurement has been started before", "call truewatt.measure() for a new one")
        if self._sync:
            wait_for_gpus(True)
        self._window = _native.Window(self._settings, self._at_rest)
        self._running = True
        return self

    def stop(self) -> Measurement:
        if self._window is not None and self._running:
            self._running = False
            if self._sync:
                wait_for_gpus(False)
            flush_late_marks()
            self._window.close()
            for sink in self._sinks:
                sink.flush()
        return self

    __enter__ = start

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _open_window(self) -> _native.Window:
        if self._window is None or not self._running:
            raise UsageError("this measurement is not running", "ask within its 'with' block, or read its result")
        return self._window

    def so_far(self) -> SoFar:
        """The energy up to now, at once. It waits neither for the sensors nor for the GPU."""
        keys = ("energy_j", "low_j", "high_j", "watts", "duration_s", "simulated")
        return SoFar(**dict(zip(keys, self._open_window().so_far())))

    def log(self, step: int | None = None) -> SoFar:
        """Gives `so_far()` to what `log_to` named. The step is by default one more than the last."""
        if not self._sinks:
            raise UsageError(
                "this measurement has nowhere to log to", "give measure() log_to='tensorboard' or the like"
            )
        step = self._next_step if step is None else step
        self._next_step = step + 1
        now = self.so_far()
        for sink in self._sinks:
            sink.write(metrics_of(now), step)
        return now

    @property
    def result(self) -> Result:
        if self._window is None or self._running:
            raise UsageError("this measurement has not ended", "ask after its 'with' block, or after stop()")
        if self._result is None:
            # The readings go once there is a result, and a curve takes time that only a notebook makes worthwhile.
            svg = None
            if self._at_rest and "ipykernel" in sys.modules:
                with contextlib.suppress(Error):  # one that is not about the curve comes again below
                    svg = self._window.plot()
            self._result = Result(*self._window.result(), svg)
        return self._result

    @property
    def total(self) -> Usage:
        return self.result.total

    @property
    def regions(self) -> list[Region]:
        return self.result.regions

    def to_frame(self, table: str | None = None) -> Any:
        return self.result.to_frame(table)

    # The next four have the names that Zeus gives them.
    @property
    def time(self) -> float:
        return self.result.duration_s

    @property
    def total_energy(self) -> float | None:
        return self.total.energy_j

    @property
    def gpu_energy(self) -> dict[int, float | None]:
        return self._energies("gpu")

    @property
    def cpu_energy(self) -> dict[int, float | None]:
        return self._energies("cpu")

    def _energies(self, kind: str) -> dict[int, float | None]:
        devices = [device for device in self.result.devices if device.kind == kind]
        return {index: device.energy_j for index, device in enumerate(devices) if device.in_total}

    def __repr__(self) -> str:
        if self._window is None or self._running:
            return f"<truewatt.Measurement, {'running' if self._running else 'not started'}>"
        return str(self.result)

    def _repr_html_(self) -> str | None:
        return None if self._window is None or self._running else self.result._repr_html_()

    def _repr_svg_(self) -> str | None:
        return None if self._window is None or self._running else self.result._repr_svg_()


def measure(*, sync: bool = True, log_to: Any = None, **options: Any) -> Measurement:
    """Measures a 'with' block, with the same result as `truewatt run`, whose options the keywords are."""
    return Measurement(options, sync, at_rest=True, log_to=log_to)


_windows: dict[str, tuple[Measurement, _native.Marks]] = {}
os.register_at_fork(after_in_child=_windows.clear)


def begin_window(name: str, *, sync: bool = True, **options: Any) -> None:
    """Starts a window. Windows may nest and overlap; after the first, neither of their ends pauses the program."""
    if name in _windows:
        raise UsageError(f"the window {name!r} is open already", "end it first, or use another name")
    window = Measurement(options, sync, at_rest=False).start()
    _windows[name] = window, region(name, sync=sync).__enter__()


def end_window(name: str) -> Measurement:
    if name not in _windows:
        raise UsageError(f"there is no open window named {name!r}", "call begin_window first")
    window, its_region = _windows.pop(name)
    its_region.__exit__(None, None, None)
    return window.stop()


def analyze(path: str | os.PathLike[str], *more: str | os.PathLike[str], **options: Any) -> Result:
    """The result of `truewatt analyze`, whose options the keywords are."""
    paths, settings = [os.fsencode(one) for one in (path, *more)], settings_of(options)
    as_json, as_text = _native.analyze(paths, settings)

    def plot() -> str:
        if not all(os.path.isfile(one) or os.path.isdir(one) for one in paths):
            raise Error("only files can be read a second time", "save the readings to a file")
        again, svg = _native.plot(paths, settings)
        before, now = _figures_in(as_json), _figures_in(again)
        if before.keys() != now.keys() or not all(math.isclose(before[key], now[key], rel_tol=1e-6) for key in now):
            raise Error("the files have changed since they were analysed", "analyse them again")
        return svg

    result = Result(as_json, as_text, plot)
    return result if "total" in vars(result) else Result(as_json, as_text)


def _figures_in(as_json: str) -> dict[str | None, float]:
    """The joules of the total, and of each region by its name."""
    result = json.loads(as_json)
    return {figure.get("name"): figure["energy_j"] or 0 for figure in (result["total"], *result["regions"])}

"""The fixture `energy`, which fails a test whose energy has risen above a stored baseline."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import truewatt
from truewatt._bench import amount_of

SCHEMA = "truewatt.baseline/1"
_BASELINE = pytest.StashKey[dict[str, Any]]()
_FOUND = pytest.StashKey[dict[str, truewatt.Benchmark]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("truewatt", "energy per call")
    group.addoption("--energy-save", metavar="FILE", help="store the figures of the tests that ran, as a baseline")
    group.addoption("--energy-compare", metavar="FILE", help="fail tests that surely use more than in this baseline")
    group.addoption("--energy-fail-above", metavar="P", default="5%", help="the rise that is allowed (default: 5%%)")


def _read(path: str) -> dict[str, Any]:
    try:
        stored = json.loads(Path(path).read_text())
        if stored["schema"] == SCHEMA:
            return dict(stored["tests"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise pytest.UsageError(f"{path} cannot be read as a baseline: {error}; make one with --energy-save") from error
    raise pytest.UsageError(f"{path} is no baseline of this version; make one with --energy-save")


def pytest_configure(config: pytest.Config) -> None:
    compare, save = config.getoption("energy_compare"), config.getoption("energy_save")
    config.stash[_BASELINE] = _read(compare) if compare else {}
    config.stash[_FOUND] = {}
    if save and not os.access(Path(save).parent, os.W_OK):
        raise pytest.UsageError(f"{save} cannot be written; name a file in a folder that exists")
    if save and os.path.exists(save):
        _read(save)  # Any other file must not be replaced.
    if (compare or save) and getattr(config.option, "numprocesses", None):
        raise pytest.UsageError("tests that run side by side share their sensors; give -n 0 to measure their energy")


def _judge(now: truewatt.Benchmark, before: dict[str, Any], limit: float) -> None:
    for key in ("devices", "boundary", "simulated"):
        if getattr(now, key) != before[key]:
            pytest.fail(f"the baseline has {key} {before[key]}, and this run {getattr(now, key)}", pytrace=False)
    rise = now.energy_j / before["energy_j"] - 1
    if rise <= limit:
        return
    if now.low_j > before["high_j"]:
        slower = now.duration_s / before["duration_s"] - 1
        pytest.fail(f"energy has risen by {rise:.1%}, and time by {slower:.1%}: {now}", pytrace=False)
    warnings.warn(
        f"energy may have risen by {rise:.1%}, but the intervals overlap; give a longer max_time: {now}", stacklevel=3
    )


@pytest.fixture
def energy(request: pytest.FixtureRequest) -> Callable[..., truewatt.Benchmark]:
    """`energy(function, **options)` is `truewatt.do_bench`. Without a sensor, the test is skipped."""
    config = request.config
    limit = amount_of(config.getoption("energy_fail_above").removesuffix("%") + "%", {"%": 0.01}, "--energy-fail-above")
    names = iter([request.node.nodeid, *(f"{request.node.nodeid} #{call}" for call in range(2, 1000))])

    def measure(function: Callable[[], object], **options: Any) -> truewatt.Benchmark:
        if not callable(function):
            raise truewatt.UsageError("energy takes one function", "call it once for each")
        has_run = False

        def work() -> None:
            nonlocal has_run
            has_run = True
            function()

        try:
            found = truewatt.do_bench(work, **options)
        except truewatt.Error as error:
            if has_run or "output" in options or isinstance(error, truewatt.UsageError):
                raise
            pytest.skip(error.cause)
        name = next(names)
        config.stash[_FOUND][name] = found
        if name in config.stash[_BASELINE]:
            _judge(found, config.stash[_BASELINE][name], limit)
        return found

    return measure


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    found, baseline = config.stash[_FOUND], config.stash[_BASELINE]
    if found:
        terminalreporter.section("energy")
    for name, now in found.items():
        change = f"{now.energy_j / baseline[name]['energy_j'] - 1:+.1%}" if name in baseline else "no baseline"
        terminalreporter.line(f"{name}: {now}" + (f", {change}" if config.getoption("energy_compare") else ""))


def pytest_sessionfinish(session: pytest.Session) -> None:
    path, found = session.config.getoption("energy_save"), session.config.stash[_FOUND]
    if not path or not found:
        return
    tests = (_read(path) if os.path.exists(path) else {}) | {name: vars(figure) for name, figure in found.items()}
    draft = Path(f"{path}.{os.getpid()}.part")
    draft.write_text(json.dumps({"schema": SCHEMA, "tests": tests}, indent=1) + "\n")
    draft.replace(path)

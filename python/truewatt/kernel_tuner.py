"""Energy as an objective of Kernel Tuner: `tune_kernel(..., observers=[EnergyObserver()])`."""

from __future__ import annotations

from typing import Any

from kernel_tuner.observers.observer import BenchmarkObserver

import truewatt


class _Stretch(BenchmarkObserver):  # type: ignore[misc]
    """Kernel Tuner runs the kernel back to back for `continuous_duration`, after it has timed it in `results`."""

    def __init__(self, seconds: float, options: dict[str, Any]) -> None:
        self.continuous_duration = seconds
        self.results: dict[str, Any] = {}
        self._options = options

    def before_start(self) -> None:
        truewatt.begin_window("kernel", sync=False, **self._options)

    def after_finish(self) -> None:
        self._window = truewatt.end_window("kernel")

    def get_results(self) -> dict[str, Any]:
        total, seconds = self._window.total, self._window.time
        share = self.results["time"] / 1000 / seconds
        figures = {key: getattr(total, key) * share for key in ("energy_j", "low_j", "high_j")}
        return {**figures, "mean_w": total.mean_w, "simulated": self._window.result.simulated}


class EnergyObserver(BenchmarkObserver):  # type: ignore[misc]
    """Adds `energy_j` per launch, with `low_j`, `high_j` and `mean_w`. `options` are those of `measure`."""

    def __init__(self, seconds: float = 1, **options: Any) -> None:
        self.continuous_observer = _Stretch(seconds, options)

    def get_results(self) -> dict[str, Any]:
        return {}

"""Where the energy so far is logged, step by step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from truewatt._errors import UsageError
from truewatt.results import SoFar

Metrics = dict[str, float]


def metrics_of(now: SoFar) -> Metrics:
    group = "simulated_energy" if now.simulated else "energy"
    values = {"joules": now.energy_j, "low_joules": now.low_j, "high_joules": now.high_j, "watts": now.watts}
    return {f"{group}/{key}": value for key, value in values.items()}


class Sink:
    def __init__(self, write: Callable[[Metrics, int], object], flush: Callable[[], object] = lambda: None) -> None:
        self.write = write
        self.flush = flush


def _to_writer(writer: Any) -> Sink:
    def write(metrics: Metrics, step: int) -> None:
        for key, value in metrics.items():
            writer.add_scalar(key, value, step)

    return Sink(write, writer.flush)


def _tensorboard() -> Sink:
    from torch.utils.tensorboard import SummaryWriter

    return _to_writer(SummaryWriter())


def _mlflow() -> Sink:
    import mlflow

    return Sink(lambda metrics, step: mlflow.log_metrics(metrics, step=step))


def _wandb() -> Sink:
    import wandb

    # Its own step may only rise, so the figures join the row that the program logs next.
    return Sink(lambda metrics, step: wandb.log({**metrics, "energy/step": step}, commit=False))


_TRACKERS = {"tensorboard": _tensorboard, "mlflow": _mlflow, "wandb": _wandb}


def sinks_for(targets: Any) -> list[Sink]:
    """A tracker's name, a TensorBoard writer, a function of metrics and step, or a list of those."""
    if targets is None or isinstance(targets, list | tuple):
        return [sink for target in targets or [] for sink in sinks_for(target)]
    if hasattr(targets, "add_scalar"):
        return [_to_writer(targets)]
    if callable(targets):
        return [Sink(targets)]
    if targets not in _TRACKERS:
        raise UsageError(f"log_to cannot be {targets!r}", f"give {', '.join(_TRACKERS)}, a SummaryWriter or a function")
    try:
        return [_TRACKERS[targets]()]
    except ImportError as missing:
        raise UsageError(f"log_to={targets!r} needs a package: {missing}", "install it with pip") from missing

"""Energy for Hugging Face's Trainer: `Trainer(..., callbacks=[EnergyCallback()])`."""

from __future__ import annotations

import os
import sys
from typing import Any

from transformers import TrainerCallback

import truewatt
from truewatt._sync import steps_are_marked


def _trackers_of(args: Any) -> list[Any]:
    trackers: list[Any] = [name for name in ("mlflow", "wandb") if name in args.report_to]
    if "tensorboard" in args.report_to:
        from torch.utils.tensorboard import SummaryWriter

        folder = getattr(args, "logging_dir", None) or os.environ.get("TENSORBOARD_LOGGING_DIR")
        trackers.append(SummaryWriter(folder or os.path.join(args.output_dir, "runs", "energy")))
    return trackers


class EnergyCallback(TrainerCallback):  # type: ignore[misc]
    """Makes regions of epochs and steps, and counts the steps' tokens.

    Unless something is measuring already, each node's first process also measures the training. It then prints the
    summary, keeps it as `result`, and adds the total to the Trainer's log history. Whenever the Trainer logs,
    the energy so far goes to the trackers of its `report_to`, or to `log_to`. `options` are those of `measure`.
    """

    def __init__(self, *, sync: bool = True, log_to: Any = None, **options: Any) -> None:
        self._log_to = log_to
        self._logs = False
        self.result: truewatt.Result | None = None
        self._options = {"sync": sync, **options}
        self._measurement: truewatt.Measurement | None = None
        self._epoch = truewatt.region("epoch", sync=sync)
        self._step = truewatt.region("step", sync=sync)
        self._tokens = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._measurement is not None:  # left running by a training that failed
            self._measurement.stop()
        wanted = state.is_local_process_zero and not truewatt.active()
        log_to = (self._log_to or _trackers_of(args)) if wanted and state.is_world_process_zero else None
        self._logs = bool(log_to)
        self._measurement = truewatt.measure(log_to=log_to, **self._options).start() if wanted else None

    def on_log(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._measurement is not None and self._logs:
            self._measurement.log(state.global_step)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epoch.__enter__()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epoch.__exit__(None, None, None)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._tokens = state.num_input_tokens_seen
        if not steps_are_marked():
            self._step.__enter__()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not steps_are_marked():
            self._step.__exit__(None, None, None)
        # The Trainer counts the tokens of all processes. One that measures alone sees its whole node's energy.
        nodes = max(args.world_size // int(os.environ.get("LOCAL_WORLD_SIZE", args.world_size)), 1)
        share = nodes if self._measurement is not None else args.world_size
        if state.num_input_tokens_seen > self._tokens:
            self._step.count("tokens", (state.num_input_tokens_seen - self._tokens) / share)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._measurement is None:
            return
        self.result, self._measurement = self._measurement.stop().result, None
        figures = {f"train_{key}": getattr(self.result.total, key) for key in ("energy_j", "low_j", "high_j")}
        state.log_history.append({**figures, "simulated": self.result.simulated, "step": state.global_step})
        print(self.result, file=sys.stderr)

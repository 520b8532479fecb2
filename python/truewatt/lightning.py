"""Energy for Lightning's Trainer: `Trainer(callbacks=[EnergyCallback()])`."""

from __future__ import annotations

import sys
from typing import Any

from lightning.pytorch import Callback

import truewatt
from truewatt._logging import metrics_of
from truewatt._sync import steps_are_marked


class EnergyCallback(Callback):  # type: ignore[misc]
    """Makes regions of epochs and steps.

    Unless something is measuring already, each node's first process also measures the training. It gives the energy
    so far to the Trainer's loggers at each logged step, and in the end prints the summary and keeps it as `result`.
    `options` are those of `measure`.
    """

    def __init__(self, *, sync: bool = True, **options: Any) -> None:
        self.result: truewatt.Result | None = None
        self._options = {"sync": sync, **options}
        self._measurement: truewatt.Measurement | None = None
        self._epoch = truewatt.region("epoch", sync=sync)
        self._step = truewatt.region("step", sync=sync)
        self._logged_step = -1

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if trainer.local_rank == 0 and not truewatt.active():
            self._measurement = truewatt.measure(**self._options).start()

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        self._epoch.__enter__()

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        self._epoch.__exit__(None, None, None)

    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, index: int) -> None:
        if not steps_are_marked():
            self._step.__enter__()

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, index: int) -> None:
        if not steps_are_marked():
            self._step.__exit__(None, None, None)
        step, every = trainer.global_step, trainer.log_every_n_steps
        if self._measurement is None or not every or step % every or step in (0, self._logged_step):
            return
        self._logged_step = step
        for logger in trainer.loggers:
            logger.log_metrics(metrics_of(self._measurement.so_far()), step=step - 1)  # Lightning counts from 0

    def on_train_end(self, trainer: Any, module: Any) -> None:
        if self._measurement is not None:
            self.result, self._measurement = self._measurement.stop().result, None
            print(self.result, file=sys.stderr)

    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        if self._measurement is not None:
            self._measurement.stop()
            self._measurement = None

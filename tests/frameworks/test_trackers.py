"""The real trackers, trainers and Kernel Tuner."""

import pytest
from frameworks import printed_by

READ_BOARD = """
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        def read_board(folder):
            return [(event.step, event.value) for event in EventAccumulator(folder).Reload().Scalars("energy/joules")]
"""


def test_each_tracker_reads_back_what_was_logged():
    code = """
        import glob, time, mlflow, truewatt, wandb
        mlflow.set_tracking_uri("sqlite:///runs.db")
        run, offline = mlflow.start_run(), wandb.init()
        logged = []
        with truewatt.measure(log_to=["tensorboard", "mlflow", "wandb"]) as m:
            for step in range(3):
                time.sleep(0.2)
                logged.append((step, m.log(step).energy_j))
                wandb.log({"loss": 1})
        last = offline.summary["energy/joules"]
        offline.finish()
        stored = open(glob.glob("wandb/offline-*/*.wandb")[0], "rb").read()
        points = mlflow.MlflowClient().get_metric_history(run.info.run_id, "energy/joules")
        history = [(point.step, point.value) for point in points]
        print(json.dumps([logged, read_board(glob.glob("runs/*")[0]), history, last, stored.count(b"energy/joules")]))
    """
    logged, board, history, last, mentions = printed_by(READ_BOARD + code)
    assert board == [[step, pytest.approx(joules)] for step, joules in logged] and history == logged
    assert last == logged[-1][1] > logged[0][1] > 0 and mentions >= 3


def test_hugging_face_logs_energy_where_it_logs_its_loss():
    code = """
        import transformers
        from truewatt.transformers import EnergyCallback
        config = transformers.GPT2Config(n_layer=1, n_head=1, n_embd=8, vocab_size=20, n_positions=8)
        rows = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 32
        arguments = transformers.TrainingArguments(
            "out", max_steps=4, logging_steps=2, report_to=["tensorboard"], save_strategy="no")
        callback, model = EnergyCallback(), transformers.GPT2LMHeadModel(config)
        transformers.Trainer(model, arguments, train_dataset=rows, callbacks=[callback]).train()
        folder = getattr(arguments, "logging_dir", None) or "out/runs/energy"
        print(json.dumps([read_board(folder), callback.result.region("step").count]))
    """
    board, steps = printed_by(READ_BOARD + code)
    assert ({step for step, _ in board}, steps) == ({2, 4}, 4) and board[0][1] > 0


def test_lightning_logs_energy_to_its_loggers():
    code = """
        import lightning
        from truewatt.lightning import EnergyCallback
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)
            def training_step(self, batch):
                self.log("loss", loss := self.layer(batch).sum())
                return loss
            def configure_optimizers(self): return torch.optim.SGD(self.parameters(), lr=0.1)
        callback, logger = EnergyCallback(), lightning.pytorch.loggers.TensorBoardLogger("logs")
        trainer = lightning.Trainer(
            max_epochs=1, log_every_n_steps=2, logger=logger, callbacks=[callback], enable_progress_bar=False)
        trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 2)))
        losses = [event.step for event in EventAccumulator(logger.log_dir).Reload().Scalars("loss")]
        print(json.dumps([read_board(logger.log_dir), losses, callback.result.region("step").count]))
    """
    board, losses, steps = printed_by(READ_BOARD + code)
    assert ([step for step, _ in board], steps) == (losses, 4) and board[0][1] > 0


def test_kernel_tuner_gets_energy_per_launch():
    code = """
        import kernel_tuner, numpy
        from truewatt.kernel_tuner import EnergyObserver
        source = '#include <unistd.h>\\n'
        source += 'extern "C" float work(int ms) { usleep(ms * pause_ms); return pause_ms; }'
        results, _ = kernel_tuner.tune_kernel(
            "work", source, 1, [numpy.int32(1000)], {"pause_ms": [5, 20]}, lang="C", iterations=3,
            observers=[EnergyObserver(0.4)], objective="energy_j",
            objective_higher_is_better=False, quiet=True)
        print(json.dumps([1e3 * result["energy_j"] / result["time"] for result in results]))
    """
    assert printed_by(code) == pytest.approx([72, 72], rel=0.03)

import pytest
from frameworks import PYTHON

from evidence.program import BUILD, ROOT


@pytest.fixture(autouse=True)
def package(monkeypatch, standin):
    """No tracker may leave the machine."""
    if not PYTHON.exists():
        pytest.fail("run scripts/install-frameworks first")
    monkeypatch.setenv("PYTHONPATH", f"{BUILD}/python:{ROOT}/tests/support")
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    for name, value in {**offline, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}.items():
        monkeypatch.setenv(name, value)
    standin.set("card=a100")

"""Programs for the Python that scripts/install-frameworks sets up."""

import json
import textwrap
from pathlib import Path

from evidence.program import ROOT
from harness import output_of

PYTHON = ROOT / "build/frameworks/bin/python"
TRAINING = """
import json, torch
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
model = torch.nn.Sequential(torch.nn.Embedding(50, 32), layer, torch.nn.Linear(32, 50))
optimizer = torch.optim.AdamW(model.parameters())
loader = torch.utils.data.DataLoader(torch.randint(50, (40, 16)), batch_size=4, num_workers=WORKERS)
def step(batch):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten())
    loss.backward()
    optimizer.step()
    return loss.item()
"""


def script(code, training=False, workers=0):
    prelude = TRAINING.replace("WORKERS", str(workers)) if training else "import json, torch\n"
    Path("script.py").write_text(prelude + textwrap.dedent(code))
    return PYTHON, "script.py"


def printed_by(code, **options):
    return json.loads(output_of(*script(code, **options)).splitlines()[-1])

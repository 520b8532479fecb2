"""Files of a history, written from docs/history.md."""

import subprocess
from pathlib import Path

COLUMNS = {
    "id": "",
    "started_s": "",
    "kind": "run",
    "command": "python train.py --epochs 3",
    "directory": "/home/user/project",
    "commit": "3f9a01c2be47" * 3 + "0123",
    "host": "node1",
    "recording": "",
    "tags": "",
    "devices": "NVIDIA H100 80GB HBM3",
    "device_keys": "GPU-5ab1c0de-0000-1111-2222-333344445555",
    "exit_status": "0",
    "simulated": "0",
    "complete": "1",
    "boundary": "gpu",
    "factor": "1",
    "per": "run",
    "duration_s": "10",
    "energy_j": "1000 990 1020",
    "saved": "",
}
MARCH_S = 1772323200  # 2026-03-01T00:00Z


def row(number: int, **own: object) -> str:
    """A run a minute."""
    return "\t".join(map(str, (COLUMNS | {"id": f"{number:012x}", "started_s": MARCH_S + 60 * number} | own).values()))


def frame(text: str) -> bytes:
    data = text.encode()
    return subprocess.run(["zstd", f"--stream-size={len(data)}"], input=data, capture_output=True, check=True).stdout


def write_file(path: Path, rows: list[str], result: str = "", version: int = 1) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{line}\n" for line in [f"truewatt.history/{version}", *rows])
    path.write_bytes(frame(lines) + frame(f"{result}\n" * len(rows)))

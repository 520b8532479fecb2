"""A stand-in for nvidia-smi's reset, after its manual: it takes root, and no other client of the driver, not even one
that only monitors. Without -i it resets every GPU. Instances are lost, and a pending MIG mode takes effect."""

import argparse
import fcntl
import os
import struct
import sys
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("-r", "--gpu-reset", action="store_true", required=True)
parser.add_argument("-i", "--id")
chosen = parser.parse_args().id
power = os.environ["STANDIN_POWER"]
driver = dict(item.split("=") for item in os.environ.get("STANDIN", "").split(",") if item)


def fail(status, text):
    print(text)
    sys.exit(status)


uuids = [f"GPU-{0xA0 + gpu:02x}000000-0000-0000-0000-{0:012}" for gpu in range(int(driver.get("gpus", 1)))]
gpus = [gpu for gpu, uuid in enumerate(uuids) if chosen in (None, uuid, str(gpu))]
if not gpus:
    fail(6, "No devices were found")
if max(gpus) >= int(driver.get("refuse", 99)):
    fail(4, "Insufficient Permissions")
with open(f"{power}.clients") as clients, open(f"{power}.settings", "r+b") as settings:
    try:
        fcntl.flock(clients, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        fail(255, "In use by another client")
    for gpu in gpus:
        os.pwrite(settings.fileno(), struct.pack("3I", 700_000, 0, 0), 32 * gpu)
        layout = Path(f"{power}.mig{gpu}")
        if layout.exists():
            _, pending, serial = layout.read_text().split()[:3]
            layout.write_text(f"{pending} {pending} {serial}\n")
print("All done.")

"""job.py, with its phases marked as regions."""

import random
import time
import zlib

import truewatt

for _ in range(4):
    with truewatt.region("wait"):
        time.sleep(random.uniform(0.2, 0.4))  # as if for a download
    with truewatt.region("sort"):
        numbers = sorted(random.random() for _ in range(1_000_000))
    with truewatt.region("compress"):
        zlib.compress(repr(numbers[:100_000]).encode())

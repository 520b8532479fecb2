"""A small job to measure: for each batch it waits for data, sorts it and compresses it."""

import random
import time
import zlib

for _ in range(4):
    time.sleep(random.uniform(0.2, 0.4))  # as if for a download
    numbers = sorted(random.random() for _ in range(1_000_000))
    zlib.compress(repr(numbers[:100_000]).encode())

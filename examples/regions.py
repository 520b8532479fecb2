"""python regions.py, or with no sensor at hand: python regions.py a100"""

import random
import sys

import truewatt


@truewatt.region("generate")
def generate(count: int) -> list[float]:
    return [random.random() for _ in range(count)]


with truewatt.measure(simulate=sys.argv[1] if len(sys.argv) > 1 else None) as measurement:
    for _ in range(5):
        numbers = generate(500_000)
        with truewatt.region("sort") as sorting:
            numbers.sort()
            sorting.count("items", len(numbers))

print(measurement)

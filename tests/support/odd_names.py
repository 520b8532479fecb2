"""A log with nested regions, whose names mean something to every format that they pass through."""

import csv

NAMES = [
    "</script><script>window.hacked=1</script><!--",
    "=1+1",
    "a \"b\", 'c';\nd\x1b[2J",
    "<img src=x onerror=alert(1)>",
]


def write_log():
    """The first name runs for 8 s, and each of the others for 1 s within it. Returns the arguments that read it."""
    levels = [100, 200, 300, 200, 400, 200, 500, 200, 200, 100]
    with open("log.csv", "w") as log:
        log.write("time [s],gpu0 energy [J]\n")
        log.writelines(
            f"{t / 100},{sum(levels[: t // 100]) + levels[t // 100] * (t % 100) / 100}\n" for t in range(1000)
        )
    with open("regions.csv", "w", newline="") as file:
        csv.writer(file).writerows([("name", "start", "end"), *zip(NAMES, (1, 2, 4, 6), (9, 3, 5, 7))])
    return ["log.csv", "--regions", "regions.csv"]

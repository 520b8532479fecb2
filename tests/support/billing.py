"""A made-up server whose prices are known, for tests that need no real traffic."""

import random
from pathlib import Path

IDLE_W, PREFILL_W, DECODE_W = 70, 400, 250
INPUT_S, OUTPUT_S = 2e-4, 0.02
HEADER = "id,start,first_token,end,input_tokens,output_tokens,tenant"


def one_at_a_time(count=60, lengths=None, rest_s=3, seed=1):
    """Writes log.csv, of a sensor with a 100 ms mean, and requests.csv. Returns the rows and their true energies."""
    choose, now, rows, joules, steps = random.Random(seed), rest_s, [], [], []
    for number in range(count):
        prompt, answer = lengths or (choose.randint(200, 4000), choose.randint(2, 100))
        first = now + prompt * INPUT_S
        end = first + (answer - 1) * OUTPUT_S
        rows.append([f"r{number}", f"{now:.4f}", f"{first:.4f}", f"{end:.4f}", prompt, answer, "ab"[prompt > 2000]])
        joules.append(PREFILL_W * (first - now) + DECODE_W * (end - first))
        steps += [(now, first, PREFILL_W), (first, end, DECODE_W)]
        now = end + (choose.uniform(0, 0.5) if rest_s else 0)

    def reading(tick):
        start = max(tick - 0.1, 0)
        above = sum((watts - IDLE_W) * max(min(b, start + 0.1) - max(a, start), 0) for a, b, watts in steps)
        return IDLE_W + above / 0.1 + choose.gauss(0, 0.3)

    readings = [reading(tick / 10) for tick in range(int(10 * (now + rest_s)) + 1)]
    polls = (f"{i / 50:.2f},{readings[i // 5]:.2f}\n" for i in range(5 * len(readings)))
    Path("log.csv").write_text("time [s],gpu0 power [W]\n" + "".join(polls))
    write_rows(rows)
    return rows, joules


def write_rows(rows, header=HEADER, separator=","):
    lines = [header.split(","), *rows]
    Path("requests.csv").write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))

"""A batching inference server, pass by pass, with the true energy of each request.

The scheduler follows vllm/v1/core/sched/scheduler.py: each pass has a budget of tokens, running requests come first,
waiting ones are admitted in order while the cache has room, and the youngest is put back and computed again when it
has none. `prefill_first` is the older way, and SGLang's. Costs come from counting a transformer's operations and bytes.
"""

import csv
import gzip
import json
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from evidence.simulation import STEP, Load, Random

PREFIX_BLOCK = 512  # tokens for each of Mooncake's hash ids


@dataclass(eq=False)
class Call:
    arrival: float
    input: int
    output: int
    tenant: str
    blocks: list[int] = field(default_factory=list)
    cached: int = 0
    computed: int = 0
    generated: int = 0
    first_token: float = 0
    end: float = 0
    joules: float = 0

    @property
    def owed(self) -> int:
        return self.input + self.generated - self.computed


def read_trace(path: Path, tenant: str) -> list[Call]:
    with gzip.open(path, "rt") as file:
        if ".jsonl" in path.name:
            rows = map(json.loads, file)
            return [
                Call(r["timestamp"] / 1e3, r["input_length"], r["output_length"], tenant, r["hash_ids"]) for r in rows
            ]
        table = [(datetime.fromisoformat(when[:26]), int(a), int(b)) for when, a, b in list(csv.reader(file))[1:]]
    return [Call((when - table[0][0]).total_seconds(), a, b, tenant) for when, a, b in table]


def excerpt(calls: list[Call], random: Random, start: float, seconds: float, share: float) -> list[Call]:
    """That share of the calls of a stretch, from 5 s on."""
    kept = [one for one in calls if start <= one.arrival < start + seconds and random.random() < share]
    return [Call(one.arrival - start + 5, one.input, max(one.output, 1), one.tenant, one.blocks) for one in kept]


@dataclass(frozen=True)
class Server:
    """By default Llama 3 8B in 16 bits on an A100."""

    parameters: float = 8e9
    cache_bytes: float = 131072  # per token
    attention_flops: float = 524288  # per pair of tokens
    flops_per_s: float = 2e14
    bytes_per_s: float = 1.6e12
    joules_per_flop: float = 1.3e-12
    joules_per_byte: float = 1.0e-10
    idle_w: float = 70
    cap_w: float = 400
    overhead_s: float = 1e-3  # per pass, at idle power
    overlap: float = 1  # how much of the shorter of arithmetic and memory traffic hides behind the longer
    token_budget: int = 2048
    most_running: int = 256
    cache_tokens: int = 400_000
    prefill_first: bool = False
    scatter: float = 0.03  # of a pass's time and energy
    drift: float = 0.03  # of power above idle, as the card warms up

    def serve(self, calls: list[Call], random: Random) -> Load:
        """Fills in the calls' times and energies."""
        coming = deque(sorted(calls, key=lambda call: call.arrival))
        engine, last = Engine(self), coming[-1].arrival
        times, joules = [0.0], [0.0]
        while coming or engine.waiting or engine.running:
            if not engine.waiting and not engine.running and coming[0].arrival > times[-1]:
                joules.append(joules[-1] + self.idle_w * (coming[0].arrival - times[-1]))
                times.append(coming[0].arrival)
            while coming and coming[0].arrival <= times[-1]:
                engine.waiting.append(coming.popleft())
            batch = engine.schedule()
            seconds, spent = self.run_pass(batch, 1 + self.drift * min(times[-1] / last, 1), random)
            times.append(times[-1] + seconds)
            joules.append(joules[-1] + spent)
            engine.advance(batch, times[-1])
        grid = np.arange(0, times[-1] + 5, STEP)
        return Load(np.diff(np.interp(grid, [*times, times[-1] + 9], [*joules, joules[-1] + 9 * self.idle_w])) / STEP)

    def run_pass(self, batch: list[tuple[Call, int]], warmth: float, random: Random) -> tuple[float, float]:
        flops = [n * (2 * self.parameters + self.attention_flops * (call.computed + n / 2)) for call, n in batch]
        moved = [self.cache_bytes * (call.computed + n) for call, n in batch]
        longer, shorter = sorted(
            (sum(flops) / self.flops_per_s, (2 * self.parameters + sum(moved)) / self.bytes_per_s)
        )[::-1]
        seconds = (self.overhead_s + longer + (1 - self.overlap) * shorter) * (
            1 + self.scatter * random.standard_normal()
        )
        scale = warmth * (1 + self.scatter * random.standard_normal())
        own = [scale * (a * self.joules_per_flop + b * self.joules_per_byte) for a, b in zip(flops, moved)]
        weights = scale * 2 * self.parameters * self.joules_per_byte
        seconds = max(seconds, (sum(own) + weights) / (self.cap_w - self.idle_w))
        shared = weights + self.idle_w * seconds
        for (call, _), joules in zip(batch, own):
            call.joules += joules + shared / len(batch)
        return seconds, sum(own) + shared


class Engine:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.waiting: deque[Call] = deque()
        self.running: list[Call] = []
        self.prefixes: OrderedDict[int, None] = OrderedDict()
        self.room = server.cache_tokens

    def schedule(self) -> list[tuple[Call, int]]:
        if self.server.prefill_first and (batch := self.admit([], whole=True)):
            return batch
        batch, budget, was_full = [], self.server.token_budget, False
        for call in list(self.running):
            tokens = min(call.owed, budget)
            while tokens > self.room and len(batch) < len(self.running):
                youngest, was_full = self.running.pop(), True
                self.room += youngest.computed
                youngest.computed = 0
                self.waiting.appendleft(youngest)
            if tokens == 0 or len(batch) >= len(self.running):
                break
            batch.append((call, tokens))
            budget, self.room = budget - tokens, self.room - tokens
        return batch if self.server.prefill_first or was_full else self.admit(batch, whole=False)

    def admit(self, batch: list[tuple[Call, int]], whole: bool) -> list[tuple[Call, int]]:
        budget = self.server.token_budget - sum(tokens for _, tokens in batch)
        while self.waiting and budget > 0 and len(self.running) < self.server.most_running:
            call = self.waiting[0]
            known = next((i for i, block in enumerate(call.blocks) if block not in self.prefixes), len(call.blocks))
            cached = min(known * PREFIX_BLOCK, call.input - 1)
            tokens = call.owed - cached if whole else min(call.owed - cached, budget)
            if call.owed > self.room or (batch and tokens > budget):
                break
            call.computed, call.cached = cached, call.cached if call.generated else cached
            self.running.append(self.waiting.popleft())
            batch.append((call, tokens))
            budget, self.room = budget - tokens, self.room - cached - tokens
        return batch

    def advance(self, batch: list[tuple[Call, int]], now: float) -> None:
        for call, tokens in batch:
            call.computed += tokens
            if call.owed > 0:
                continue
            call.generated += 1
            if call.generated == 1:
                call.first_token = now
                self.remember(call.blocks)
            if call.generated == call.output:
                call.end = now
                self.room += call.computed
                self.running.remove(call)

    def remember(self, blocks: list[int]) -> None:
        for block in reversed(blocks):
            self.prefixes[block] = None
            self.prefixes.move_to_end(block)
        while len(self.prefixes) * PREFIX_BLOCK > self.server.cache_tokens:
            self.prefixes.popitem(last=False)


def write_requests(calls: list[Call], path: Path, random: Random, latency: float = 1e-3, streamed: float = 1) -> Path:
    """With the times that a client sees, which is up to `latency` away."""
    rows = ["id,tenant,start,first_token,end,input_tokens,cached_tokens,output_tokens\n"]
    for number, call in enumerate(calls):
        there, back, last = latency * random.uniform(0.5, 1, 3)
        first = call.first_token + back
        rows.append(
            f"{number},{call.tenant},{call.arrival - there:.6f},{f'{first:.6f}' if random.random() < streamed else ''},"
            f"{max(call.end + last, first):.6f},{call.input},{call.cached},{call.output}\n"
        )
    path.write_text("".join(rows))
    return path

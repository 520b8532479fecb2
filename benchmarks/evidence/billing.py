"""Real traffic through simulated servers and sensors, and how far each way of sharing the energy is off."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from evidence.program import Json, holds, result_of
from evidence.real import DATA
from evidence.serving import Call, Server, excerpt, read_trace, write_requests
from evidence.simulation import Array, Load, Sensor

SENSORS = {"1 s mean": Sensor(0.1, window=1), "part-time": Sensor(0.1, window=0.025)}
TRACES = {"chat": "azure-2023-conv.csv.gz", "code": "azure-2023-code.csv.gz", "long": "mooncake-conversation.jsonl.gz"}
A100 = Server()
H100 = Server(
    flops_per_s=5e14,
    bytes_per_s=2.7e12,
    joules_per_flop=1e-12,
    joules_per_byte=9e-11,
    idle_w=120,
    cap_w=700,
    token_budget=8192,
)
MIXED = {"chat": 0.6, "code": 0.6}


@dataclass(frozen=True)
class Case:
    server: Server
    shares: dict[str, float]  # of each trace
    latency: float = 1e-3
    streamed: float = 1
    tells_cached: bool = True


CASES = {
    "chat and code": Case(A100, MIXED),
    "light load": Case(A100, {"chat": 0.08, "code": 0.1}),
    "full load on an H100": Case(H100, {"chat": 1, "code": 1}),
    "long prompts with a prefix cache": Case(H100, {"chat": 0.4, "code": 0.3, "long": 0.2}),
    "512 tokens a pass, no overlap": Case(replace(A100, token_budget=512, overlap=0), MIXED),
    "prefill first": Case(replace(A100, prefill_first=True, token_budget=8192), MIXED),
    "16 requests at a time, and a queue": Case(replace(A100, most_running=16), MIXED),
    "prefill first, light load": Case(
        replace(A100, prefill_first=True, token_budget=8192), {"chat": 0.15, "code": 0.2}
    ),
    "a power cap": Case(replace(A100, cap_w=250, overlap=0.5), {"chat": 0.4, "code": 0.4}),
    "clients 30 ms away": Case(A100, MIXED, latency=0.03),
}
HARD_CASES = {
    "a full cache": Case(replace(A100, cache_tokens=16_000), MIXED),
    "cached tokens not told": Case(
        replace(H100, cache_tokens=4_000_000), {"chat": 0.2, "long": 0.15}, tells_cached=False
    ),
    "half not streamed": Case(A100, MIXED, streamed=0.5),
    "none streamed": Case(A100, MIXED, streamed=0),
}


@cache
def trace_of(name: str) -> list[Call]:
    return read_trace(DATA / "requests" / TRACES[name], name)


def simulate(case: Case, seed: int, seconds: float, folder: Path) -> tuple[list[Call], Load, Path]:
    """Each trace's requests go to two tenants: one has its shorter answers, and one its longer."""
    random = np.random.default_rng(seed)
    start = random.uniform(0, 3000 - seconds)
    calls = [
        one for name, share in case.shares.items() for one in excerpt(trace_of(name), random, start, seconds, share)
    ]
    middle = {name: np.median([call.output for call in trace_of(name)]) for name in case.shares}
    for call in calls:
        call.tenant += " brief" if call.output < middle[call.tenant] else " wordy"
    load = case.server.serve(calls, random)
    for call in calls:
        call.cached *= case.tells_cached
    return calls, load, write_requests(calls, folder / "requests.csv", random, case.latency, case.streamed)


@dataclass
class Errors:
    request: float  # the median
    tenant: float  # the worst

    @classmethod
    def of(cls, calls: list[Call], joules: Array) -> "Errors":
        truth, tenants = np.array([call.joules for call in calls]), np.array([call.tenant for call in calls])
        worst = max(abs(joules[tenants == name].sum() / truth[tenants == name].sum() - 1) for name in set(tenants))
        return cls(float(np.median(abs(joules / truth - 1))), float(worst))


@dataclass
class Score:
    ours: Errors
    by_token: Errors
    by_time: Errors
    requests_held: float
    tenants_held: float
    half_width: float  # of the median request


def shares_by_time(calls: list[Call], load: Load) -> Array:
    """The true power at each moment, in equal parts to all requests in flight."""
    edges = np.unique([time for call in calls for time in (call.arrival, call.end)])
    first, last = np.searchsorted(edges, [[call.arrival for call in calls], [call.end for call in calls]])
    in_flight = np.cumsum(np.bincount(first, minlength=len(edges)) - np.bincount(last, minlength=len(edges)))[:-1]
    paid = np.concatenate([[0], np.cumsum(np.diff(load.energy_until(edges)) / np.maximum(in_flight, 1))])
    return np.asarray(paid[last] - paid[first])


def score(calls: list[Call], load: Load, result: Json) -> Score:
    found = result["requests"]
    tokens = np.array([call.input + call.output for call in calls])
    of_tenant = [
        holds(one, sum(call.joules for call in calls if call.tenant == one["name"])) for one in result["tenants"]
    ]
    return Score(
        Errors.of(calls, np.array([one["energy_j"] for one in found])),
        Errors.of(calls, tokens / tokens.sum() * sum(call.joules for call in calls)),
        Errors.of(calls, shares_by_time(calls, load)),
        float(np.mean([holds(one, call.joules) for one, call in zip(found, calls)])),
        float(np.mean(of_tenant)),
        float(np.median([(one["high_j"] - one["low_j"]) / 2 / one["energy_j"] for one in found])),
    )


def run_case(case: Case, seed: int, seconds: float, folder: Path) -> dict[str, Score]:
    """With no word about the sensor."""
    calls, load, requests = simulate(case, seed, seconds, folder)
    logs = {
        name: sensor.write_log(load, folder / f"{name}.csv", np.random.default_rng(seed), 0.02)
        for name, sensor in SENSORS.items()
    }
    return {name: score(calls, load, result_of("analyze", log, "--requests", requests)) for name, log in logs.items()}

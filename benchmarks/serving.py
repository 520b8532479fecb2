#!/usr/bin/env python3
"""Energy per request: its accuracy, the time for a million, and the cost of the proxy. Exits with 1 on a miss.

Usage: serving.py [accuracy] [million] [latency] [memory]
"""

import asyncio
import contextlib
import multiprocessing
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean, median

import numpy as np

from evidence.billing import CASES, HARD_CASES, SENSORS, Score, run_case, simulate
from evidence.program import PROGRAM, verdict
from speed import cost_of

SEEDS = range(9000, 9005)  # none of which the method was tuned on


def scores_of(name: str, seed: int) -> list[Score]:
    with tempfile.TemporaryDirectory() as folder:
        return list(run_case((CASES | HARD_CASES)[name], seed, 300, Path(folder)).values())


def accuracy(_: Path) -> bool:
    print("The worst over seeds and sensors of the median request's error and the worst tenant's. The others: the mean")
    print("| Server and traffic | Request | Tenant | Intervals that hold | Half-width | By token | By time |")
    met = []
    with ProcessPoolExecutor() as pool:
        for name in CASES | HARD_CASES:
            scores = [one for some in pool.map(scores_of, [name] * len(SEEDS), SEEDS) for one in some]
            request, tenant = max(one.ours.request for one in scores), max(one.ours.tenant for one in scores)
            held = min(mean(one.requests_held for one in scores), mean(one.tenants_held for one in scores))
            others = [
                (mean(one.request for one in way), mean(one.tenant for one in way))
                for way in zip(*((s.by_token, s.by_time) for s in scores))
            ]
            met.append(held >= 0.9 and (name in HARD_CASES or (request <= 0.05 and tenant <= 0.06)))
            print(
                f"| {name} | {request:.1%} | {tenant:.1%} | {held:.0%} |",
                f"{median(one.half_width for one in scores):.0%} |",
                " | ".join(f"{a:.0%}, {b:.0%}" for a, b in others),
                "|" if met[-1] else "| MISSED",
                flush=True,
            )
    return all(met)


def million(folder: Path) -> bool:
    """Five simulated minutes, again and again."""
    calls, load, requests = simulate(CASES["full load on an H100"], 1, 300, folder)
    log = SENSORS["1 s mean"].write_log(load, folder / "log.csv", np.random.default_rng(1), 0.02)
    polls = np.loadtxt(log, delimiter=",", skiprows=1)
    starts = np.arange(1_000_000 // len(calls) + 1) * (polls[-1, 0] + 0.02)
    with log.open("w") as file, requests.open("w") as table:
        file.write("time [s],gpu0 power [W]\n")
        table.write("id,tenant,start,first_token,end,input_tokens,output_tokens\n")
        for at in starts:
            file.writelines(f"{at + time:.2f},{watts}\n" for time, watts in polls.tolist())
            table.writelines(
                f"{at:.0f}-{n},t{n % 100},{at + c.arrival:.4f},{at + c.first_token:.4f},"
                f"{at + c.end:.4f},{c.input},{c.output}\n"
                for n, c in enumerate(calls)
            )
    cost = cost_of([PROGRAM, "analyze", log, "--requests", requests, "--json", folder / "bill.json"])
    what = f"{len(starts) * len(calls):,} requests in {starts[-1] / 3600:.0f} h, with JSON ({cost.memory_mib:.0f} MiB)"
    return verdict(what, cost.wall_s, 60, " s")


def chunk(text: str) -> bytes:
    return f"{len(text) + 8:x}\r\ndata: {text}\n\n\r\n".encode()


TOKEN = chunk(
    '{"id":"c","object":"chat.completion.chunk","model":"m","choices":[{"index":0,"delta":{"content":" a"}}]}'
)
END = chunk('{"choices":[],"usage":{"prompt_tokens":500,"completion_tokens":20}}') + chunk("[DONE]") + b"0\r\n\r\n"
BODY = b'{"model":"m","stream":true,"messages":[{"role":"user","content":"%s"}]}' % (b"word " * 500)
REQUEST = (
    b"POST /v1/chat/completions HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer k\r\nContent-Length: %d\r\n\r\n"
    % len(BODY)
    + BODY
)


def serve(door: socket.socket, tokens: int) -> None:
    """The first token comes at once, and the others 50 ms apart."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError):
            while await reader.readexactly(len(REQUEST)):
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n" + TOKEN
                )
                for _ in range(tokens - 1):
                    await asyncio.sleep(0.05)
                    writer.write(TOKEN)
                writer.write(END)

    async def forever() -> None:
        await (await asyncio.start_server(answer, sock=door, backlog=1024)).serve_forever()

    asyncio.run(forever())


@contextlib.contextmanager
def proxied(folder: Path, tokens: int) -> Iterator[tuple[int, int, int]]:
    """Gives the server's port, the proxy's port and the proxy's process."""
    door = socket.create_server(("127.0.0.1", 0))
    door.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = multiprocessing.Process(target=serve, args=(door, tokens))
    server.start()
    port = door.getsockname()[1]
    options = f"--simulate a100 --upstream 127.0.0.1:{port} --listen 127.0.0.1:0 --force -o".split()
    with subprocess.Popen([PROGRAM, "proxy", *options, folder / "p.twr"], stderr=subprocess.PIPE, text=True) as proxy:
        try:
            found = (re.search(r"passing \S+:(\d+)", line) for line in proxy.stderr or [])
            yield port, int(next(filter(None, found))[1]), proxy.pid
        finally:
            proxy.kill()
            server.kill()


def waits_at(port: int, streams: int, each: int, keep_alive: bool = True, spread_s: float = 0) -> list[float]:
    """The times to the first token."""
    waits = []

    async def client() -> None:
        await asyncio.sleep(random.uniform(0, spread_s))
        for _ in range(1 if keep_alive else each):
            began = time.perf_counter()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            for _ in range(each if keep_alive else 1):
                writer.write(REQUEST)
                await reader.readuntil(TOKEN)
                waits.append(time.perf_counter() - began)
                await reader.readuntil(END)
                began = time.perf_counter()
            writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(streams)))

    asyncio.run(all_clients())
    return waits


def latency(folder: Path) -> bool:
    met = []
    with proxied(folder, 20) as (server, proxy, _):
        for keep_alive in (True, False):
            waits: dict[int, list[float]] = {server: [], proxy: []}
            for port in [server, proxy] * 2:
                waits[port] += waits_at(port, 200, 4, keep_alive, spread_s=1)
            direct, through = (1e3 * median(waits[port]) for port in (server, proxy))
            what = (
                f"200 streams, {'kept' if keep_alive else 'new'} connections: {through:.2f} ms against {direct:.2f} ms"
            )
            met.append(verdict(what, through - direct, 1, " ms"))
    return all(met)


def memory(folder: Path) -> bool:
    """At about 2,000 requests a second, which is more than any one server takes."""
    sizes = []
    with proxied(folder, 2) as (_, proxy, process):
        for _ in range(5):
            waits_at(proxy, 100, 200)
            sizes.append(int(Path(f"/proc/{process}/statm").read_text().split()[1]) / 256)
    print("MiB after each 20,000 requests:", *(f"{size:.1f}" for size in sizes))
    return verdict("Memory after 100,000 requests, against 20,000", sizes[-1] / sizes[0], 1.1, "x")


def main() -> int:
    parts = {"accuracy": accuracy, "million": million, "latency": latency, "memory": memory}
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in sys.argv[1:] or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

"""One training step in each profiler's format, as their real files lay it out. Run it to write them into a folder.

Within "train", on the main thread, "aten::linear" and its "aten::addmm" launch "gemm" twice, and "aten::copy_" a copy.
Autograd's thread launches "grad". The host is half a second ahead of the GPU.
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

EPOCH = 1710511075
MAIN, AUTOGRAD = 70, 71
# Name, thread, start and end in seconds, and whether it is an operator.
RANGES = [
    ("train#3", MAIN, 1.0, 5.0, False),
    ("aten::linear", MAIN, 1.1, 1.9, True),
    ("aten::addmm", MAIN, 1.2, 1.8, True),
    ("aten::empty", MAIN, 2.0, 2.1, True),
    ("aten::copy_", MAIN, 3.0, 3.2, True),
    ("autograd::engine::evaluate_function: AddmmBackward0", AUTOGRAD, 4.0, 4.5, True),
]
# Name, thread and time of the launch, start and end on the GPU, and watts.
WORK = [
    ("void gemm<float>(float*, int)", MAIN, 1.3, 2.0, 3.0, 300),
    ("void gemm<float>(float*, int)", MAIN, 1.4, 3.5, 4.0, 300),
    ("Memcpy", MAIN, 3.1, 4.5, 5.0, 120),
    ("grad", AUTOGRAD, 4.1, 5.5, 7.5, 200),
]
NUMBERED = list(enumerate(WORK, 1))


def nanoseconds(seconds):
    return round(seconds * 1e9)


def pytorch(gpu=0):
    def span(category, name, thread, start, end, **arguments):
        times = {"ts": 1e6 * (start + 100), "dur": 1e6 * (end - start)}
        return {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": thread, **times, "args": arguments}

    events = [span("cpu_op" if is_op else "user_annotation", *one) for *one, is_op in RANGES]
    for number, (name, thread, launched, start, end, _) in NUMBERED:
        events.append(
            span("gpu_memcpy" if name == "Memcpy" else "kernel", name, 7, start, end, device=gpu, correlation=number)
        )
        events.append(span("cuda_runtime", "cudaLaunchKernel", thread, launched, launched + 0.01, correlation=number))
    events.append(span("gpu_user_annotation", "train#3", 7, 2, 7.5))
    return json.dumps(
        {"schemaVersion": 1, "traceEvents": events, "baseTimeNanoseconds": (EPOCH - 100) * 10**9}
    ).encode()


def rocprof():
    """Its times count from the machine's start, 50 s before the step's."""

    def record(number, thread, start, end, **more):
        times = {"start_timestamp": nanoseconds(start + 50), "end_timestamp": nanoseconds(end + 50)}
        return {"thread_id": thread, "correlation_id": {"internal": number, "external": 0}, **times, **more}

    gpu, cpu = {"handle": 41}, {"handle": 40}
    kernels = [(number, work) for number, work in NUMBERED if work[0] != "Memcpy"]
    records = {
        "kernel_dispatch": [
            record(n, w[1], w[3], w[4], dispatch_info={"agent_id": gpu, "kernel_id": n}) for n, w in kernels
        ],
        "memory_copy": [record(3, MAIN, *WORK[2][3:5], src_agent_id=gpu, dst_agent_id=cpu)],
        "hip_api": [record(n, w[1], w[2], w[2] + 0.01) for n, w in NUMBERED],
        "marker_api": [record(n, *one[1:4]) for n, one in enumerate(RANGES, 20)],
    }
    process = {
        "agents": [
            {"id": cpu, "type": 1, "gpu_index": -1},
            {"id": gpu, "type": 2, "gpu_index": 0, "location_id": 1280},
        ],
        "strings": {"marker_api": [{"key": n, "value": one[0]} for n, one in enumerate(RANGES, 20)]},
        "kernel_symbols": [{"kernel_id": n, "kernel_name": work[0] + ".kd"} for n, work in kernels],
        "buffer_records": records,
    }
    return json.dumps({"rocprofiler-sdk-tool": [process]}).encode()


def rocprof_csv():
    rows = [
        f'"KERNEL_DISPATCH","Agent 2","{w[0]}",{nanoseconds(w[3] + 50)},{nanoseconds(w[4] + 50)},64\n' for w in WORK
    ]
    header = '"Kind","Agent_Id","Kernel_Name","Start_Timestamp","End_Timestamp","Grid_Size_X"\n'
    return (header + "".join(row for row in rows if "Memcpy" not in row)).encode()


def nsight():
    process = 1 << 48 | 9 << 24
    work_columns = "start, end, deviceId, correlationId, globalPid"
    work = {n: (nanoseconds(w[3]), nanoseconds(w[4]), 0, n, process) for n, w in NUMBERED}
    ranges = [(nanoseconds(s), nanoseconds(e), process | t, n + ", op_id = 5" * op, None) for n, t, s, e, op in RANGES]
    tables = {
        "TARGET_INFO_SESSION_START_TIME(utcEpochNs)": [(EPOCH * 10**9,)],
        "StringIds(id, value)": [(n, w[0]) for n, w in NUMBERED],
        f"CUPTI_ACTIVITY_KIND_KERNEL({work_columns}, demangledName, shortName)": [(*work[n], n, n) for n in (1, 2, 4)],
        f"CUPTI_ACTIVITY_KIND_MEMCPY({work_columns})": [work[3]],
        "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId)": [
            (nanoseconds(w[2]), nanoseconds(w[2] + 0.01), process | w[1], n) for n, w in NUMBERED
        ],
        "NVTX_EVENTS(start, end, globalTid, text, textId)": [*ranges, (5, None, process | MAIN, "a moment", None)],
    }
    with tempfile.NamedTemporaryFile() as file, closing(sqlite3.connect(file.name)) as database:
        database.execute("PRAGMA page_size = 512")
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        database.commit()
        return Path(file.name).read_bytes()


def write_log(origin=EPOCH, gpus=(0,), busy=0):
    """Of a counter, beside that step."""

    def joules(gpu, t):
        return 60 * t + sum((w[5] - 60) * min(max(t - w[3], 0), w[4] - w[3]) for w in WORK if gpu == busy)

    rows = [f"{origin + k / 100:.2f}," + ",".join(f"{joules(gpu, k / 100):.3f}" for gpu in gpus) for k in range(1001)]
    Path("log.csv").write_text(
        "\n".join(["time [s]," + ",".join(f"gpu{gpu} energy [J]" for gpu in gpus), *rows]) + "\n"
    )
    return "log.csv"


if __name__ == "__main__":
    for reader, makers in {"jsontrace": [pytorch, rocprof, rocprof_csv], "sqlitetrace": [nsight]}.items():
        (folder := Path(sys.argv[1], reader)).mkdir(parents=True, exist_ok=True)
        for make in makers:
            (folder / make.__name__).write_bytes(make())

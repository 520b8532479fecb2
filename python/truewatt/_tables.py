"""Results as tidy Arrow tables and Parquet files. docs/tables.md describes their columns."""

from __future__ import annotations

import fcntl
import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from truewatt._errors import Error, UsageError
from truewatt._measure import Measurement, analyze
from truewatt.results import Result

if TYPE_CHECKING:
    import pyarrow

Source: TypeAlias = Result | Measurement | str | os.PathLike[str]
Row: TypeAlias = dict[str, Any]
OnError: TypeAlias = Callable[[Error], object] | None

_METADATA = {b"schema": b"truewatt.tables/1"}
_ENERGY = ("energy_j", "low_j", "high_j", "raw_j")


def _columns(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


# Every row has these, so that a query needs no join to keep apart what must not be added.
_OF_RUN = _columns(text="run_id boundary", flag="simulated complete")
_SHARE = _columns(real=" ".join(_ENERGY), flag="resolved")
_USAGE = _SHARE | _columns(real="mean_w peak_w tolerance")
_PRICED = _columns(real="cost cost_low cost_high co2e_g co2e_low_g co2e_high_g")
_DEVICE = _columns(text="node id kind name channel") | _USAGE | _columns(real="throttled_share", facts="facts")
_TOKENS = _columns(real="input_tokens cached_tokens output_tokens")
_TABLES = {
    "devices": _DEVICE,
    "other_devices": _DEVICE | _columns(text="left_out"),
    "nodes": _columns(text="name", real="start_s duration_s") | _USAGE | _columns(flag="node_complete cut_off outlier"),
    "regions": _columns(text="name kind timing", whole="count", real="duration_s self_j self_low_j self_high_j")
    | _columns(real="self_raw_j inclusive_j inclusive_low_j inclusive_high_j inclusive_raw_j", flag="resolved"),
    "work": _columns(text="region unit", real="amount per_unit_j per_unit_low_j per_unit_high_j per_unit_raw_j"),
    "tenants": _columns(text="name") | _SHARE | _columns(whole="requests estimated_requests") | _TOKENS | _PRICED,
    "requests": _columns(text="id tenant model", real="start_s first_token_s end_s")
    | _SHARE
    | _TOKENS
    | _columns(flag="estimated"),
    "warnings": _columns(text="code message"),
    # Last, so that a run which is listed here has been written to all the others.
    "runs": _columns(text="source format hostname job", time="started", real="duration_s", words="command")
    | _columns(whole="exit_status")
    | _USAGE
    | _PRICED
    | _columns(flag="scaled regions_add_up", real="scale_factor", facts="host"),
}


def _pyarrow() -> Any:
    try:
        import pyarrow
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError as missing:
        raise Error("tables need pyarrow", "pip install pyarrow") from missing
    return pyarrow


def _schema_of(table: str) -> pyarrow.Schema:
    pa = _pyarrow()
    types = {
        "text": pa.string(),
        "flag": pa.bool_(),
        "real": pa.float64(),
        "whole": pa.int64(),
        "time": pa.timestamp("us", tz="UTC"),
        "words": pa.list_(pa.field("element", pa.string())),  # as Parquet names it
        "facts": pa.map_(pa.string(), pa.string()),
    }
    return pa.schema([(name, types[kind]) for name, kind in (_OF_RUN | _TABLES[table]).items()], _METADATA)


def _run_id(result: Row) -> str:
    """Made of what was read and not of what was concluded, so another analysis of the same run has the same id."""
    where = [result.get("started_unix_s"), result.get("host"), result.get("period"), result["duration_s"]]
    # A log has no start or host to tell it from another with the same readings.
    files = [os.path.normpath(log["file"]) for log in result["inputs"]]
    readings = [[channel[key] for key in ("id", "samples", "raw_j")] for channel in result["channels"]]
    return hashlib.sha256(json.dumps([where, files, readings], sort_keys=True).encode()).hexdigest()[:16]


def _named(prefix: str, energy: Row) -> Row:
    return {f"{prefix}_{key.removeprefix('energy_')}": energy[key] for key in _ENERGY}


def _scaled(device: Row, factor: float) -> Row:
    """The result has a device as it was measured, and everything else at the total's boundary."""
    return device | {key: device[key] * factor for key in (*_ENERGY, "mean_w", "peak_w") if device[key] is not None}


def _priced(item: Row) -> Row:
    cost, co2e = item.get("cost") or {}, item.get("co2e_g") or {}
    names = {"value": "", "low": "_low", "high": "_high"}
    return (
        item
        | {f"cost{name}": cost.get(key) for key, name in names.items()}
        | {f"co2e{name}_g": co2e.get(key) for key, name in names.items()}
    )


def _rows_of(result: Row, source: str | None) -> dict[str, list[Row]]:
    total, host, started = result["total"], result.get("host", {}), result.get("started_unix_s")
    hostname = host.get("node") or host.get("hostname")
    factor = result.get("scaling", {}).get("factor", 1)
    job_nodes = result.get("nodes")
    only_node = {"name": hostname, "start_s": 0, "duration_s": result["duration_s"], "complete": result["complete"]}
    devices = [
        device | {"node": device["id"].partition(":")[0] if job_nodes else hostname} for device in result["devices"]
    ]
    regions = [one | _named("inclusive", one) | _named("self", one["self"]) for one in result["regions"]]
    if outside := result.get("outside_regions") if regions else total:
        regions.append(_named("self", outside))
    # A window that cuts regions off, or a region on a device outside the total, breaks the sum.
    selves_j = math.fsum(region["self_j"] or 0 for region in regions)
    run = {
        "source": source,
        "format": result["format"],
        "hostname": None if job_nodes else hostname,
        "job": host.get("job"),
        "started": None if started is None else round(started * 1e6),
        "scale_factor": factor,
        "regions_add_up": None
        if total["energy_j"] is None
        else math.isclose(selves_j, total["energy_j"], rel_tol=1e-3),
    }
    return {
        "devices": [_scaled(device, factor) for device in devices if device["in_total"]],
        "other_devices": [device for device in devices if not device["in_total"]],
        "nodes": [node | {"node_complete": node["complete"]} for node in job_nodes or [total | only_node]],
        "regions": regions,
        "work": [
            done | {"region": region["name"]} | _named("per_unit", done["per_unit"])
            for region in result["regions"]
            for done in region["work"]
        ],
        "tenants": [_priced(one) for one in (*result.get("tenants", []), result.get("outside_requests", total))],
        "requests": result.get("requests", []),
        "warnings": result["warnings"],
        "runs": [result | _priced(total) | run],
    }


def _is_our_json(path: Path) -> bool:
    """Some tools' logs are JSON too. Where keys have been sorted, the schema is near the end."""
    reach = 1 << 20
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(reach)
        if not start.lstrip().startswith(b"{"):
            return False
        file.seek(max(path.stat().st_size - reach, 0))
        return re.search(rb'"schema"\s*:\s*"truewatt\.', start + file.read()) is not None


def _result_of(source: Source, options: dict[str, Any]) -> Row:
    if not isinstance(source, Result | Measurement) and not _is_our_json(Path(source)):
        return analyze(source, **options).to_dict()
    if options:
        raise UsageError(
            f"it has been analysed already, so {', '.join(options)} would change nothing",
            "give its recording instead, or leave the options out",
        )
    if isinstance(source, Result | Measurement):
        return (source if isinstance(source, Result) else source.result).to_dict()
    return dict(json.loads(Path(source).read_bytes()))


def _tables_of(source: Source, options: dict[str, Any]) -> tuple[str, dict[str, pyarrow.Table]]:
    pa = _pyarrow()
    name = None if isinstance(source, Result | Measurement) else os.fsencode(source).decode(errors="replace")
    label = name or "a result"
    try:
        result = _result_of(source, options)
        if result["schema"] != "truewatt.result/1":
            raise Error(f"it is a {result['schema']}, which has no total", "give results of run, record or analyze")
        of_run = {key: result[key] for key in ("boundary", "simulated", "complete")} | {"run_id": _run_id(result)}
        return of_run["run_id"], {
            table: pa.Table.from_pylist([row | of_run for row in rows], _schema_of(table))
            for table, rows in _rows_of(result, name).items()
        }
    except Error as error:
        raise type(error)(error.cause if label in error.cause else f"{label}: {error.cause}", error.remedy) from None
    except OSError as error:
        raise Error(f"cannot read {label}: {error.strerror}", "check its permissions") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Error(f"{label} is not a whole result: {error!r}", "write it again with --json") from error


def _each(sources: Iterable[Source | Iterable[Source]]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, Result | Measurement | str | os.PathLike):
            yield source
        elif isinstance(source, Iterable) and not isinstance(source, bytes | dict):
            yield from _each(source)
        else:
            raise UsageError(f"no table can be made of a {type(source).__name__}", "give results or paths")


def to_arrow(*sources: Source | Iterable[Source], on_error: OnError = None, **options: Any) -> dict[str, pyarrow.Table]:
    """Tables by name, with a run for each result, JSON file, recording, log or job's folder.

    Of a run that is given twice, the later counts. `on_error` is called with the Error of a source that cannot be read,
    which is then left out. The other keywords are the options of `truewatt analyze`.
    """
    pa = _pyarrow()
    runs = {}
    for source in _each(sources):
        try:
            run_id, tables = _tables_of(source, options)
            runs[run_id] = tables
        except Error as error:
            if on_error is None or isinstance(error, UsageError):
                raise
            on_error(error)
    return {
        name: pa.concat_tables([_schema_of(name).empty_table(), *(run[name] for run in runs.values())]).combine_chunks()
        for name in _TABLES
    }


def _with_earlier(path: Path, table: pyarrow.Table, run_ids: pyarrow.ChunkedArray) -> pyarrow.Table:
    pa = _pyarrow()
    if not os.path.lexists(path):
        return table
    foreign = Error(f"{path} is not a table that this truewatt writes", "choose another folder, or move that file")
    try:
        with path.open("rb") as file:
            earlier = pa.parquet.ParquetFile(file).read()
        if not _METADATA.items() <= (earlier.schema.metadata or {}).items():
            raise foreign
        kept = earlier.filter(pa.compute.invert(pa.compute.is_in(earlier["run_id"], value_set=run_ids)))
        return pa.concat_tables([kept.cast(table.schema), table])
    except (KeyError, ValueError) as error:
        raise foreign from error


def write_parquet(
    folder: str | os.PathLike[str], *sources: Source | Iterable[Source], on_error: OnError = None, **options: Any
) -> dict[str, Path]:
    """Adds the tables of `to_arrow` to FOLDER/TABLE.parquet, and returns those paths.

    Runs that are there already are kept, or replaced if they are given again.
    """
    pa = _pyarrow()
    tables = to_arrow(*sources, on_error=on_error, **options)
    paths = {name: Path(folder) / f"{name}.parquet" for name in tables}
    drafts = {name: Path(folder) / f".{name}.draft" for name in tables}
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        # Jobs that end together would each drop the other's run.
        with (Path(folder) / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                for name, table in tables.items():
                    whole = _with_earlier(paths[name], table, tables["runs"]["run_id"])
                    with drafts[name].open("wb") as file:
                        pa.parquet.write_table(whole, file)
                        file.flush()
                        os.fsync(file.fileno())
                for name, draft in drafts.items():
                    draft.replace(paths[name])
            finally:
                for draft in drafts.values():
                    draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write the tables in {folder}: {error}", "choose a folder that you can write") from error
    return paths

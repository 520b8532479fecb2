"""Arrow tables and Parquet files, read by DuckDB."""

import json
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest

from billing import one_at_a_time
from evidence.program import BUILD, PROGRAM, ROOT, result_of
from harness import WORK, output_of, plain_build, simulated
from jobs import simulate_job
from odd_names import NAMES

pytestmark = plain_build
SUMS = {"runs": "energy_j", "nodes": "energy_j", "devices": "energy_j", "regions": "self_j", "tenants": "energy_j"}


@pytest.fixture
def tw(monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    import truewatt

    return truewatt


def sql(query):
    with duckdb.connect() as database:
        return database.execute(query).fetchall()


def sums(folder="month"):
    return {table: sql(f"SELECT sum({column}) FROM '{folder}/{table}.parquet'")[0][0] for table, column in SUMS.items()}


def write_log(name="two.csv", watts=100):
    """Ten seconds of two GPUs, with one region inside another."""
    rows = "".join(f"{tick / 10},{watts},200\n" for tick in range(101))
    Path(name).write_text("time [s],gpu0 power [W],gpu1 power [W]\n" + rows)
    Path("regions.csv").write_text("name,start,end\nouter,1,7\ninner,2,4\n")
    return name


def test_every_sum_over_a_month_of_jobs_is_the_total(tw, standin):
    Path("jobs").mkdir()
    true_job_j = simulate_job("jobs/solver", 3, 4)[0]
    standin.set("gpus=2")
    live = standin.run(WORK, 0, 300, 0.5, options=["--gpu", "0"])
    standin.recording.rename("jobs/live.twr")
    one_at_a_time(count=12)
    bill = result_of("analyze", "log.csv", "--requests", "requests.csv", "--price", "0.3")
    Path("jobs/bill.json").write_text(json.dumps(bill, sort_keys=True))
    nested = tw.analyze(write_log(), regions="regions.csv", gpu=0, node_factor=1.5, pue=1.2)
    tw.write_parquet("month", Path("jobs").iterdir(), nested)

    results = [result_of("analyze", "jobs/solver"), live, bill, nested.to_dict()]
    totals = [result["total"] for result in results]
    assert [totals[0]["energy_j"], totals[3]["energy_j"]] == pytest.approx([true_job_j, 1800], rel=0.01)
    assert sums() == pytest.approx(dict.fromkeys(SUMS, sum(total["energy_j"] for total in totals)), rel=1e-6)
    assert sql(
        "SELECT energy_j, low_j, high_j, simulated, complete, boundary FROM 'month/runs.parquet' ORDER BY 1"
    ) == (
        sorted(
            (total["energy_j"], total["low_j"], total["high_j"], one["simulated"], one["complete"], one["boundary"])
            for one, total in zip(results, totals)
        )
    )
    assert sql("SELECT id FROM 'month/other_devices.parquet' WHERE left_out IS NOT NULL") == [("gpu1",)] * 2
    outer = sql("SELECT self_j, inclusive_j FROM 'month/regions.parquet' WHERE name = 'outer'")[0]
    assert outer == pytest.approx((4 * 180, 6 * 180), rel=0.01)
    by_node = "SELECT node, count(*) FROM 'month/devices.parquet' WHERE simulated GROUP BY 1 ORDER BY 1"
    assert sql(by_node) == [("n0", 4), ("n1", 4), ("n2", 4)]
    assert sql("SELECT sum(cost) FROM 'month/tenants.parquet'")[0][0] == pytest.approx(bill["total"]["cost"]["value"])
    assert sql("SELECT count(*) FROM 'month/requests.parquet'") == [(12,)]
    job = sql("SELECT epoch(started), command, job, host['launcher'] FROM 'month/runs.parquet' WHERE simulated")
    assert job == [(results[0]["started_unix_s"], ["./solver"], "1", "srun")]
    documented = re.search(r"```sql\n(.*?)```", (ROOT / "docs/tables.md").read_text(), re.S)[1]
    assert sum(row[2] for row in sql(documented)) * 3.6e6 == pytest.approx(sum(t["energy_j"] for t in totals[1:]))


def test_a_run_counts_once_and_later_calls_add_to_the_folder(tw):
    result, _ = simulated("sleep", "0.2", options=["-o", "run.twr"])
    tw.write_parquet("month", "run.twr", "result.json", write_log())
    assert sums()["devices"] == pytest.approx(result["total"]["energy_j"] + 3000, rel=1e-4)
    tw.write_parquet("month", "run.twr", node_factor=2)
    tw.write_parquet("month", tw.analyze("two.csv", sensor_model="a100"), write_log("twin.csv"))
    assert sums() == pytest.approx(dict.fromkeys(SUMS, 2 * result["total"]["energy_j"] + 6000), rel=1e-4)
    assert sql("SELECT count(*), count(DISTINCT run_id) FROM 'month/runs.parquet'") == [(3, 3)]


def test_logs_of_one_name_in_two_folders_are_two_runs(tw):
    for folder in ("a", "b"):
        Path(folder).mkdir()
    assert tw.to_arrow(write_log("a/log.csv"), write_log("b/log.csv"))["runs"].num_rows == 2


def test_writers_at_once_lose_no_run(tw):
    code = "import sys, truewatt; truewatt.write_parquet('month', sys.argv[1])"
    writers = [subprocess.Popen([sys.executable, "-c", code, write_log(f"{n}.csv")]) for n in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    assert sums() == pytest.approx(dict.fromkeys(SUMS, 9000), rel=1e-4)


def test_columns_and_types_do_not_depend_on_the_runs_and_are_documented(tw):
    empty, full = tw.to_arrow(), tw.to_arrow(write_log(), regions="regions.csv")
    paths = tw.write_parquet("month", "two.csv")
    page = (ROOT / "docs/tables.md").read_text()
    for name, table in empty.items():
        assert table.num_rows == 0 and table.schema == full[name].schema == pyarrow.parquet.read_schema(paths[name])
        assert all(f"`{column}`" in page for column in table.column_names if not re.match("inclusive|per_unit", column))


def test_regions_that_do_not_add_up_are_flagged(tw):
    write_log()
    whole, cut = (tw.analyze("two.csv", regions="regions.csv", to=end) for end in (None, 3))
    assert tw.to_arrow(whole, cut)["runs"]["regions_add_up"].to_pylist() == [True, False]


def test_a_measurement_keeps_its_names_and_work(tw):
    code = """if True:
        import sys, time, truewatt
        with truewatt.measure(simulate="v100") as measurement:
            for name in sys.argv[1:]:
                with truewatt.region(name) as region:
                    time.sleep(0.05)
                    region.count("tokens", 8)
        truewatt.write_parquet("month", measurement)"""
    output_of(sys.executable, "-c", code, *NAMES)
    found = sql("""SELECT name, amount * per_unit_j / inclusive_j FROM 'month/regions.parquet'
                   JOIN 'month/work.parquet' ON name = region""")
    assert dict(found) == pytest.approx(dict.fromkeys(NAMES, 1))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "bad.json"),
        ('{"schema": "truewatt.result/1", "tot', "bad.json is not a whole result"),
        ('{"schema": "truewatt.result/1"}', "bad.json is not a whole result"),
        ('{"schema": "truewatt.bench/1"}', "bad.json: it is a truewatt.bench/1"),
    ],
)
def test_a_bad_source_is_named_and_can_be_left_out(tw, text, words):
    if text:
        Path("bad.json").write_text(text)
    with pytest.raises(tw.Error, match=words):
        tw.write_parquet("month", write_log(), "bad.json")
    assert not Path("month").exists()
    errors = []
    assert tw.to_arrow("two.csv", "bad.json", on_error=errors.append)["runs"]["source"].to_pylist() == ["two.csv"]
    assert [words in error.cause for error in errors] == [True]


def test_misuse_is_refused(tw):
    output_of(PROGRAM, "analyze", write_log(), "--json", "two.json")
    with pytest.raises(tw.UsageError, match="pue would change nothing"):
        tw.to_arrow("two.json", pue=1.2, on_error=print)
    with pytest.raises(tw.UsageError, match="of a dict"):
        tw.to_arrow({"total": 1})
    with pytest.raises(tw.Error, match="cannot write the tables"):
        tw.write_parquet("two.csv", "two.json")


@pytest.mark.parametrize("is_parquet", [True, False])
def test_a_file_of_another_tool_is_left_alone(tw, is_parquet):
    Path("month").mkdir()
    theirs = Path("month/runs.parquet")
    pyarrow.parquet.write_table(pyarrow.table({"run_id": ["x"]}), theirs) if is_parquet else theirs.write_text("notes")
    before = theirs.read_bytes()
    with pytest.raises(tw.Error, match="runs.parquet is not a table"):
        tw.write_parquet("month", write_log())
    assert theirs.read_bytes() == before and {path.name for path in Path("month").iterdir()} == {".lock", theirs.name}


def test_pyarrow_is_optional(tw):
    code = "import sys; sys.modules['pyarrow'] = None; import truewatt; truewatt.to_arrow()"
    assert (
        "to fix: pip install pyarrow"
        in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.decode()
    )

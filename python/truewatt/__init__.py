"""How much energy GPU and CPU work really used, and how sure that figure is."""

from truewatt._bench import Benchmark, do_bench
from truewatt._errors import Error, UsageError
from truewatt._measure import Measurement, analyze, begin_window, end_window, measure
from truewatt._native import active
from truewatt._native import version as __version__
from truewatt._region import region
from truewatt._tables import to_arrow, write_parquet
from truewatt.results import Result, SoFar

__all__ = [
    "Benchmark",
    "Error",
    "Measurement",
    "Result",
    "SoFar",
    "UsageError",
    "__version__",
    "active",
    "analyze",
    "begin_window",
    "do_bench",
    "end_window",
    "measure",
    "region",
    "to_arrow",
    "write_parquet",
]

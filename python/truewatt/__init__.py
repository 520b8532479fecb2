"""How much energy GPU and CPU work really used, and how sure that figure is."""

from truewatt._errors import Error, UsageError
from truewatt._measure import Measurement, analyze, begin_window, end_window, measure
from truewatt._native import active, region
from truewatt._native import version as __version__
from truewatt.results import Result

__all__ = [
    "Error",
    "Measurement",
    "Result",
    "UsageError",
    "__version__",
    "active",
    "analyze",
    "begin_window",
    "end_window",
    "measure",
    "region",
]

"""Results as plain objects, whose attributes are the keys of the JSON result. An unknown figure is None."""

from __future__ import annotations

import base64
import difflib
import json
import reprlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from truewatt import _native
from truewatt._errors import Error, UsageError


class Energy(SimpleNamespace):
    energy_j: float | None
    low_j: float | None
    high_j: float | None
    raw_j: float | None


class Usage(Energy):
    mean_w: float | None
    peak_w: float | None
    tolerance: float
    resolved: bool


class SoFar(SimpleNamespace):
    energy_j: float
    low_j: float
    high_j: float
    watts: float
    duration_s: float
    simulated: bool


class Device(Usage):
    id: str
    kind: str
    name: str
    in_total: bool


class Channel(Usage):
    id: str
    device: str
    kind: str
    in_total: bool


class Region(Energy):
    name: str
    kind: str
    count: int
    duration_s: float
    mean_w: float | None
    per_call_j: float | None
    resolved: bool
    timing: str
    self: Energy


class Notice(SimpleNamespace):
    code: str
    message: str


_KINDS = {"total": Usage, "devices": Device, "channels": Channel, "regions": Region, "warnings": Notice}
_TABLES = ("regions", "devices", "channels", "occurrences", "requests", "tenants", "trials", "points", "warnings")


def _as_objects(value: Any, kind: type[SimpleNamespace] = SimpleNamespace) -> Any:
    if isinstance(value, list):
        return [_as_objects(item, kind) for item in value]
    if isinstance(value, dict):
        return kind(
            **{key: _as_objects(item, Energy if key == "self" else SimpleNamespace) for key, item in value.items()}
        )
    return value


class Result(SimpleNamespace):
    """Prints as the command's summary does, and in a notebook draws itself."""

    __slots__ = ("_plot",)  # apart from the attributes, so that it has no say in ==

    simulated: bool
    complete: bool
    boundary: str
    duration_s: float
    total: Usage
    devices: list[Device]
    channels: list[Channel]
    regions: list[Region]
    warnings: list[Notice]

    def __init__(self, as_json: str, as_text: str, plot: str | Callable[[], str] | None = None) -> None:
        fields = json.loads(as_json).items()
        super().__init__(**{key: _as_objects(value, _KINDS.get(key, SimpleNamespace)) for key, value in fields})
        self._json = as_json
        self._text = as_text
        self._plot = plot

    def __reduce__(self) -> tuple[type[Result], tuple[str, str]]:
        return Result, (self._json, self._text)

    def _repr_svg_(self) -> str | None:
        """None if the curve cannot be had."""
        if callable(self._plot):
            try:
                self._plot = self._plot()
            except Error:
                self._plot = None
        return self._plot

    def _repr_html_(self) -> str | None:
        """None for a benchmark or a sweep, which a notebook then shows as text."""
        svg = self._repr_svg_()
        # Notebooks strip inline SVG from pages that they do not trust, and keep images.
        url = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}" if svg else ""
        return _native.notebook_cell(self._json, url) or None

    def __repr__(self) -> str:
        return self._text

    def region(self, name: str) -> Region:
        """Raises a KeyError if there is none."""
        by_name = {region.name: region for region in self.regions}
        if name not in by_name:
            near = "".join(f"did you mean {one!r}? " for one in difflib.get_close_matches(name, by_name, 1))
            raise KeyError(f"there is no region {name!r}; {near}the regions are {reprlib.repr(list(by_name))}")
        return by_name[name]

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(self._json))

    def to_frame(self, table: str | None = None) -> Any:
        """A pandas frame of one of the result's lists: by default its points, trials, regions or devices."""
        table = table or next((name for name in ("points", "trials", "regions") if vars(self).get(name)), "devices")
        if table not in _TABLES:
            raise UsageError(f"there is no table {table!r}", f"use one of {', '.join(_TABLES)}")
        try:
            import pandas
        except ImportError as missing:
            raise Error("to_frame needs pandas", "pip install pandas") from missing
        frame = pandas.json_normalize(self.to_dict().get(table, []))
        return frame.assign(simulated=True) if self.simulated else frame

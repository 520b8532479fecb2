"""Real recordings of NVIDIA cards beside an external meter, from JimZeyuYang/GPU_Power_Benchmark (MIT)."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from .program import ROOT, Json, result_of

DATA = Path(os.environ.get("TRUEWATT_TEST_DATA", ROOT.parent / "shared"))
RECORDINGS = DATA / "recordings"
STAMP = "%Y/%m/%d %H:%M:%S.%f"

A100 = "period=101.2ms,lag=12.6ms,delay=-5.5ms,gain=0.963,offset=-2.4W"
RTX3090_INSTANT = "period=100ms,window=100ms,delay=-1ms,gain=0.9505,offset=-1.3W"
RTX3090_MEAN = "period=100ms,window=1100ms,delay=-3ms,gain=0.9505,offset=-1.3W"
K40M = "period=15.4ms,lag=53.4ms,delay=-4.8ms,gain=1.022,offset=0.6W"
CELLS = ("all kernels", "first 0.25 s", "first 1 s")


@dataclass(frozen=True)
class Row:
    run: str
    column: str
    model: str
    meter_j: tuple[float, float, float]  # for CELLS, from the meter's full-rate trace
    held_out: bool  # the model was fitted on another run

    @property
    def folder(self) -> Path:
        return RECORDINGS / self.run

    def in_own_calibration(self) -> list[float]:
        """`meter_j` with the card's gain and offset, which no user without a meter can take out."""
        terms = dict(term.split("=") for term in self.model.split(","))
        marks = [line.split(",")[1:] for line in (self.folder / "regions.csv").read_text().splitlines()[1:]]
        busy = sum(
            (datetime.strptime(end, STAMP) - datetime.strptime(start, STAMP)).total_seconds() for start, end in marks
        )
        gain, offset_w = float(terms["gain"]), float(terms["offset"].removesuffix("W"))
        return [gain * joules + offset_w * seconds for joules, seconds in zip(self.meter_j, (busy, 0.25, 1))]

    def figures(self, model: str | None) -> list[Json]:
        """truewatt's figure for each of CELLS."""
        regions = self.folder / "regions.csv"
        start = datetime.strptime(regions.read_text().splitlines()[1].split(",")[1], STAMP)
        figures = []
        for seconds in (0.25, 1):
            end = start + timedelta(seconds=seconds)
            result = result_of(
                "analyze",
                self.folder / "nvidia-smi.csv",
                *("--regions", str(regions), "--column", self.column),
                *(["--sensor-model", model] if model else []),
                *("--from", start.strftime(STAMP), "--to", end.strftime(STAMP)),
            )
            figures.append(result["total"])
        return [result["regions"][0], *figures]


ROWS = (
    Row("a100-square", "power.draw.instant", A100, (763.7, 34.7, 131.4), False),
    Row("a100-step", "power.draw.instant", A100, (1188.6, 48.6, 195.8), True),
    Row("rtx3090-square", "power.draw.instant", RTX3090_INSTANT, (1758.2, 61.2, 282.6), False),
    Row("rtx3090-square", "power.draw", RTX3090_MEAN, (1758.2, 61.2, 282.6), False),
    Row("rtx3090-step", "power.draw.instant", RTX3090_INSTANT, (2581.7, 92.7, 419.5), True),
    Row("rtx3090-step", "power.draw", RTX3090_MEAN, (2581.7, 92.7, 419.5), True),
    Row("k40m-step", "power.draw", K40M, (596.8, 25.1, 100.4), False),
)

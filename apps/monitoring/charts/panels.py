"""Readings in panels on one time axis, under a lane of warnings and faults."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from apps.core.charts import label, time_axis
from apps.grids.models import Grid
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.envelopes import Envelope
from gridgene.warning.runs import DEAD_VOLTAGE_PU

MAX_MARKS = 500
MARK_LANE = 0.09  # of the height, above the panels

Trace = dict[str, Any]


def layout_of(titles: Sequence[str], start: datetime, end: datetime) -> dict[str, Any]:
    """Stacked on one time axis. The first y axis is the lane of marks."""
    height = (1 - MARK_LANE) / len(titles)
    axes = {
        f"yaxis{panel + 2}": {
            "domain": [height * (len(titles) - panel - 1), height * (len(titles) - panel - 0.16)],
            "title": {"text": title},
            "fixedrange": True,
            "zeroline": False,
        }
        for panel, title in enumerate(titles)
    }
    return axes | {
        "yaxis": {"domain": [1 - MARK_LANE, 1], "visible": False, "fixedrange": True, "range": [-1.2, 1.2]},
        "xaxis": time_axis() | {"range": [start, end], "anchor": f"y{len(titles) + 1}"},
        "hovermode": "x",
        "showlegend": True,
    }


def live_range(voltages: Iterable[Envelope]) -> dict[str, Any]:
    """An outage runs off the bottom of a voltage axis. Fitting its zeros in would flatten all else."""
    values = np.concatenate([np.empty(0), *(side for one in voltages for side in (one.lows, one.highs))])
    values = values[~np.isnan(values)]
    live = values[values > DEAD_VOLTAGE_PU * values.max(initial=0)]
    if len(live) in (0, len(values)):
        return {}
    margin = max(np.ptp(live), live.max() / 100) / 4
    return {"range": [live.min() - margin, live.max() + margin / 3]}


def line(
    times: np.ndarray, values: np.ndarray, panel: int, name: str = "", colour: str = "--accent"
) -> Trace:
    return {
        "x": times,
        "y": values,
        "name": name,
        "yaxis": f"y{panel + 2}",
        "showlegend": False,
        "mode": "lines",
        "line": {"color": colour, "width": 1.2},
        "yhoverformat": ".5~g",
    }


def band(envelope: Envelope, panel: int, name: str = "", colour: str = "--accent") -> list[Trace]:
    """Plotly would fill across a gap, so the fill is closed shapes of its own, one for each unbroken run."""
    times = envelope.times
    if np.array_equal(envelope.lows, envelope.highs, equal_nan=True):
        return [
            line(times, envelope.lows, panel, name, colour) | {"mode": "lines+markers", "marker": {"size": 2}}
        ]
    runs = np.ma.clump_unmasked(np.ma.masked_invalid(envelope.lows))
    around = [part for run in runs for part in (times[run], times[run][::-1], times[run][:1])]
    values = [part for run in runs for part in (envelope.lows[run], envelope.highs[run][::-1], [np.nan])]
    fill = line(np.concatenate(around), np.concatenate(values), panel) | {
        "mode": "none",
        "fill": "toself",
        "fillcolor": "--accent-wash",
        "hoverinfo": "skip",
    }
    return [
        fill,
        line(times, envelope.lows, panel, f"{name} lowest".strip(), colour),
        line(times, envelope.highs, panel, f"{name} highest".strip(), colour),
    ]


def marks(grid: Grid, start: datetime, end: datetime) -> list[Trace]:
    warnings = grid.cases.filter(raised_at__range=(start, end), kind=EarlyWarning.Kind.WARNING)
    faults = grid.faults.filter(time__range=(start, end))
    traces = []
    for name, rows, field, symbol, colour, height in (
        ("Warning", warnings, "raised_at", "triangle-up", "--caution", 0.5),
        ("Fault", faults, "time", "x", "--alarm", -0.4),
    ):
        latest = rows.order_by(f"-{field}")[:MAX_MARKS]
        found = latest.values_list(field, "component__kind", "component__name")
        traces.append(
            {
                "name": name if len(found) < MAX_MARKS else f"{name} (the latest {MAX_MARKS})",
                "mode": "markers",
                "x": [time for time, _, _ in found],
                "y": [height] * len(found),
                "text": [label(f"{kind} {part}" if kind else "unnamed") for _, kind, part in found],
                "hovertemplate": "%{text}",
                "marker": {"symbol": symbol, "color": colour, "size": 9},
            }
        )
    return traces


def shade(start: datetime, end: datetime, colour: str = "--stroke") -> dict[str, Any]:
    return {
        "type": "rect",
        "yref": "paper",
        "x0": start,
        "x1": end,
        "y0": 0,
        "y1": 1 - MARK_LANE,
        "fillcolor": colour,
        "opacity": 0.13,
        "line": {"width": 0},
        "layer": "below",
    }

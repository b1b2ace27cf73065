"""The control room's charts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from apps.core.charts import AXIS_TITLES, Chart, label, time_axis, time_unit
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.monitoring.forms import Stretch
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.envelopes import Envelope, envelopes
from apps.monitoring.services.scorecard import Report
from apps.monitoring.services.status import Status
from gridgene import archive
from gridgene.readings import QUANTITIES, to_datetime
from gridgene.samples import Sampling
from gridgene.warning.matcher import Deviation
from gridgene.warning.runs import DEAD_VOLTAGE_PU
from gridgene.warning.scoring import Scorecard

QUANTITY_NAMES = dict(zip(QUANTITIES, ("voltage", "active power", "reactive power"), strict=True))
MOST_MARKS = 500
RUN_UP = 192  # readings before a warning: at 15 minutes, two daily cycles to compare with
AFTERMATH = 24
MARK_LANE = 0.09  # of the height, above the panels

Trace = dict[str, Any]


def history(status: Status, stretch: Stretch) -> Chart:
    """V, P and Q of one meter, or the range of all, under a lane of warnings and faults."""
    grid, start, end = status.grid, stretch.start, stretch.end
    [envelope] = envelopes(grid, start, end, [stretch.meter], status.live.sampling if status.live else None)
    bands = [trace for panel, quantity in enumerate(QUANTITIES) for trace in _band(envelope, quantity, panel)]
    layout = _panels(list(AXIS_TITLES.values()), start, end)
    layout["shapes"] = [
        _shade(max(period.starts_at, start), min(period.ends_at or end, end))
        for period in equipment(grid).periods
        if period.starts_at < end and (period.ends_at or end) > start
    ]
    layout["yaxis2"] |= _live_range(envelope, "v_pu")
    layout["uirevision"] = f"{start} {end}"
    subject = f"meter {stretch.meter}" if stretch.meter else "all meters"
    description = f"Voltage and power of {subject}, with warnings and faults marked"
    return Chart(description, [*bands, *_marks(grid, start, end)], layout, height=460)


def run_up(warning: EarlyWarning, channels: Sequence[Deviation]) -> Chart | None:
    """The readings before and during a warning. None if there are none."""
    sampling = archive.from_plain(warning.version.model.basis["catalogue"]["sampling"], Sampling)
    start, latest = warning.raised_at - RUN_UP * sampling.interval, warning.cleared_at or warning.revised_at
    until = latest + (AFTERMATH if warning.cleared_at else RUN_UP) * sampling.interval
    found = envelopes(warning.grid, start, until, [one.meter for one in channels], sampling)
    if not any(len(envelope.times) for envelope in found):
        return None
    newest = max(to_datetime(envelope.times[-1]) for envelope in found if len(envelope.times))
    end = newest + 3 * sampling.interval
    bands = [
        trace
        for panel, (envelope, channel) in enumerate(zip(found, channels, strict=True))
        for trace in _band(envelope, channel.quantity, panel)
    ]
    titles = [f"Meter {label(one.meter[:10])}<br>{AXIS_TITLES[one.quantity]}" for one in channels]
    layout = _panels(titles, start, end)
    for panel, (envelope, channel) in enumerate(zip(found, channels, strict=True)):
        layout[f"yaxis{panel + 2}"] |= _live_range(envelope, channel.quantity)
    layout["shapes"] = [_shade(warning.raised_at, warning.cleared_at or end, "--alarm")]
    description = "The readings that moved most, before and during the warning"
    traces = [*bands, *_marks(warning.grid, start, end)]
    return Chart(description, traces, layout, height=150 + 100 * len(channels))


def budget(report: Report) -> Chart:
    times, counts = zip(
        (report.start, 0), *report.false_so_far, (report.end, report.false_count), strict=True
    )
    traces = [
        {"name": "False warnings", "x": times, "y": counts, "mode": "lines", "line": {"shape": "hv"}},
        {
            "name": "Budget",
            "x": [report.start, report.end],
            "y": [0, round(report.allowance, 1)],
            "mode": "lines",
            "line": {"dash": "dot", "color": "--stroke"},
        },
    ]
    layout = {"xaxis": time_axis(), "yaxis": {"rangemode": "tozero"}}
    return Chart("False warnings so far, against the budget", traces, layout, height=260)


def lead_times(card: Scorecard) -> Chart | None:
    warned = [one for one in card.foreseeable if one.lead_time is not None]
    if not warned:
        return None
    unit, length = time_unit(max(one.lead_time or timedelta() for one in warned))
    traces = [
        {
            "name": name,
            "mode": "markers",
            "x": [one.fault.time for one in group],
            "y": [(one.lead_time or timedelta()) / length for one in group],
            "text": [label(one.fault.component or "unnamed") for one in group],
            "marker": {"size": 9, "symbol": symbol, "color": colour},
        }
        for name, symbol, colour, group in (
            ("Right component", "circle", "--accent", [one for one in warned if one.right]),
            ("Another", "diamond-open", "--caution", [one for one in warned if not one.right]),
        )
    ]
    layout = {
        "xaxis": time_axis(),
        "yaxis": {"rangemode": "tozero", "title": {"text": unit}},
        "showlegend": True,
    }
    return Chart("The lead time of each fault that was warned of", traces, layout, height=260)


def _panels(titles: Sequence[str], start: datetime, end: datetime) -> dict[str, Any]:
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


def _live_range(envelope: Envelope, quantity: str) -> dict[str, Any]:
    """An outage runs off the bottom of a voltage axis. Fitting its zeros in would flatten all else."""
    voltages = np.concatenate([envelope.lows[:, 0], envelope.highs[:, 0]])
    live = voltages[voltages >= DEAD_VOLTAGE_PU]
    if quantity != "v_pu" or not len(live) or not (voltages < DEAD_VOLTAGE_PU).any():
        return {}
    margin = max(np.ptp(live), 0.01) / 4
    return {"range": [live.min() - margin, live.max() + margin / 3]}


def _band(envelope: Envelope, quantity: str, panel: int) -> list[Trace]:
    """Plotly would fill across a gap, so the fill is closed shapes of its own, one for each unbroken run."""
    lows, highs = (side[:, QUANTITIES.index(quantity)] for side in (envelope.lows, envelope.highs))
    common = {"yaxis": f"y{panel + 2}", "showlegend": False, "mode": "lines"}
    line = common | {"x": envelope.times, "line": {"color": "--accent", "width": 1.2}, "yhoverformat": ".4~g"}
    if np.array_equal(lows, highs, equal_nan=True):
        return [line | {"y": lows, "name": "", "mode": "lines+markers", "marker": {"size": 2}}]
    runs = np.ma.clump_unmasked(np.ma.masked_invalid(lows))
    outline = [(envelope.times[run], lows[run], highs[run]) for run in runs]
    fill = common | {
        "x": np.concatenate([part for times, _, _ in outline for part in (times, times[::-1], times[:1])]),
        "y": np.concatenate([part for _, low, high in outline for part in (low, high[::-1], [np.nan])]),
        "mode": "none",
        "fill": "toself",
        "fillcolor": "--accent-wash",
        "hoverinfo": "skip",
    }
    return [fill, line | {"y": lows, "name": "lowest"}, line | {"y": highs, "name": "highest"}]


def _marks(grid: Grid, start: datetime, end: datetime) -> list[Trace]:
    warnings = grid.cases.filter(raised_at__range=(start, end), kind=EarlyWarning.Kind.WARNING)
    faults = grid.faults.filter(time__range=(start, end))
    traces = []
    for name, rows, field, symbol, colour, height in (
        ("Warning", warnings, "raised_at", "triangle-up", "--caution", 0.5),
        ("Fault", faults, "time", "x", "--alarm", -0.4),
    ):
        latest = rows.order_by(f"-{field}")[:MOST_MARKS]
        found = latest.values_list(field, "component__kind", "component__name")
        traces.append(
            {
                "name": name if len(found) < MOST_MARKS else f"{name} (the latest {MOST_MARKS})",
                "mode": "markers",
                "x": [time for time, _, _ in found],
                "y": [height] * len(found),
                "text": [label(f"{kind} {part}" if kind else "unnamed") for _, kind, part in found],
                "hovertemplate": "%{text}",
                "marker": {"symbol": symbol, "color": colour, "size": 9},
            }
        )
    return traces


def _shade(start: datetime, end: datetime, colour: str = "--stroke") -> dict[str, Any]:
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

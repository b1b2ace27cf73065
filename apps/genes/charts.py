"""The charts of genes, prunings and backtests."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from apps.core.charts import AXIS_TITLES, Chart, label, time_axis, time_unit
from gridgene.readings import Channel, Quantity
from gridgene.samples import Samples
from gridgene.warning.matcher import Deviation

if TYPE_CHECKING:
    from gridgene.warning.backtest import Trial
    from gridgene.warning.curation.pruning import SizeTrial

_SYMBOLS = ("circle", "square", "diamond", "triangle-up")
_SHARE_AXIS = {"tickformat": ".0%", "range": [-0.03, 1.03]}


def source_readings(
    samples: Samples, channels: Sequence[Deviation], start: datetime, time: datetime
) -> Chart:
    """A panel for each channel, up to a fault. The stretch from `start` is shaded."""
    traces, layout = [], dict[str, Any](showlegend=False, hovermode="x")
    for panel, channel in enumerate(channels):
        axis, height = str(panel + 1).removeprefix("1"), 1 / len(channels)
        column = samples.catalogue.channel_index[
            Channel(channel.meter, Quantity(channel.quantity), channel.phase)
        ]
        line = {"mode": "lines", "line": {"color": "--accent", "width": 1.4}, "name": ""}
        traces.append({"x": samples.times, "y": samples.values[:, column], "yaxis": f"y{axis}", **line})
        layout[f"yaxis{axis}"] = {
            "domain": [max(0, 1 - height * (panel + 0.88)), 1 - height * panel],
            "title": {
                "text": f"{label(channel.meter[:16])} {channel.phase}<br>{AXIS_TITLES[channel.quantity]}"
            },
            "zeroline": False,
        }
        layout["xaxis"] = time_axis() | {"anchor": f"y{axis}"}
    across = {"yref": "paper", "y0": 0, "y1": 1, "x1": time}
    layout["shapes"] = [
        {
            "type": "rect",
            "x0": start,
            "fillcolor": "--faint",
            "line": {"width": 0},
            "layer": "below",
            **across,
        },
        {"type": "line", "x0": time, "line": {"color": "--alarm", "width": 2}, **across},
    ]
    return Chart("The readings that led up to the fault", traces, layout, height=80 + 100 * len(channels))


def accuracy_by_size(curve: Sequence["SizeTrial"], chosen: "SizeTrial") -> Chart:
    sizes = [trial.size for trial in curve]
    interval = {
        "name": "95% interval",
        "x": [*sizes, *reversed(sizes)],
        "y": [*(trial.low for trial in curve), *(trial.high for trial in reversed(curve))],
        "mode": "none",
        "fill": "toself",
        "fillcolor": "--accent-wash",
        "hoverinfo": "skip",
    }
    accuracy = {
        "name": "Named rightly",
        "x": sizes,
        "y": [trial.right / trial.faults for trial in curve],
        "mode": "lines+markers",
        "line": {"color": "--accent"},
    }
    proposed = {
        "name": "Proposed",
        "x": [chosen.size],
        "y": [chosen.right / chosen.faults],
        "mode": "markers",
        "marker": {"symbol": "circle-open", "size": 18, "color": "--text", "line": {"width": 2}},
    }
    layout = {
        "xaxis": {"type": "log", "tickvals": sizes, "title": {"text": "Observed and merged genes"}},
        "yaxis": {"tickformat": ".0%"},
    }
    return Chart("Held-out accuracy against the size of the table", [interval, accuracy, proposed], layout)


def trade_off(trials: Sequence["Trial"], budget_per_week: float) -> Chart:
    """The large mark of each curve is the threshold that was used."""
    traces = []
    for trial, symbol in zip(trials, _SYMBOLS, strict=False):
        points = [point for point in trial.curve if point.false_per_week is not None]
        traces.append(
            {
                "name": trial.name.capitalize(),
                "x": [point.false_per_week for point in points],
                "y": [point.total.accuracy for point in points],
                "text": [f"{point.factor:g} × the threshold" for point in points],
                "mode": "lines+markers",
                "marker": {"symbol": symbol, "size": [14 if point.factor == 1 else 6 for point in points]},
                "xhoverformat": ".3~r",
            }
        )
    budget = {"type": "line", "x0": budget_per_week, "x1": budget_per_week, "yref": "paper", "y0": 0, "y1": 1}
    # A logarithmic axis could not show a point with no false warning.
    widest = max(4 * budget_per_week, *(1.15 * (trial.scorecard.false_per_week or 0) for trial in trials))
    layout = {
        "xaxis": {"title": {"text": "False warnings a week"}, "range": [-widest / 40, widest]},
        "yaxis": _SHARE_AXIS | {"title": {"text": "Right component"}},
        "shapes": [budget | {"line": {"dash": "dot", "color": "--stroke", "width": 1.5}}],
        "showlegend": True,
    }
    return Chart("The share of faults named rightly, against false warnings a week", traces, layout, 320)


def lead_times(trials: Sequence["Trial"]) -> Chart | None:
    leads = [
        [one.lead_time for one in trial.scorecard.foreseeable if one.right and one.lead_time]
        for trial in trials
    ]
    if not any(leads):
        return None
    unit, length = time_unit(max(lead for own in leads for lead in own))
    traces = [
        {
            "name": trial.name.capitalize(),
            "type": "box",
            "x": [lead / length for lead in own],
            "boxpoints": "all",
            "pointpos": 0,
            "jitter": 0.6,
            "marker": {"size": 4},
            "line": {"width": 1},
        }
        for trial, own in zip(trials, leads, strict=True)
    ]
    layout = {
        "xaxis": {"title": {"text": f"{unit.capitalize()} before the fault"}, "rangemode": "tozero"},
        "yaxis": {"autorange": "reversed"},
        "showlegend": False,
    }
    return Chart("The lead times of the warnings that named the right component", traces, layout, 320)

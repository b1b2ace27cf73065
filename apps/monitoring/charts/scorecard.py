"""The charts of a scorecard."""

from datetime import timedelta

from apps.core.charts import Chart, label, time_axis, time_unit
from apps.monitoring.services.scorecard import Report
from gridgene.warning.scoring import Scorecard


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

"""The charts of a recording's waveforms, of a failing site and of a model's accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from django.utils import timezone
from django.utils.html import escape

from apps.core.charts import Chart
from apps.diagnoses.models import Diagnosis, RecordFiles, Recording
from apps.diagnoses.services.files import choice_of, is_large, read_record
from apps.diagnoses.services.phasors import measurements_of
from gridgene import archive
from gridgene.diagnosis.recordings.traces import Trace, Traces, traces_of
from gridgene.errors import InputError

PHASE_COLOURS = {"A": "--accent", "B": "--caution", "C": "--text"}
CYCLES_SHOWN = (-7, 14)  # about the onset, until the user zooms
PANEL_PX, BIT_PX, GAP_PX = 210, 26, 18
OVERLAID = 12  # a site's latest
SCORES = {
    "state": "Fault or none",
    "fault_type": "Type",
    "exact": "Exact section",
    "within_one": "Within one section",
    "covered": "Among the candidates",
}
_CHARTED = ("exact", "within_one", "fault_type")


def waveforms(recording: Recording) -> Chart | None:
    """Its voltages, currents and status bits, one above another on one time axis."""
    windows = recording.windows or {}
    onset_s = windows.get("onset_s") or recording.description["onset_s"] or 0
    if (drawn := _traces(recording, onset_s)) is None:
        return None
    shown_s = np.clip(onset_s + np.array(CYCLES_SHOWN) / drawn.frequency_hz, 0, drawn.duration_s)
    panels = [
        (PANEL_PX, *_phases(some, unit)) for some, unit in ((drawn.volts, "V"), (drawn.amps, "A")) if some
    ]
    if drawn.bits:
        panels.append((BIT_PX * len(drawn.bits), *_bits(drawn.bits)))
    total = sum(height + GAP_PX for height, _, _ in panels) - GAP_PX
    shaded = windows and not recording.description.get("self_clearing")
    layout: dict[str, Any] = {
        "hovermode": "x unified",
        "shapes": [_shaded(name, windows[name]) for name in ("before", "during") if shaded],
    }
    traces = []
    top = total
    for number, (height, lines, axis) in enumerate(panels, 1):
        suffix = str(number) * (number > 1)
        layout[f"yaxis{suffix}"] = axis | {
            "domain": [(top - height) / total, top / total],
            "gridcolor": "--line",
        }
        layout["xaxis"] = {
            "title": {"text": "ms from the record's start"},
            "range": 1000 * shown_s,
            "anchor": f"y{suffix}",
        }
        traces += [line | {"yaxis": f"y{suffix}", "showlegend": number == 1} for line in lines]
        top -= height + GAP_PX
    return Chart(f"The waveforms at meter {recording.meter}", traces, layout, total + 110)


def _traces(recording: Recording, onset_s: float) -> Traces | None:
    if is_large(recording):
        stored = RecordFiles.objects.values_list("traces", flat=True).get(pk=recording.pk)
        return archive.from_plain(stored, Traces) if stored else None
    try:
        return traces_of(read_record(recording), choice_of(recording), onset_s)
    except InputError:
        return None


def _phases(traces: Sequence[Trace], unit: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    values = [np.array(trace.values, float) for trace in traces]
    peak = max(np.nanmax(abs(one), initial=0) for one in values)
    size = 1000 if peak >= 2000 else 1
    lines = [
        {
            "name": f"Phase {trace.name}",
            "legendgroup": trace.name,
            "x": trace.times_ms,
            "y": (one / size).round(3),
            "mode": "lines",
            "line": {"color": PHASE_COLOURS[trace.name], "width": 1.3},
        }
        for trace, one in zip(traces, values, strict=True)
    ]
    return lines, {"title": {"text": "k" * (size > 1) + unit}, "range": np.array([-1.05, 1.25]) * peak / size}


def _bits(traces: Sequence[Trace]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    lines = [
        {
            "x": trace.times_ms,
            "y": 0.6 * np.array(trace.values, float) - row,
            "mode": "lines",
            "hoverinfo": "skip",
            "line": {"shape": "hv", "color": "--text", "width": 1.5},
        }
        for row, trace in enumerate(traces)
    ]
    names = [escape(trace.name[:16]) for trace in traces]  # Plotly reads tags in a label.
    return lines, {
        "tickvals": -np.arange(len(traces)),
        "ticktext": names,
        "fixedrange": True,
        "zeroline": False,
        "automargin": True,
    }


def overlay(events: Sequence[Diagnosis]) -> Chart | None:
    """Each flashover's current from its strike, with those of a negative crest turned over."""
    traces = []
    shown = events[-OVERLAID:]
    for event in shown:
        measurements = measurements_of(event)
        for transient in measurements.transients[-1:] if measurements else ():
            amps = transient.amps[:, transient.flashover.fault_type.phases[0]]
            times_s = np.arange(len(amps)) / (transient.per_cycle * transient.frequency_hz)
            is_latest = event is shown[-1]
            traces.append(
                {
                    "name": f"{timezone.localtime(event.raised_at):%d %b %H:%M}",
                    "x": (1000 * (times_s + transient.start_s - transient.flashover.start_s)).round(2),
                    "y": (amps * np.sign(amps[abs(amps).argmax()])).round(),
                    "mode": "lines",
                    "line": {"color": "--alarm" if is_latest else "--muted", "width": 2 if is_latest else 1},
                }
            )
    layout = {
        "xaxis": {"title": {"text": "ms from the strike"}, "range": [-3, 20]},
        "yaxis": {"title": {"text": "A"}},
        "showlegend": False,
    }
    return Chart("The fault currents, overlaid", traces, layout, 260) if traces else None


def course(events: Sequence[Diagnosis], failure: Diagnosis | None) -> Chart:
    traces = [
        {
            "name": name,
            "x": [f"{timezone.localtime(event.raised_at):%Y-%m-%d %H:%M:%S}" for event in some],
            "y": [
                round((event.self_clearing or event.figures or {}).get("peak_amps") or 0) for event in some
            ],
            "mode": "markers",
            "marker": {"symbol": symbol, "size": 11, "color": colour},
            "cliponaxis": False,
        }
        for name, some, symbol, colour in (
            ("Flashover", events, "circle", "--caution"),
            ("Lasting fault", [failure] if failure else [], "x", "--alarm"),
        )
        if some
    ]
    layout = {
        "xaxis": {"type": "date", "title": {"text": timezone.get_current_timezone_name()}},
        "yaxis": {"title": {"text": "Peak current, A"}, "rangemode": "tozero"},
    }
    return Chart("The site's events over time", traces, layout, 260)


def _shaded(name: str, window: dict[str, float]) -> dict[str, Any]:
    return {
        "type": "rect",
        "layer": "below",
        "x0": 1000 * window["start_s"],
        "x1": 1000 * window["end_s"],
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "fillcolor": "--accent-wash",
        "line": {"width": 0},
        "label": {
            "text": name.capitalize(),
            "textposition": "top center",
            "padding": 2,
            "font": {"color": "--text"},
        },
    }


def accuracy(subject: str, names: Sequence[str], scores: Sequence[dict[str, Any]]) -> Chart:
    traces = [
        {"name": SCORES[name], "x": names, "y": [one[name] for one in scores], "mode": "lines+markers"}
        | {"marker": {"symbol": symbol, "size": 8}, "cliponaxis": False}
        for name, symbol in zip(_CHARTED, ("circle", "square", "diamond"), strict=True)
    ]
    layout = {
        "xaxis": {"type": "category", "title": {"text": subject.capitalize()}, "fixedrange": True},
        "yaxis": {"tickformat": ".0%", "range": [0, 1.02], "fixedrange": True},
        "hovermode": "x unified",
    }
    return Chart(f"Accuracy by {subject}", traces, layout)

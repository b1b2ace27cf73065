"""The charts of a recording's waveforms and of a model's accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from apps.core.charts import Chart
from apps.diagnoses.models import Recording
from apps.diagnoses.services.files import choice_of, read_record
from gridgene.diagnosis.channels import voltage_sets
from gridgene.diagnosis.recordings.waveform import NoWaveform, Waveform, phase_waveform
from gridgene.phasors import PHASES

PHASE_COLOURS = ("--accent", "--caution", "--text")
WHOLE_SAMPLES = 6000  # around the onset; the rest of a longer record is drawn by its peaks
PEAK_STRETCHES = 2000
CYCLES_SHOWN = (-7, 14)  # about the onset, until the user zooms
SCORES = {
    "state": "Fault or none",
    "fault_type": "Type",
    "exact": "Exact section",
    "within_one": "Within one section",
    "covered": "Among the candidates",
}
_CHARTED = ("exact", "within_one", "fault_type")


def waveforms(recording: Recording) -> Chart | None:
    record = read_record(recording)
    if (choice := choice_of(recording) or next(iter(voltage_sets(record)), None)) is None:
        return None
    try:
        waveform = phase_waveform(record, choice)
    except NoWaveform:
        return None
    windows = recording.windows or {}
    onset_s = windows.get("onset_s") or recording.description["onset_s"] or 0
    peak = np.nanmax(abs(waveform.volts), initial=0)
    unit, size = ("kV", 1000) if peak >= 2000 else ("V", 1)
    traces = []
    for at in np.flatnonzero(waveform.present).tolist():
        kept = _drawn(waveform, at, onset_s)
        traces.append(
            {
                "name": f"Phase {PHASES[at]}",
                "x": (1000 * waveform.times_s[kept]).round(3),
                "y": (waveform.volts[kept, at] / size).round(3),
                "mode": "lines",
                "line": {"color": PHASE_COLOURS[at], "width": 1.3},
            }
        )
    shown_s = np.clip(onset_s + np.array(CYCLES_SHOWN) / waveform.frequency_hz, 0, waveform.times_s[-1])
    slider = {"visible": True, "thickness": 0.12, "bgcolor": "--sunken"}
    layout = {
        "xaxis": {
            "title": {"text": "ms from the record's start"},
            "range": 1000 * shown_s,
            "rangeslider": slider,
        },
        "yaxis": {"title": {"text": unit}, "range": np.array([-1.05, 1.25]) * peak / size},
        "hovermode": "x unified",
        "shapes": [_shaded(name, windows[name]) for name in ("before", "during") if windows],
    }
    return Chart(f"The phase voltages at meter {recording.meter}", traces, layout, 400)


def _drawn(waveform: Waveform, phase: int, onset_s: float) -> np.ndarray:
    """The samples to draw. A stretch with a gap keeps one of its missing values, which breaks the line."""
    volts = waveform.volts[:, phase]
    first = max(min(waveform.index(onset_s) - WHOLE_SAMPLES // 4, len(volts) - WHOLE_SAMPLES), 0)
    whole = np.arange(first, min(first + WHOLE_SAMPLES, len(volts)))
    length = -(-len(volts) // PEAK_STRETCHES)
    stretches = volts[: len(volts) // length * length].reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    return np.unique(
        np.concatenate([whole, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])
    )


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

"""Charts for `parts/chart.html`. They are Plotly's JSON; `charts.js` draws them in the page's colours."""

import html
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from django.utils import timezone

from gridgene.readings import Quantity

AXIS_TITLES: dict[str, str] = {
    Quantity.V_PU: "V, pu",
    Quantity.P_MW: "P, MW",
    Quantity.Q_MVAR: "Q, Mvar",
    Quantity.VOLTS: "V, volts",
    Quantity.AMPS: "I, amperes",
    Quantity.KW: "P, kW",
    Quantity.KVAR: "Q, kvar",
    Quantity.KWH: "kWh",
    Quantity.KVARH: "kvarh",
    Quantity.KWH_REGISTER: "kWh register",
    Quantity.KVARH_REGISTER: "kvarh register",
    Quantity.TAP: "Tap",
    Quantity.SWITCH: "Closed",
}


@dataclass(frozen=True)
class Chart:
    """Values may be arrays and aware datetimes. A colour may be a CSS variable's name, such as `--alarm`.

    Plotly reads labels as HTML, so pass every text of a user's through `label`.
    """

    description: str  # for those who cannot see it
    traces: Sequence[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 300

    @property
    def json(self) -> str:
        return json.dumps({"data": self.traces, "layout": self.layout}, default=_plain, allow_nan=False)


def label(text: object) -> str:
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def time_axis() -> dict[str, Any]:
    """Plotly knows no zones, so times are drawn in the user's, which the axis names."""
    return {"type": "date", "title": {"text": timezone.get_current_timezone_name()}}


def time_unit(longest: timedelta) -> tuple[str, timedelta]:
    """The name and length of the unit for an axis of durations."""
    name = next((name for name in ("hours", "minutes") if longest > timedelta(**{name: 2})), "seconds")
    return name, timedelta(**{name: 1})


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return timezone.localtime(value).replace(tzinfo=None).isoformat()
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        times = pl.Series(value).dt.replace_time_zone("UTC")
        return (
            times.dt.convert_time_zone(timezone.get_current_timezone_name()).dt.strftime("%F %T%.f").to_list()
        )
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.ma.masked_invalid(value.astype(float).round(6)).tolist()
    return value.tolist()

"""One file of a preview, as `history/file.html` shows it."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.utils import timezone

from apps.history.forms.imports import LAYOUTS
from gridgene.formats.options import Role
from gridgene.readings import QUANTITIES

COLUMNS_SHOWN = 30
ROWS_SHOWN = 5
SCALES_SHOWN = 4
_SOURCES = {
    "meter": ", as listed",
    "network": ", by the network",
    "option": ", as you said",
    "guess": ", a guess",
}
_FORMATS = {"text": "Text", "parquet": "Parquet"}


def for_page(file: dict[str, Any]) -> dict[str, Any]:
    """The columns that are used come first."""
    rows = file["first_rows"][:ROWS_SHOWN]
    columns = file["columns"]
    places = range(min(len(columns), max(map(len, rows), default=len(columns))))
    shown = sorted(places, key=lambda place: columns[place]["role"] == Role.IGNORED)[:COLUMNS_SHOWN]
    scales = _scales(file)
    reported = [name for name in file.get("measurands", ()) if name not in QUANTITIES]
    return file | {
        "format": file["storage"] and _FORMATS.get(file["storage"]["format"], "Workbook"),
        "layout": LAYOUTS.get(file["layout"]),
        "scales": scales[:SCALES_SHOWN],
        "other_scales": len(scales[SCALES_SHOWN:]),
        "reported": reported,
        "more_columns": len(places) - len(shown),
        "headings": [columns[place] | {"reading": _reading(columns[place])} for place in shown],
        "first_rows": [[row[place] if place < len(row) else "" for place in shown] for row in rows],
        "first_readings": [
            one | {"time": _precise(one["time"]), "reported": list(map(one.get("values", {}).get, reported))}
            for one in file["first_readings"][:ROWS_SHOWN]
        ],
    }


def _scales(file: dict[str, Any]) -> list[dict[str, Any]]:
    """Each nominal voltage and where it came from, the commonest first."""
    sources = file.get("nominal_sources", {})
    counts = Counter((round(volts, 1), sources.get(meter)) for meter, volts in file["nominal_volts"].items())
    return [
        {"volts": volts, "source": _SOURCES.get(source, ""), "meters": count}
        for (volts, source), count in counts.most_common()
    ]


def _reading(column: dict[str, str]) -> str:
    where = column["meter"] and f"at {column['meter']}", column["phase"] and f"phase {column['phase']}"
    return ", ".join(filter(None, [column["role"].replace("_", " "), column["unit"], *where]))


def _precise(text: str) -> str:
    time = timezone.localtime(datetime.fromisoformat(text))
    fraction = f".{time:%f}".rstrip("0").rstrip(".")
    return f"{time:%Y-%m-%d %H:%M:%S}{fraction} {time:%Z}"

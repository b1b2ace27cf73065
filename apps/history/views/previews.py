"""One file of a preview, as `history/file.html` shows it."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from apps.history.forms.imports import LAYOUTS
from gridgene.formats.options import Role

COLUMNS_SHOWN = 30
ROWS_SHOWN = 5
_FORMATS = {"text": "Text", "parquet": "Parquet"}


def for_page(file: dict[str, Any]) -> dict[str, Any]:
    """The columns that are used come first."""
    rows, columns = file["first_rows"][:ROWS_SHOWN], file["columns"]
    places = range(min(len(columns), max(map(len, rows), default=len(columns))))
    shown = sorted(places, key=lambda place: columns[place]["role"] == Role.IGNORED)[:COLUMNS_SHOWN]
    return file | {
        "format": file["storage"] and _FORMATS.get(file["storage"]["format"], "Workbook"),
        "layout": LAYOUTS.get(file["layout"]),
        "nominal_volts": sorted(set(map(round, file["nominal_volts"].values()))),
        "headings": [columns[place] | {"reading": _reading(columns[place])} for place in shown],
        "first_rows": [[row[place] if place < len(row) else "" for place in shown] for row in rows],
        "first_readings": [
            one | {"time": _precise(one["time"])} for one in file["first_readings"][:ROWS_SHOWN]
        ],
    }


def _reading(column: dict[str, str]) -> str:
    where = column["meter"] and f"at {column['meter']}", column["phase"] and f"phase {column['phase']}"
    return ", ".join(filter(None, [column["role"].replace("_", " "), column["unit"], *where]))


def _precise(text: str) -> str:
    time = timezone.localtime(datetime.fromisoformat(text))
    fraction = f".{time:%f}".rstrip("0").rstrip(".")
    return f"{time:%Y-%m-%d %H:%M:%S}{fraction} {time:%Z}"

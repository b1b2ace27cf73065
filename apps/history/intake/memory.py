"""What a user said about a file holds for the grid's later files with the same columns, and no others."""

from contextlib import suppress
from functools import cache
from typing import Any

from apps.history.intake.batch import READ_OPTIONS, Batch, read_options
from apps.history.models import Import
from gridgene.errors import InputError
from gridgene.formats.options import Layout
from gridgene.formats.tables.rows import Sheet
from gridgene.formats.tables.table import choose_table, sheets_of

IMPORTS_RECALLED = 200


def headings_of(shown: dict[str, Any]) -> list[str]:
    """Of a preview's first table. Its tags, which follow its columns, vary from file to file."""
    first = next(iter(shown["files"]), None)
    return (
        [column["name"] for column in first["columns"][: len(first["first_rows"][0])]]
        if first and first["first_rows"]
        else []
    )


def recall(batch: Batch) -> dict[str, Any]:
    """The options of the latest import, not since undone, of a table like the batch's first."""
    row = batch.row
    earlier = Import.objects.filter(
        utility=row.utility_id, grid=row.grid_id, kind=row.kind, imported_at__isnull=False
    )
    layouts: dict[tuple[str, ...], dict[str, Any]] = {}
    latest = earlier.order_by("-imported_at").values_list("headings", "options", "preview__files__0__layout")
    for headings, options, layout in latest[:IMPORTS_RECALLED]:
        layouts.setdefault(tuple(headings or ()), _lasting(options, layout))

    @cache
    def sheets(encoding: str, sheet: str) -> list[Sheet]:
        return sheets_of(batch.files[0], read_options({"encoding": encoding, "sheet": sheet}, "UTC"))

    for headings, options in layouts.items():
        if headings and options:
            with suppress(InputError):
                found = sheets(options.get("encoding", ""), options.get("sheet", ""))
                if choose_table("", found, set(headings).__contains__).columns == headings:
                    return options
    return {}


def _lasting(options: dict[str, Any], layout: str | None) -> dict[str, Any]:
    """Those that are about the layout, and not about one file's meter or one network's date."""
    own = {"meter", "nominal_volts"} if layout == Layout.ONE_METER else set()
    return {name: value for name, value in options.items() if name in {*READ_OPTIONS, "feeders"} - own}

"""Rows from a database or a broker travel as one CSV file, which the server reads as it would any export."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from gridgene.collector.outbox import Outbox, Parcel

FILE_NAME = "collected-rows.csv"


def write_rows(folder: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (folder / FILE_NAME).open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def set_row_aside(outbox: Outbox, parcel: Parcel, row: int | None, cause: str) -> bool:
    """Take a refused row out of a parcel of rows, so that the others can go. The header is row 1.

    Gives False if the parcel is a file of the user's, or has no other row.
    """
    path = parcel.folder / FILE_NAME
    if row is None or not path.exists():
        return False
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    if len(rows) < 2 or not 2 <= row <= len(rows) + 1:
        return False
    refused = rows.pop(row - 2)
    with outbox.packing() as rest, outbox.packing() as single:
        write_rows(rest, header, rows)
        write_rows(single, header, [refused])
        outbox.replace(parcel, rest, failures=parcel.failures + 1)
        outbox.add(single, f"the row {', '.join(refused)}"[:200], cause=cause)
    return True

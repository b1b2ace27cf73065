"""Signs that a file was read, but not as its author meant it. Each is a question to the user."""

from collections.abc import Sequence

import numpy as np

from gridgene.formats.history.energy import looks_like_register
from gridgene.formats.history.headings import is_canonical
from gridgene.formats.history.mapping import chosen_columns
from gridgene.formats.history.report import HistoryReport
from gridgene.formats.history.units import MEASURED_AS, REGISTER_OF
from gridgene.formats.names import folded, quoted
from gridgene.formats.options import Column, Layout, ReadOptions, Role
from gridgene.formats.tables.table import Table
from gridgene.readings import INTERVAL_ENERGIES, MEASURANDS, Readings

_MIN_SPACING = np.timedelta64(23, "h")  # of times that are only dates, on the day that clocks go forward


def check_energies(table: Table, columns: Sequence[Column], readings: Readings, options: ReadOptions) -> None:
    """A running total that is taken for each interval's energy gives thousands of times the load."""
    for measurand in readings.measurands:
        role = MEASURED_AS[measurand.quantity][0]
        if measurand.quantity not in INTERVAL_ENERGIES:
            continue
        for column in [column for column in columns if column.role == role][:1]:
            is_stated = column.name in MEASURANDS or folded(column.name) in chosen_columns(options)
            if not (is_stated or is_canonical(column.name)) and looks_like_register(readings, measurand):
                cause = (
                    f"{quoted(column.name)} only ever rises; say whether it is {REGISTER_OF[role]} or {role}"
                )
                raise table.error(cause, field="columns")


def check_repeats(table: Table, report: HistoryReport, readings: Readings, options: ReadOptions) -> None:
    """Where many rows share a meter and a time, a column that was passed over may tell them apart."""
    chosen = chosen_columns(options)
    spare = [one for one in report.columns if one.role == Role.IGNORED and folded(one.name) not in chosen]
    if report.rows_merged < report.rows_kept / 2 or not spare:
        return
    names = ", ".join(quoted(column.name) for column in spare[:6])
    if report.layout == Layout.ONE_METER and not (options.layout or options.meter):
        cause = "many rows share a time; say which column names the meter, or that the layout is one-meter"
        raise table.error(cause, field="columns")
    if (np.diff(np.unique(readings.times)) >= _MIN_SPACING).all() and report.rows_merged >= report.rows_kept:
        cause = f"many rows share a meter and a date; say which of {names} is the time of day, or ignore them"
        raise table.error(cause, field="columns")

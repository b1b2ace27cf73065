"""The options that say how tables are read, for every command that reads them."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from gridgene.errors import InputError
from gridgene.formats.options import Column, Layout, ReadOptions

_NAMES = [field.name for field in fields(ReadOptions)]
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _NAMES} | {
    "day_first": "--day-first or --month-first",
    "columns": "--column",
}


def _columns(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> tuple[Column, ...]:
    columns = []
    for text in texts:
        name, _, choice = text.rpartition("=")
        if not name or choice.count(",") > 3:
            raise click.BadParameter(f"{text!r} is not NAME=ROLE[,UNIT[,METER[,PHASE]]]")
        columns.append(Column(name, *map(str.strip, choice.split(","))))
    return tuple(columns)


_OPTIONS = (
    click.option(
        "--zone", "--timezone", "zone", default="UTC", show_default=True, help="Of times that carry none."
    ),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2025."),
    click.option("--repeated-hour", type=click.Choice(["first", "second"]), help="When clocks went back."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="The text encoding, such as cp1250."),
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--layout", type=click.Choice([layout.value for layout in Layout]), help="Of a history."),
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=_columns,
        metavar="NAME=ROLE[,UNIT[,METER[,PHASE]]]",
        help="What a column or tag holds, such as U12=voltage,kV,7.",
    ),
    click.option("--meter", help="The meter of a one-meter file."),
    click.option("--voltage-unit", metavar="pu|%|V|kV", help="For columns that name none."),
    click.option("--power-unit", metavar="W|kW|MW", help="For columns that name none."),
    click.option("--nominal-volts", type=float, help="The reading that is 1 pu."),
    click.option("--loads-positive", is_flag=True, help="The history counts consumption as positive."),
    click.option("--missing", multiple=True, help="Another marker of a missing value, such as -9999."),
    click.option("--good-quality", multiple=True, metavar="CODE", help="A quality code of good readings."),
)


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the command `options: ReadOptions`, and tells the user which option answers a question."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: value for name in _NAMES if (value := arguments.pop(name)) is not None}
        try:
            command(options=ReadOptions(**given), **arguments)
        except InputError as error:
            if error.field not in _FLAGS or (error.field == "meter" and error.row):  # A column of that name.
                raise
            raise InputError(
                f"{error.cause} ({_FLAGS[error.field]})", file=error.file, row=error.row
            ) from error

    for option in reversed(_OPTIONS):
        with_options = option(with_options)
    return with_options

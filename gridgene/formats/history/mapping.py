"""A history's layout, and the part that each column plays in it."""

import re
from dataclasses import dataclass, replace

from gridgene.formats.history.headings import KEYS, MEASURES, find_phase, is_canonical, read_heading
from gridgene.formats.names import Names, folded, quoted
from gridgene.formats.options import Column, Layout, ReadOptions, Role
from gridgene.formats.tables.table import Table

_UNNAMED = re.compile(r"column \d+|unnamed: ?\d+|index", re.I)
_LIKE_A_TIME = re.compile(r"\d+[-/. ]\w+[-/. ]\d+.*|\d{9,}([.,]\d+)?|[3-6]\d{4}([.,]\d+)?")


@dataclass(frozen=True)
class Mapping:
    layout: Layout
    columns: tuple[Column, ...]

    def places(self, *roles: Role) -> list[int]:
        return [at for role in roles for at, column in enumerate(self.columns) if column.role == role]


def chosen_columns(options: ReadOptions) -> dict[str, Column]:
    return {folded(column.name): column for column in options.columns}


def first_reading(table: Table, options: ReadOptions) -> list[Column]:
    """Each column by the user's choice, or else by its name. This much never fails."""
    chosen = chosen_columns(options)
    columns = [chosen.get(folded(name)) or read_heading(name) for name in table.columns]
    keys = [(match[1], at, match[0]) for at, name in enumerate(table.columns) if (match := KEYS.match(name))]
    for _, place, role in sorted(keys):
        if folded(table.columns[place]) not in chosen and all(column.role != role for column in columns):
            columns[place] = Column(table.columns[place], role)
    if not any(column.role in (Role.TIME, Role.DATE) for column in columns) and table.head:
        for place, (column, cell) in enumerate(zip(columns, table.head[0], strict=False)):
            unnamed = _UNNAMED.fullmatch(column.name) or re.search("time|date", column.name, re.I)
            if unnamed and folded(column.name) not in chosen and _LIKE_A_TIME.fullmatch(cell.strip()):
                columns[place] = Column(column.name, Role.TIME)
                break
    return columns


def map_columns(table: Table, options: ReadOptions, meters: Names | None) -> Mapping:
    columns = first_reading(table, options)
    roles = [column.role for column in columns]
    for role in roles:
        if role not in tuple(Role):
            raise table.error(f"{quoted(role)} is none of {', '.join(Role)}", field="columns")
    for role in (Role.TIME, Role.DATE, Role.METER, Role.TAG, Role.VALUE, Role.UNIT, Role.PHASE, Role.QUALITY):
        if roles.count(role) > 1:
            raise table.error(f"only one column can be the {role}", field="columns")
    if Role.TIME not in roles and Role.DATE not in roles:
        raise table.lacks("the time")
    layout = options.layout or _layout(table, columns, options, meters)
    if layout == Layout.TAGS:
        if Role.VALUE not in roles or not {Role.TAG, Role.METER, Role.UNIT} & set(roles):
            raise table.lacks("the tag or the value")
        return Mapping(layout, _ignoring(columns, *MEASURES))
    if not set(roles) & set(MEASURES):
        raise table.lacks("voltage, active power or reactive power, such as v_pu, p_mw or q_mvar")
    if layout == Layout.LONG and Role.METER not in roles:
        raise table.lacks("the bus or meter")
    unused = (Role.TAG, Role.VALUE, Role.UNIT) + (() if layout == Layout.LONG else (Role.METER,))
    columns = list(_ignoring(columns, *unused))
    columns = _of_many_meters(columns) if layout == Layout.WIDE else _of_one_meter(columns, options)
    _check_distinct(table, columns)
    return Mapping(layout, tuple(columns))


def _ignoring(columns: list[Column], *roles: Role) -> tuple[Column, ...]:
    return tuple(Column(column.name, Role.IGNORED) if column.role in roles else column for column in columns)


def _layout(table: Table, columns: list[Column], options: ReadOptions, meters: Names | None) -> Layout:
    roles = {column.role for column in columns}
    measures = [column for column in columns if column.role in MEASURES]
    if Role.VALUE in roles and (Role.TAG in roles or (not measures and roles & {Role.METER, Role.UNIT})):
        return Layout.TAGS
    if not measures:
        return Layout.LONG  # Which then says what is lacking.
    left_over = {column.meter for column in measures}
    named = {name for name in left_over if name and not find_phase(name)}
    if Role.METER in roles and ("" in left_over or len(named) < 2 or len(measures) <= len(MEASURES)):
        return Layout.LONG
    if options.meter or ("" in left_over and len(named) < 2):
        return Layout.ONE_METER
    # A phase's number follows its quantity, so a leading number is a meter's.
    spelled_out = any(is_canonical(column.name) or column.name[:1].isdigit() for column in measures)
    assigned = any(column.meter for column in measures if column in options.columns)
    if spelled_out or assigned or (named and "" not in left_over and Role.METER not in roles):
        return Layout.WIDE
    if named or all(meters.find(name) if meters else name.isdigit() for name in left_over):
        names = ", ".join(sorted(left_over - {""})[:6])
        raise table.error(
            f"are {names} meters (wide), or parts of one meter (long, one-meter)?", field="layout"
        )
    return Layout.ONE_METER


def _of_many_meters(columns: list[Column]) -> list[Column]:
    return [Column(c.name, Role.IGNORED) if c.role in MEASURES and not c.meter else c for c in columns]


def _of_one_meter(columns: list[Column], options: ReadOptions) -> list[Column]:
    """Here a name's remainder is a phase, or a remark: `PV kW` gives way to a plain `kW`."""
    chosen = chosen_columns(options)
    columns = [
        replace(column, meter="", phase=phase) if (phase := find_phase(column.meter)) else column
        for column in columns
    ]
    plain = {column.role for column in columns if not column.meter}
    return [
        Column(column.name, Role.IGNORED)
        if column.meter and column.role in plain and folded(column.name) not in chosen
        else replace(column, meter="")
        for column in columns
    ]


def _check_distinct(table: Table, columns: list[Column]) -> None:
    seen: dict[tuple[str, str, str], Column] = {}
    for column in columns:
        key = folded(column.meter), column.role, column.phase
        if column.role in MEASURES and key in seen:
            what = column.role.replace("_", " ")
            cause = f"both {quoted(seen[key].name)} and {quoted(column.name)} hold the {what}; ignore one"
            raise table.error(cause, row=table.header.row or None, field="columns")
        seen[key] = column

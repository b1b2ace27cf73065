"""A network from its two tables, buses and branches, or from an OpenDSS or CIM model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.cim import is_cim, read_cim
from gridgene.formats.fields import Fields, Vocabulary, fields_of
from gridgene.formats.foreign import refuse_foreign
from gridgene.formats.names import Names, quoted, squeezed
from gridgene.formats.opendss import load_opendss, read_opendss
from gridgene.formats.options import DEFAULTS, ReadOptions
from gridgene.formats.source import Source, sources_at, unzipped
from gridgene.formats.tables.header import find_header
from gridgene.formats.tables.rows import Sheet
from gridgene.formats.tables.table import Table, choose_table, sheets_of
from gridgene.network.model import BASE_MVA, Branch, Bus, Network

BUS_FIELDS = {
    "bus": "bus name, bus id, bus number, node, name, id",
    "base_kv": "kv, nominal kv, vn kv, kv base, base voltage, nominal voltage, base, voltage",
    "generator": "generator name, gen",
    "has_load": "",
    "shunt_b_pu": "shunt b, shunt",
    "x": "longitude, lon, long, easting",
    "y": "latitude, lat, northing",
    "is_source": "source, slack, is slack",
}
BRANCH_FIELDS = {
    "branch": "branch name, branch id, line, line name, line id, section, name, id",
    "from_bus": "from, from node, bus1, fbus",
    "to_bus": "to, to node, bus2, tbus",
    "r_pu": "r ohm, r ohms, resistance pu, resistance ohm, r, resistance",
    "x_pu": "x ohm, x ohms, reactance pu, reactance ohm, x, reactance",
    "b_pu": "b, susceptance",
    "tap": "tap ratio, ratio",
    "is_transformer": "transformer",
    "breaker": "breaker name, circuit breaker",
    "length_km": "length m, length ft, length mi, length kft, length miles, length",
    "is_switch": "switch",
    "closed": "is closed, in service, status, state",
}
_BUSES = Vocabulary(BUS_FIELDS)
_BRANCHES = Vocabulary(BRANCH_FIELDS)
_TABLES = {
    "buses": (_BUSES, ("bus", "base_kv")),
    "branches": (_BRANCHES, ("from_bus", "to_bus", "branch", "r_pu", "x_pu")),
}
_TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet"
_KILOMETRES = {"km": 1, "m": 1e-3, "ft": 0.3048e-3, "kft": 0.3048, "mi": 1.609344, "miles": 1.609344}


def load_network(path: Path | str, options: ReadOptions = DEFAULTS) -> Network:
    """From a folder, a zip, a workbook, an OpenDSS or CIM file, or either table with the other beside it."""
    path = Path(path)
    if path.is_file() and path.suffix.lower() == ".dss":
        return load_opendss(path, encoding=options.encoding)
    sources = sources_at(path)
    if is_model(sources):
        return read_network(sources, options=options)
    if path.is_file() and len(sources) == 1 and len(list(network_tables(sources, options))) == 1:
        beside = (file for file in sorted(path.parent.iterdir()) if file.is_file() and file != path)
        sources += [
            Source.from_path(file)
            for file in beside
            if _role_by_name(file.stem) not in ("", _role_by_name(path.stem))
        ]
    return read_network(sources, options=options)


def read_network(sources: Iterable[Source], *, options: ReadOptions = DEFAULTS) -> Network:
    """Tables are known by their columns, in any order."""
    files = unzipped(sources)
    if any(file.suffix == ".dss" for file in files):
        return read_opendss(files, encoding=options.encoding)
    if any(map(is_cim, files)):
        return read_cim(files, encoding=options.encoding)
    found: dict[str, Table] = {}
    for role, table in network_tables(files, options):
        if role in found:
            raise table.error(f"this and {quoted(found[role].file)} are both tables of {role}; give one")
        found[role] = table
    for role, (_, required) in _TABLES.items():
        if role not in found:
            for file in files:
                refuse_foreign(file)
            cause = f"a network needs a table of {role}, with the columns {', '.join(required)}"
            raise InputError(cause, file=", ".join(file.name for file in files[:5]))
    bus_fields, branch_fields = (fields_of(found[role], *_TABLES[role], options) for role in _TABLES)
    buses = buses_of(bus_fields)
    return Network(buses, branches_of(branch_fields, buses))


def is_model(files: Sequence[Source]) -> bool:
    """Whether these hold an OpenDSS or a CIM model, rather than tables."""
    return any(file.suffix == ".dss" for file in files) or any(map(is_cim, unzipped(files)))


def may_be_table(file: Source) -> bool:
    """For passing over the notes and drawings in a folder or zip."""
    return file.suffix in _TABLE_SUFFIXES and file.stem.lower() not in ("readme", "license", "licence")


def network_tables(files: Sequence[Source], options: ReadOptions) -> Iterator[tuple[str, Table]]:
    """The tables of buses and of branches among the files and their sheets."""
    for file in files:
        if len(files) > 2 and not may_be_table(file):
            continue
        for name, group in groupby(sheets_of(file, options), lambda sheet: sheet.name):
            sheets = list(group)
            if role := _role_by_columns(sheets) or _role_by_name(name or file.stem):
                yield role, choose_table(file.name, sheets, _TABLES[role][0].recognises)


def _role_by_columns(sheets: list[Sheet]) -> str:
    for role in ("branches", "buses"):
        vocabulary, required = _TABLES[role]
        for sheet in sheets:
            header = find_header(sheet, vocabulary.recognises)
            if header and vocabulary.fields_in(header.names) >= set(required[:2]):
                return role
    return ""


def _role_by_name(name: str) -> str:
    roles = {"bus": "buses", "buses": "buses", "branch": "branches", "branches": "branches"}
    return roles.get(squeezed(name), "")


def buses_of(fields: Fields) -> tuple[Bus, ...]:
    if not 0 < len(fields) <= limits.BUSES:
        raise fields.table.error(f"there are {len(fields):,} buses; a grid may have 1 to {limits.BUSES:,}")
    base_kv = fields.numbers("base_kv", required=True) / (1000 if fields.unit("base_kv") == "v" else 1)
    fields.check(
        "base_kv", (base_kv > 0) & (base_kv <= 1500), "the base must be above 0 and at most 1,500 kV"
    )
    buses = map(
        Bus,
        fields.identifiers("bus"),
        base_kv.tolist(),
        fields.identifiers("generator", required=False),
        fields.flags("has_load", default=True),
        np.nan_to_num(fields.numbers("shunt_b_pu")).tolist(),
        _optional(fields.numbers("x")),
        _optional(fields.numbers("y")),
    )
    is_source = fields.flags("is_source", default=False)
    fields.check("is_source", np.cumsum(is_source) <= 1, "only one bus can be the source")
    return tuple(bus for bus, _ in sorted(zip(buses, is_source, strict=True), key=lambda pair: not pair[1]))


def branches_of(fields: Fields, buses: Sequence[Bus]) -> tuple[Branch, ...]:
    base_kv = {bus.name: bus.base_kv for bus in buses}
    starts, ends = (fields.names(end, Names(base_kv, "bus")) for end in ("from_bus", "to_bus"))
    fields.check("to_bus", np.array(starts) != np.array(ends), "a branch must join two different buses")
    base_ohm = np.array([base_kv[name] for name in starts]) ** 2 / BASE_MVA
    resistance, reactance = (_per_unit(fields, field, base_ohm) for field in ("r_pu", "x_pu"))
    taps = np.nan_to_num(fields.numbers("tap"))
    fields.check("tap", taps >= 0, "a tap ratio cannot be negative")
    branches = map(
        Branch,
        fields.identifiers("branch"),
        starts,
        ends,
        resistance.tolist(),
        reactance.tolist(),
        np.nan_to_num(_per_unit(fields, "b_pu", None)).tolist(),
        np.where(taps == 0, 1.0, taps).tolist(),  # Power-flow programs write 0 for a line.
        fields.flags("is_transformer", default=False),
        fields.identifiers("breaker", required=False),
        _optional(_lengths_km(fields)),
        fields.flags("is_switch", default=False),
        fields.flags("closed", default=True),
    )
    return tuple(branches)


def _per_unit(fields: Fields, field: str, base_ohm: np.ndarray | None) -> np.ndarray:
    values = fields.numbers(field, required=base_ohm is not None)
    heading = squeezed(fields.heading(field))
    if heading.endswith("pu") or not np.nan_to_num(values).any():
        return values
    if base_ohm is not None and heading.endswith(("ohm", "ohms", "ω")):
        return values / base_ohm
    names = field if base_ohm is None else f"{field} or {field[0]}_ohm"
    raise fields.table.error(f"the unit is not clear; name the column {names}", field=fields.heading(field))


def _lengths_km(fields: Fields) -> np.ndarray:
    lengths = fields.numbers("length_km")
    fields.check("length_km", ~(lengths < 0), "a length cannot be negative")
    unit = squeezed(fields.heading("length_km")).removeprefix("length")
    unit = fields.unit("length_km") or unit
    if unit not in _KILOMETRES:
        cause = "the unit is not clear; name the column length_km, length_m, length_ft or length_mi"
        raise fields.table.error(cause, field=fields.heading("length_km"))
    return lengths * _KILOMETRES[unit]


def _optional(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]

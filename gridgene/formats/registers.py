"""A utility's lists of meters and of assets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.formats import limits
from gridgene.formats.components import KIND_NAMES, PHASE_NAMES, read_components
from gridgene.formats.fields import Fields, read_fields
from gridgene.formats.names import Names, folded, squeezed, without_point
from gridgene.formats.options import DEFAULTS, ReadOptions
from gridgene.formats.source import Source
from gridgene.network.model import Component, Kind, Network
from gridgene.readings import Meter

METER_FIELDS = {
    "meter": "meter id, meter name, meter number, name, id, serial number",
    "bus": "bus id, bus name, bus number, node",
    "phase": PHASE_NAMES,
    "ratio": "vt ratio, pt ratio, voltage ratio",
    "line": "line id, line name, branch",
    "transformer": "transformer id, transformer name, transformer number, service transformer, xfmr, xfmr id",
    "nominal_volts": "nominal voltage, nominal v, nominal kv, service voltage",
}
ASSET_FIELDS = {
    "asset_id": "asset number, asset no, asset, equipment id, equipment number, id",
    "mrid": "cim mrid, cim id, uuid",
    "name": "asset name, description",
    "component_kind": KIND_NAMES,
    "component": "component name, component id, element",
    "phase": PHASE_NAMES,
}
_NONE = {"-", "n/a", "#n/a", "na", "nan", "none", "null"}
_MIN_VOLTS = 50  # No meter reads less at 1 pu, so a smaller figure is in kilovolts.


@dataclass(frozen=True)
class Asset:
    """An entry in the utility's own register."""

    asset_id: str
    mrid: str = ""
    name: str = ""
    component: Component | None = None
    phase: str = ""


def read_meters(
    source: Source, *, network: Network | None = None, options: ReadOptions = DEFAULTS
) -> tuple[Meter, ...]:
    """Each needs a bus or a transformer. Names that the `network` has are given its spelling."""
    return meters_of(read_fields(source, METER_FIELDS, required=("meter",), options=options), network)


def meters_of(fields: Fields, network: Network | None) -> tuple[Meter, ...]:
    if "bus" not in fields and "transformer" not in fields:
        raise fields.table.lacks("the bus or the transformer")
    if len(fields) > limits.METERS:
        raise fields.table.error(f"a grid may have at most {limits.METERS:,} meters")
    transformers = _transformers(fields, network)
    buses = _buses(fields, network, transformers)
    ratios = np.nan_to_num(fields.numbers("ratio"), nan=1.0)
    fields.check("ratio", ratios > 0, "a ratio must be above zero")
    return tuple(
        map(
            Meter,
            fields.identifiers("meter"),
            buses,
            fields.phases("phase", strict=True),
            ratios.tolist(),
            _lines(fields, network, buses),
            transformers,
            _nominal_volts(fields),
        )
    )


def _given(fields: Fields, field: str) -> list[str]:
    """Empty where a cell only says that there is none."""
    return ["" if folded(text) in _NONE else without_point(text) for text in fields.text(field)]


def _transformers(fields: Fields, network: Network | None) -> list[str]:
    """A service transformer need not be in the network. It has one spelling in all rows."""
    parts = network.components if network else ()
    known = Names((part.name for part in parts if part.kind is Kind.TRANSFORMER), "transformer")
    spellings: dict[str, str] = {}
    texts = _given(fields, "transformer")
    return [text and (known.find(text) or spellings.setdefault(folded(text), text)) for text in texts]


def _buses(fields: Fields, network: Network | None, transformers: list[str]) -> list[str]:
    """A customer needs none, and may stand on a secondary that the network leaves out."""
    known = Names(network.bus_index, "bus") if network else None
    buses = []
    for index, (text, transformer) in enumerate(zip(fields.text("bus"), transformers, strict=True)):
        bus = known.find(text) if known and text else without_point(text)
        if not bus and not transformer:
            cause = known.unknown(text) if known and text else "a meter needs a bus or a transformer"
            raise fields.error(index, "bus", cause)
        buses.append(bus or "")
    return buses


def _lines(fields: Fields, network: Network | None, buses: list[str]) -> list[str]:
    lines = _given(fields, "line")
    if network is None:
        return lines
    ends = {branch.name: (branch.from_bus, branch.to_bus) for branch in network.branches}
    known = Names(ends, "line")
    for index, text in enumerate(lines):
        if not text:
            continue
        if (line := known.find(text)) is None:
            raise fields.error(index, "line", known.unknown(text))
        if buses[index] not in ends[line]:
            cause = f"line {line} runs between {' and '.join(ends[line])}; its meter's bus is one of those"
            raise fields.error(index, "line", cause)
        lines[index] = line
    return lines


def _nominal_volts(fields: Fields) -> list[float | None]:
    in_kilovolts = squeezed(fields.heading("nominal_volts")).endswith("kv")
    volts = fields.numbers("nominal_volts") * (1000 if in_kilovolts else 1)
    fields.check(
        "nominal_volts", ~(volts < _MIN_VOLTS), f"a nominal voltage is in volts, {_MIN_VOLTS} or more"
    )
    return [None if np.isnan(value) else value for value in volts.tolist()]


def assets_of(
    fields: Fields,
    network: Network | None,
    meters: Sequence[Meter] = (),
    components: Collection[Component] = (),
) -> tuple[Asset, ...]:
    """See `read_components` for the components that may be named."""
    return tuple(
        map(
            Asset,
            fields.identifiers("asset_id"),
            fields.identifiers("mrid", required=False),
            fields.text("name"),
            read_components(fields, network, meters, components),
            fields.phases("phase"),
        )
    )

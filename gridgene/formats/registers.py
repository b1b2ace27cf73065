"""A utility's lists of meters and of assets."""

from dataclasses import dataclass

import numpy as np

from gridgene.formats import limits
from gridgene.formats.components import KIND_NAMES, read_components
from gridgene.formats.fields import Fields, read_fields
from gridgene.formats.names import Names, quoted, squeezed
from gridgene.formats.options import DEFAULTS, ReadOptions
from gridgene.formats.source import Source
from gridgene.network.model import Component, Network
from gridgene.readings import Meter

METER_FIELDS = {
    "meter": "meter id, meter name, meter number, name, id, serial number",
    "bus": "bus id, bus name, bus number, node",
    "phase": "phases, phasing",
    "ratio": "vt ratio, pt ratio, voltage ratio, multiplier",
}
ASSET_FIELDS = {
    "asset_id": "asset number, asset no, asset, equipment id, equipment number, id",
    "mrid": "cim mrid, cim id, uuid",
    "name": "asset name, description",
    "component_kind": KIND_NAMES,
    "component": "component name, component id, element",
}
_PHASES = str.maketrans("123rst", "abcabc", "ln")


@dataclass(frozen=True)
class Asset:
    """An entry in the utility's own register."""

    asset_id: str
    mrid: str = ""
    name: str = ""
    component: Component | None = None


def read_meters(
    source: Source, *, network: Network | None = None, options: ReadOptions = DEFAULTS
) -> tuple[Meter, ...]:
    """A phase is `A`, `B`, `C` or a pair of them, and empty for all three."""
    return meters_of(read_fields(source, METER_FIELDS, required=("meter", "bus"), options=options), network)


def meters_of(fields: Fields, network: Network | None) -> tuple[Meter, ...]:
    if len(fields) > limits.METERS:
        raise fields.table.error(f"a grid may have at most {limits.METERS:,} meters")
    buses = (
        fields.names("bus", Names(network.bus_index, "bus")) if network else fields.text("bus", required=True)
    )
    ratios = np.nan_to_num(fields.numbers("ratio"), nan=1.0)
    fields.check("ratio", ratios > 0, "a ratio must be above zero")
    phases = [_phase(fields, index, text) for index, text in enumerate(fields.text("phase"))]
    return tuple(map(Meter, fields.identifiers("meter"), buses, phases, ratios.tolist()))


def _phase(fields: Fields, index: int, text: str) -> str:
    letters = "".join(sorted(squeezed(text).removeprefix("phase").translate(_PHASES))).upper()
    if letters not in ("", "A", "B", "C", "AB", "AC", "BC", "ABC"):
        raise fields.error(index, "phase", f"{quoted(text)} is not a phase such as A, L2, AB or ABC")
    return "" if letters == "ABC" else letters


def read_assets(
    source: Source, *, network: Network | None = None, options: ReadOptions = DEFAULTS
) -> tuple[Asset, ...]:
    return assets_of(read_fields(source, ASSET_FIELDS, required=("asset_id",), options=options), network)


def assets_of(fields: Fields, network: Network | None) -> tuple[Asset, ...]:
    ids, mrids = fields.identifiers("asset_id"), fields.identifiers("mrid", required=False)
    return tuple(map(Asset, ids, mrids, fields.text("name"), read_components(fields, network)))

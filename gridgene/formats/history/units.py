"""The units that a history may be in, and the quantity that each is kept as."""

from typing import NamedTuple

from gridgene.formats.names import squeezed
from gridgene.formats.options import Role
from gridgene.readings import Quantity


class Unit(NamedTuple):
    role: Role
    quantity: Quantity
    size: float  # in the unit of its quantity


UNITS = {
    "pu": Unit(Role.VOLTAGE, Quantity.V_PU, 1),
    "%": Unit(Role.VOLTAGE, Quantity.V_PU, 0.01),
    "V": Unit(Role.VOLTAGE, Quantity.VOLTS, 1),
    "kV": Unit(Role.VOLTAGE, Quantity.VOLTS, 1e3),
    "W": Unit(Role.ACTIVE_POWER, Quantity.KW, 1e-3),
    "kW": Unit(Role.ACTIVE_POWER, Quantity.KW, 1),
    "MW": Unit(Role.ACTIVE_POWER, Quantity.P_MW, 1),
    "var": Unit(Role.REACTIVE_POWER, Quantity.KVAR, 1e-3),
    "kvar": Unit(Role.REACTIVE_POWER, Quantity.KVAR, 1),
    "Mvar": Unit(Role.REACTIVE_POWER, Quantity.Q_MVAR, 1),
    "A": Unit(Role.CURRENT, Quantity.AMPS, 1),
    "kA": Unit(Role.CURRENT, Quantity.AMPS, 1e3),
    "Wh": Unit(Role.ENERGY, Quantity.KWH, 1e-3),
    "kWh": Unit(Role.ENERGY, Quantity.KWH, 1),
    "MWh": Unit(Role.ENERGY, Quantity.KWH, 1e3),
    "varh": Unit(Role.REACTIVE_ENERGY, Quantity.KVARH, 1e-3),
    "kvarh": Unit(Role.REACTIVE_ENERGY, Quantity.KVARH, 1),
    "Mvarh": Unit(Role.REACTIVE_ENERGY, Quantity.KVARH, 1e3),
}
REGISTER_OF = {Role.ENERGY: Role.ENERGY_REGISTER, Role.REACTIVE_ENERGY: Role.REACTIVE_ENERGY_REGISTER}
REVERSED = "-"
"""Before a unit of energy: the column counts what was exported, and is taken from what was imported."""
POWERS = (Role.ACTIVE_POWER, Role.REACTIVE_POWER)
MAIN_MEASURES = (Role.VOLTAGE, *POWERS)
MEASURES = (*MAIN_MEASURES, Role.CURRENT, *REGISTER_OF, *REGISTER_OF.values(), Role.TAP, Role.SWITCH)

UNITS_OF: dict[str, dict[str, Unit]] = {
    role: {name: unit for name, unit in UNITS.items() if unit.role == role} for role in MEASURES
}
"""By role, the units that a column may be in."""
for _energy, _register in REGISTER_OF.items():
    UNITS_OF[_register] = {
        name: Unit(_register, Quantity(f"{unit.quantity}_register"), unit.size)
        for name, unit in UNITS_OF[_energy].items()
    }
UNITS_OF[Role.TAP] = {"": Unit(Role.TAP, Quantity.TAP, 1)}
UNITS_OF[Role.SWITCH] = {"": Unit(Role.SWITCH, Quantity.SWITCH, 1)}

MEASURED_AS = {
    unit.quantity: (unit.role, name)
    for units in UNITS_OF.values()
    for name, unit in units.items()
    if unit.size == 1
}
"""The role and the unit of a column that is named after a quantity."""

RANGES = {
    Quantity.V_PU: (0, 3),  # No grid holds 3 pu for a whole reading, so more is in another unit.
    Quantity.VOLTS: (0, 2e6),
    Quantity.AMPS: (-1e6, 1e6),  # Some SCADA systems give a current the sign of its power.
    Quantity.TAP: (-100, 100),
    Quantity.SWITCH: (0, 1),
    **dict.fromkeys((Quantity.P_MW, Quantity.Q_MVAR), (-1e6, 1e6)),
    **dict.fromkeys((Quantity.KW, Quantity.KVAR, Quantity.KWH, Quantity.KVARH), (-1e9, 1e9)),
    **dict.fromkeys((Quantity.KWH_REGISTER, Quantity.KVARH_REGISTER), (-1e13, 1e13)),
}
"""The least and the most that a reading can be."""

_SPELLINGS = {name.lower(): name for name in UNITS} | {
    spelling: unit
    for unit, spellings in {
        "V": "vrms volts",
        "pu": "perunit",
        "%": "pct percent",
        "W": "watts",
        "var": "vars",
        "kvar": "kvars",
        "Mvar": "mvars",
        "A": "amp amps ampere amperes arms irms",
    }.items()
    for spelling in spellings.split()
}


def find_unit(text: str) -> str | None:
    return _SPELLINGS.get("%" if text.strip() == "%" else squeezed(text))

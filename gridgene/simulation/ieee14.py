"""The IEEE 14-bus system of the early-warning paper.

A part of the American Electric Power system in February 1962, as published in the University of Washington's
Power Systems Test Case Archive. The archive gives no voltage levels or breakers: those are assumptions.
"""

from gridgene.network.model import Branch, Bus, Drive, Network, Peak

VOLTAGE_SETPOINTS_PU = {"1": 1.06, "2": 1.045, "3": 1.01, "6": 1.07, "8": 1.09}

# MW and Mvar, by bus.
_LOADS = {
    2: (21.7, 12.7),
    3: (94.2, 19.0),
    4: (47.8, -3.9),
    5: (7.6, 1.6),
    6: (11.2, 7.5),
    9: (29.5, 16.6),
    10: (9.0, 5.8),
    11: (3.5, 1.8),
    12: (6.1, 1.6),
    13: (13.5, 5.8),
    14: (14.9, 5.0),
}
# A generator and three synchronous condensers, with the reactive power that holds their setpoints.
_PLANTS = {
    2: (40.0, 43.56),
    3: (0.0, 25.08),
    6: (0.0, 12.73),
    8: (0.0, 17.62),
}
# From, to, resistance, reactance and charging, per unit on 100 MVA.
_LINES = (
    (1, 2, 0.01938, 0.05917, 0.0528),
    (1, 5, 0.05403, 0.22304, 0.0492),
    (2, 3, 0.04699, 0.19797, 0.0438),
    (2, 4, 0.05811, 0.17632, 0.0340),
    (2, 5, 0.05695, 0.17388, 0.0346),
    (3, 4, 0.06701, 0.17103, 0.0128),
    (4, 5, 0.01335, 0.04211, 0.0),
    (6, 11, 0.09498, 0.19890, 0.0),
    (6, 12, 0.12291, 0.25581, 0.0),
    (6, 13, 0.06615, 0.13027, 0.0),
    (7, 9, 0.0, 0.11001, 0.0),
    (9, 10, 0.03181, 0.08450, 0.0),
    (9, 14, 0.12711, 0.27038, 0.0),
    (10, 11, 0.08205, 0.19207, 0.0),
    (12, 13, 0.22092, 0.19988, 0.0),
    (13, 14, 0.17093, 0.34802, 0.0),
)
# From, to, reactance, and the tap on the "from" side.
_TRANSFORMERS = ((4, 7, 0.20912, 0.978), (4, 9, 0.55618, 0.969), (5, 6, 0.25202, 0.932), (7, 8, 0.17615, 1.0))
_BREAKERS = {(1, 5), (2, 4), (6, 13)}
_SHUNTS_PU = {9: 0.19}
# A schematic in which no lines cross, by bus.
_COLUMNS = (0, 2, 4, 4, 2, 2, 8, 10, 8, 6, 4, 0, 2, 8)
_ROWS = (1, 0, 0, 1, 1, 2, 1, 1, 2, 2, 2, 3, 3, 3)


def case() -> Network:
    """As tables, with its loads."""
    buses = tuple(
        Bus(
            str(number),
            base_kv=69.0 if number <= 5 else 18.0 if number == 8 else 13.8,
            generator=f"G{number}" if str(number) in VOLTAGE_SETPOINTS_PU else "",
            has_load=number in _LOADS,
            shunt_b_pu=_SHUNTS_PU.get(number, 0.0),
            x=float(column),
            y=1.5 * row,
            peak=_peak(number),
        )
        for number, (column, row) in enumerate(zip(_COLUMNS, _ROWS, strict=True), 1)
    )
    lines = tuple(
        Branch(f"L{i}-{j}", str(i), str(j), r, x, b, breaker=f"CB{i}-{j}" if (i, j) in _BREAKERS else "")
        for i, j, r, x, b in _LINES
    )
    transformers = tuple(
        Branch(f"T{i}-{j}", str(i), str(j), 0.0, x, tap=tap, is_transformer=True)
        for i, j, x, tap in _TRANSFORMERS
    )
    return Network(buses, lines + transformers, source_pu=VOLTAGE_SETPOINTS_PU["1"])


def _peak(bus: int) -> Peak:
    drive = Drive.DEMAND if bus in _PLANTS else None
    return Peak(*_LOADS.get(bus, (0.0, 0.0)), *_PLANTS.get(bus, (0.0, 0.0)), drive)

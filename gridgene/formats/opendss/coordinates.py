"""The positions of buses, from the tables that come with a model."""

import math

from gridgene.formats.opendss.syntax import statements
from gridgene.formats.source import Source

Coordinates = dict[str, tuple[float, float]]


def read_coordinates(source: Source, encoding: str) -> Coordinates:
    table: Coordinates = {}
    for _, words in statements(source, encoding):
        values = [word.value for word in words]
        if values and ";" in values[0]:  # Saved by a spreadsheet whose decimal mark is the comma.
            values = ".".join(values).split(";")
        table |= coordinate_in(values)
    return table


def coordinate_in(values: list[str]) -> Coordinates:
    """Nothing for a header or a bus that was never placed."""
    try:
        x, y = map(float, values[1:3])
    except ValueError:
        return {}
    return {values[0].lower(): (x, y)} if math.isfinite(x + y) else {}

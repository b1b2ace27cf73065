"""The meters that a history names, and the voltage that is 1 pu at each."""

import math
import re
from collections.abc import Sequence

from gridgene.formats import limits
from gridgene.formats.names import Names, folded, without_point
from gridgene.network.model import Meter, Network

_FILE_WORDS = re.compile(r"([ _.-]+(raw|data|export|history|readings|\d{4}(-?\d\d){1,2}))+$", re.I)
# Usual nominal voltages, to earth and between phases, far enough apart that a reading fits one.
_STANDARD_VOLTS = (
    *(120, 230, 277, 400, 480, 690, 2400, 4160, 6350, 7200, 7970, 11_000, 12_470, 13_800),
    *(20_000, 24_940, 34_500, 69_000, 115_000, 138_000, 230_000, 345_000, 400_000),
)
_STANDARD_TOLERANCE = 0.08
_HALF_WAY = 3**0.25  # Between a base and √3 times it.


class Meters:
    """Numbers the meters in the order met. With a network or a list of meters, others are unknown."""

    def __init__(self, network: Network | None, listed: Sequence[Meter]) -> None:
        self.network = network
        self.listed = {meter.name: meter for meter in listed or (network.default_meters if network else ())}
        self.known = Names(self.listed, "bus or meter") if self.listed else None
        self.numbers: dict[str, int] = {}
        self._spellings: dict[str, str] = {}
        self._assumed: dict[str, float] = {}
        self._on_bus: dict[str, list[str]] = {}
        for meter in listed:
            self._on_bus.setdefault(meter.bus, []).append(meter.name)
        self._buses = Names((bus for bus, names in self._on_bus.items() if len(names) == 1), "bus")

    def find(self, text: str) -> str | None:
        """A bus stands for its meter, if it has one alone."""
        if self.known is None:
            text = without_point(text)
            return self._spellings.setdefault(folded(text), text) if text else None
        if name := self.known.find(text):
            return name
        return self._on_bus[bus][0] if (bus := self._buses.find(text)) else None

    def number(self, text: str) -> int:
        """Raises `LookupError`, with the cause."""
        name = self.find(text)
        if name is None:
            raise LookupError(
                self.known.unknown(text) if self.known and text else "the bus or meter is missing"
            )
        if name not in self.numbers and len(self.numbers) == limits.METERS:
            raise LookupError(f"a history may have at most {limits.METERS:,} meters")
        return self.numbers.setdefault(name, len(self.numbers))

    def named_by_file(self, stem: str) -> str:
        return stem if self.known and self.find(stem) else _FILE_WORDS.sub("", stem)

    def base_volts(self, name: str) -> float | None:
        """The reading between phases that is 1 pu, by the network."""
        meter = self.listed.get(name)
        if not (self.network and meter and meter.bus in self.network.bus_index):
            return None
        return self.network.buses[self.network.bus_index[meter.bus]].base_kv * 1000 / meter.ratio

    def nominal_volts(self, name: str, usual_volts: float) -> float | None:
        """The base between phases or to earth, whichever the readings are near; without one, a standard."""
        if base := self.base_volts(name):
            return next(
                (v for v in (base, base / 3**0.5) if 1 / _HALF_WAY < usual_volts / v < _HALF_WAY), None
            )
        nearest = min(_STANDARD_VOLTS, key=lambda volts: abs(math.log(usual_volts / volts)))
        if abs(usual_volts / nearest - 1) <= _STANDARD_TOLERANCE:
            self._assumed.setdefault(name, nearest)  # Several files of one meter must agree.
        return self._assumed.get(name)

"""The meters that a history names, and the voltage that is 1 pu at each."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from gridgene.formats import limits
from gridgene.formats.names import Names, folded, without_point
from gridgene.network.model import Network
from gridgene.readings import Meter

_FILE_WORDS = re.compile(r"([ _.-]+(raw|data|export|history|readings|\d{4}(-?\d\d){1,2}))+$", re.I)
# Usual nominal voltages, to earth and between phases, far enough apart that a reading fits one.
_STANDARD_VOLTS = (
    *(120, 230, 277, 400, 480, 690, 2400, 4160, 6350, 7200, 7970, 11_000, 12_470, 13_800),
    *(20_000, 24_940, 34_500, 69_000, 115_000, 138_000, 230_000, 345_000, 400_000),
)
_STANDARD_TOLERANCE = 0.08
_HALF_WAY = 3**0.25  # Between a base and √3 times it.
_HIGHEST_SWELL = 2.0  # pu; an earth fault raises the sound phases by √3 at most.
_WIRINGS = {None: "unstated", False: "to earth", True: "between phases"}


class Scale(NamedTuple):
    nominal_volts: float  # the reading that was taken for 1 pu
    base_volts: float | None  # what the network gave at the time


Scales = dict[str, dict[str, Scale]]
"""By folded meter name and wiring. Readers add to it, so that all of a meter's volts get one scale."""


class Meters:
    """Numbers the meters in the order met. With a network or a list of meters, others are unknown."""

    def __init__(
        self, network: Network | None, listed: Sequence[Meter], scales: Scales | None = None
    ) -> None:
        self.network = network
        self.listed = {meter.name: meter for meter in listed or (network.default_meters if network else ())}
        self.known = Names(self.listed, "bus or meter") if self.listed else None
        self.numbers: dict[str, int] = {}
        self._spellings: dict[str, str] = {}
        self._scales = {} if scales is None else scales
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
            return next((volts for volts in (base, base / 3**0.5) if fits(usual_volts, volts)), None)
        nearest = min(_STANDARD_VOLTS, key=lambda volts: abs(math.log(usual_volts / volts)))
        return nearest if abs(usual_volts / nearest - 1) <= _STANDARD_TOLERANCE else None

    def earlier_volts(self, name: str, between_phases: bool | None) -> float | None:
        """What was 1 pu before. It follows a corrected bus or ratio."""
        scales, base = self._scales.get(folded(name), {}), self.base_volts(name)
        wirings = _WIRINGS.values() if between_phases is None else [_WIRINGS[between_phases]]
        scale = next((scales[wiring] for wiring in wirings if wiring in scales), None)
        if scale is None:
            return None
        return scale.nominal_volts * (base / scale.base_volts if base and scale.base_volts else 1)

    def remember(self, name: str, between_phases: bool | None, nominal_volts: float) -> None:
        scale = {_WIRINGS[between_phases]: Scale(nominal_volts, self.base_volts(name))}
        self._scales[folded(name)] = self._scales.get(folded(name), {}) | scale


def fits(usual_volts: float, nominal_volts: float, *, is_brief: bool = False) -> bool:
    """A few readings may all lie in one sag or swell."""
    share = usual_volts / nominal_volts
    return share < _HIGHEST_SWELL if is_brief else 1 / _HALF_WAY < share < _HALF_WAY

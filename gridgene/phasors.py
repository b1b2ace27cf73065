"""Phases, symmetrical components, fault types, and each meter's phasors before and during an event."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

PHASES = "ABC"
HARMONIC_ORDERS = (2, 3, 4, 5, 6, 7)
BALANCED = np.exp(-2j * np.pi / 3 * np.arange(3))
"""A positive-sequence set of unit phasors: 1, a² and a."""
TO_SEQUENCES = np.array([BALANCED**0, BALANCED.conj(), BALANCED]).T / 3
"""Phase quantities, times this, give their zero-, positive- and negative-sequence components."""


class FaultType(StrEnum):
    """ABC stands for a three-phase fault with or without earth, which voltage cannot tell apart."""

    NONE = "NONE"
    AG = "AG"
    BG = "BG"
    CG = "CG"
    AB = "AB"
    BC = "BC"
    CA = "CA"
    ABG = "ABG"
    BCG = "BCG"
    CAG = "CAG"
    ABC = "ABC"

    @property
    def phases(self) -> tuple[int, ...]:
        """The faulted phases, as indices into `PHASES`."""
        return tuple(PHASES.index(letter) for letter in self.value if letter in PHASES)

    @property
    def grounded(self) -> bool:
        return self.value.endswith("G")


@dataclass(frozen=True, eq=False)
class Measurements:
    """One event, as the meters saw it.

    `before` and `during` are complex phase-to-earth phasors, (meters, 3), in per unit, with NaN for a
    phase that a meter lacks. A recording's base is the mean magnitude of its own phases before the event,
    which `base_volts` keeps: `before` is then near 1.

    `harmonics` holds the amplitudes of `HARMONIC_ORDERS` during the event, (meters, 3, 6), on the same
    base, with NaN for an order that a meter samples too slowly to see.

    A meter in `line_to_line` measured only between phases. Its phasors are the phase voltages less their
    zero-sequence part, which it cannot see.

    The meters need share no clock, so each one's angles may have an offset of their own. A recording's phase
    jump, from before to during, is still measured, with the drift of the frequency taken out.
    """

    meters: tuple[str, ...]
    before: np.ndarray
    during: np.ndarray
    harmonics: np.ndarray | None = None
    line_to_line: tuple[str, ...] = ()
    name: str = ""
    base_volts: np.ndarray | None = None  # (meters,) the primary volts that a recording's 1 stands for

"""An event as the fit compares it with the model: real numbers in which clocks and fixed ratios cancel."""

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.simulation.probes import ABSENT, Probes


def referenced(example: Examples, probes: Probes) -> np.ndarray:
    """(meters, 3) the currents that can enter the fit: those of a meter with a voltage for each of them."""
    before, during = example.currents[0].transpose(1, 0, 2)
    measured = np.isfinite(during) & (probes.current != ABSENT)
    is_whole = ~measured | (np.isfinite(before) & np.isfinite(example.ratios[0]))
    return measured & is_whole.all(axis=1, keepdims=True)


class Observation:
    """Every channel is divided by its own phase's voltage before the event.

    The channels are each voltage during the event, then each current's change, then each current before. The
    currents are scaled so that the largest is about 1. Real vectors hold every channel's part along its own
    measured value, and then every channel's part across it.

    Attributes:
        values: (channels,) what was measured.
        view: (channels, probes) from the probes' readings during the event to the channels.
        size: The length of a real vector.
    """

    def __init__(
        self,
        example: Examples,
        probes: Probes,
        before: np.ndarray,
        volts: np.ndarray,
        *,
        has_jumps: bool = True,
    ) -> None:
        """Takes the first of `example`.

        Args:
            before: (probes,) the model's readings before the event.
            volts: (meters, 3) the size of each measured voltage before the event, in volts.
            has_jumps: Whether a meter's angles share a reference before and during.
        """
        self.has_jumps = has_jumps
        (ratios,) = example.ratios
        has_voltage = (probes.voltage != ABSENT) & np.isfinite(ratios)
        has_current = referenced(example, probes)
        self.meter, self.phase = np.hstack(
            [np.nonzero(one) for one in (has_voltage, has_current, has_current)]
        )
        counts = [has_voltage.sum(), has_current.sum(), has_current.sum()]
        self.is_voltage, self.is_change, self.is_load = np.repeat(np.eye(3, dtype=bool), counts, axis=1)
        self.size = 2 * len(self.meter)

        unit = np.eye(probes.count + 1)[:, :-1]  # The row of `ABSENT` is zero.
        earth = unit[probes.voltage].sum(axis=1) * example.line_to_line[0, :, None] / 3
        seen = unit[probes.voltage[self.meter, self.phase]] - earth[self.meter]
        self._reference = seen / (seen @ before)[:, None]
        earlier, later = (example.currents[0].transpose(1, 0, 2) / volts)[:, has_current]
        scale = max(abs(np.r_[earlier, later]).max(initial=0), 1e-9)
        self.amp = 1 / (scale * volts[self.meter, self.phase])  # one ampere, on each current's scale
        self.values = np.r_[ratios[has_voltage], (later - earlier) / scale, earlier / scale]
        self._during = np.r_[ratios[has_voltage], later / scale, 0 * earlier]
        self.distortion = example.distortion[0, self.meter, self.phase] * self.is_change

        self._turn = np.exp(-1j * np.angle(self.values))
        flows = unit[probes.current[self.meter, self.phase]] / scale
        gain = (self._turn / (seen @ before))[:, None]
        self.view = (seen * self.is_voltage[:, None] + flows * self.is_change[:, None]) * gain
        self._view_before = flows * (1.0 * self.is_load - self.is_change)[:, None] * gain
        self._offset = self._view_before @ before

    @property
    def has_currents(self) -> bool:
        return bool(self.is_change.any())

    @property
    def changes(self) -> np.ndarray:
        """(channels,) the size of what the event did to each."""
        return abs(self.values - self.is_voltage) * ~self.is_load

    def residual(self, during: np.ndarray) -> np.ndarray:
        """What was measured, less what the model's readings `during` the event, (probes,), would give."""
        return real(abs(self.values) - self.view @ during - self._offset)

    def effects(
        self, modelled: np.ndarray, during: dict[str, np.ndarray], before: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Of small changes, (probes, causes) by source, where the model reads `modelled` during the fault.

        The measured values would not do for that: their noise would become something that a cause explains.
        A source that `before` lacks changes nothing before the fault.
        """
        view_before = self._view_before - (self.view @ modelled + self._offset)[:, None] * self._reference
        # These matrices take the changes as `real` lays them out.
        parts = self.view, 1j * self.view, view_before, 1j * view_before
        of_during = real(np.hstack(parts[:2]))
        of_both = real(np.hstack(parts))
        return {
            name: of_both @ real(change, before[name]) if name in before else of_during @ real(change)
            for name, change in during.items()
        }

    def turns(self, during: np.ndarray, meters: int) -> np.ndarray:
        """(meters,) the angle by which each meter's voltages lead the model's."""
        leads = abs(self.values) * (self.view @ during).conj() * self.is_voltage
        return np.angle(leads @ (self.meter[:, None] == np.arange(meters)))

    def drift(self) -> np.ndarray:
        """(size, meters) the effect of each meter's clock turning by one radian."""
        return real(
            (1j * self._during * self._turn)[:, None] * (self.meter[:, None] == np.unique(self.meter))
        )

    def ct_errors(self) -> dict[str, np.ndarray]:
        """(size, currents) the effects of each CT's ratio and angle, against the VT of its phase."""
        place = 3 * self.meter + self.phase
        gains = (abs(self.values) * ~self.is_voltage)[:, None] * (place[:, None] == place[self.is_change])
        return {"CT ratio": real(gains + 0j), "CT angle": real(1j * gains)}

    def whitened_view(self, whitening: np.ndarray) -> np.ndarray:
        """The matrix whose product with the probes' readings has their whitened effect as its real part."""
        channels = len(self.values)
        return (whitening[:, :channels] - 1j * whitening[:, channels:]) @ self.view


def real(*arrays: np.ndarray) -> np.ndarray:
    """Each one's real parts and then its imaginary parts, along the first axis."""
    return np.concatenate([part for values in arrays for part in (values.real, values.imag)])

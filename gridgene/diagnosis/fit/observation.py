"""An event as the fit compares it with the model: each phase's during / before, as real numbers."""

import numpy as np
from scipy import sparse

from gridgene.network.circuit import EARTH


class Observation:
    """Fixed errors of ratio, phase and clock cancel in during / before.

    A channel is one phase of one meter that reported. Real vectors hold every channel's part along its own
    measured ratio, and then every channel's part across it, which is where a clock's drift shows.
    """

    def __init__(
        self,
        ratios: np.ndarray,
        line_to_line: np.ndarray,
        nodes: np.ndarray,
        before: np.ndarray,
        *,
        has_jumps: bool = True,
    ) -> None:
        """`ratios` and `nodes` are (meters, 3); `before` is the model's voltage at the metered nodes."""
        metered = nodes != EARTH
        reported = metered & np.isfinite(ratios)
        self.has_jumps = has_jumps  # whether a meter's angles share a reference before and during
        self.meter = np.nonzero(reported)[0]
        self.ratios = ratios[reported]
        self._turn = np.exp(-1j * np.angle(self.ratios))
        same_meter = self.meter[:, None] == np.nonzero(metered)[0]
        seen = np.eye(metered.sum())[reported[metered]] - same_meter * line_to_line[self.meter, None] / 3
        self.view = sparse.csr_array(
            seen * (self._turn / (seen @ before))[:, None]
        )  # (channels, metered nodes)
        self.size = 2 * len(self.ratios)

    def residual(self, during: np.ndarray) -> np.ndarray:
        """What was measured, less what the model's voltages at the metered nodes would give."""
        return real(abs(self.ratios) - self.view @ during)

    def effect(self, modelled: np.ndarray, during: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        """Of small changes, (metered nodes, causes), where the model has `modelled` during the fault.

        The measured ratios would not do for that: their noise would become something that a cause explains.
        """
        change = self.view @ during
        if before is not None:
            change -= (self.view @ modelled / self._turn)[:, None] * (self.view @ before)
        return real(change)

    def turns(self, during: np.ndarray, meters: int) -> np.ndarray:
        """(meters,) the angle by which each meter leads the model."""
        leads = abs(self.ratios) * (self.view @ during).conj()
        return np.angle(leads @ (self.meter[:, None] == np.arange(meters)))

    def drift(self) -> np.ndarray:
        """(size, meters) the effect of each meter's clock turning by one radian."""
        return real(1j * abs(self.ratios)[:, None] * (self.meter[:, None] == np.unique(self.meter)))

    def whitened_view(self, whitening: np.ndarray) -> np.ndarray:
        """The matrix whose product with voltages has their whitened effect as its real part."""
        channels = len(self.ratios)
        return (whitening[:, :channels] - 1j * whitening[:, channels:]) @ self.view


def real(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values.real, values.imag])

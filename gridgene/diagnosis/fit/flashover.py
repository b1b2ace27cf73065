"""Locates a self-clearing fault from one meter's waveforms.

The waveforms are carried down the feeder to each bus, and the arc's law is fitted there. Where no reactance
is left between the bus and the arc, the arc is.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from gridgene.diagnosis.fit.ladder import Ladder, Shunting
from gridgene.diagnosis.fit.location import Location, along
from gridgene.diagnosis.fit.locator import Locator
from gridgene.diagnosis.recordings.flashovers import WINDOW, fit_arc
from gridgene.diagnosis.recordings.waveform import cycle_phasors
from gridgene.phasors import Flashover, Transient
from gridgene.simulation.faults import TYPES

_HARMONICS = 12  # The arc's weights see little above this.
_DAMPING = 2.0  # nepers over the window, so that its end does not wrap round to its start
_POSITIONS = 8
_USUAL_LEVEL = 0.75
_ERROR, _ERROR_FLOOR_OHM = 0.06, 0.005  # of the reactance to the point: lines, sensors and the arc's law
_FREEDOM = 5  # of Student's t


class FlashoverLocator:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._ladders: dict[int, Ladder] = {}
        self._frequencies = (_DAMPING / (2 * np.pi) + 1j * np.arange(round(_HARMONICS * WINDOW))) / WINDOW

    def can_use(self, meter: int, transient: Transient) -> bool:
        """Whether it has all six waveforms, of a line that feeds sections of the faulted phase."""
        routes = self._locator.routes
        kind = TYPES.index(transient.flashover.fault_type)
        is_whole = np.isfinite([transient.volts, transient.amps]).all() and transient.flashover.reactance_ohm
        return bool(
            is_whole and routes.onward[meter] > 0 and (routes.behind[meter] * routes.prior[:, kind]).any()
        )

    def locate(self, meter: int, transient: Transient, support: np.ndarray) -> tuple[Location, Flashover]:
        """Where it is, and the flashover with its reactance from the feeder's head and its arc's voltage.

        Args:
            meter: Its index among the feeder's.
            support: (sections,) the likelihood of whatever else is known.
        """
        routes = self._locator.routes
        if meter not in self._ladders:
            self._ladders[meter] = Ladder(self._locator, meter, self._frequencies)
        ladder = self._ladders[meter]
        flashover = transient.flashover
        (phase,) = flashover.fault_type.phases
        prior = routes.prior[:, TYPES.index(flashover.fault_type)] * routes.behind[meter] * support
        index = {bus: at for at, bus in enumerate(ladder.buses)}
        ends = np.array(
            [
                [index.get(bus, -1) for bus in (branch.from_bus, branch.to_bus)]
                for branch in map(routes.tree.branches.__getitem__, routes.names)
            ]
        )
        (sections,) = np.nonzero((prior > 0) & (ends >= 0).all(axis=1))
        resistance, reactance, arc = self._fit_at_buses(ladder, transient, phase)[ends].transpose(2, 0, 1)
        left = along(reactance[sections], _POSITIONS)
        passed = along(abs(reactance[ends == 0].mean() - reactance[sections]), _POSITIONS)
        # A short section may hold the answer between its points.
        step = np.diff(reactance[sections], axis=1) / _POSITIONS
        width = np.sqrt((_ERROR * passed) ** 2 + _ERROR_FLOOR_OHM**2 + step**2 / 12)
        likelihood = -np.log(width) - (_FREEDOM + 1) / 2 * np.log1p((left / width) ** 2 / _FREEDOM)
        location = Location.of(sections, likelihood, prior[sections])
        return location, replace(
            flashover,
            reactance_ohm=location.mean(routes.ends_ohm[..., phase] + reactance),
            resistance_ohm=max(float(resistance[ends == 0].mean()), 0.0),
            arc_volts=max(location.mean(arc * ladder.ratio[ends, phase]), 0.0),
        )

    def _fit_at_buses(self, ladder: Ladder, transient: Transient, phase: int) -> np.ndarray:
        """(buses, 3): the resistance, reactance and arc voltage that each bus would see."""
        per_cycle = transient.per_cycle
        count = len(transient.amps)
        fade = np.exp(-_DAMPING * np.arange(count) / count)
        taper = np.minimum(np.arange(count)[::-1] / (per_cycle / 4), 1)
        bins = len(self._frequencies)
        volts, amps = (
            _spectrum(one * (fade * taper)[:, None], bins) for one in (transient.volts, transient.amps)
        )
        rolloff = np.minimum(np.arange(bins, 0, -1) / (bins / 4), 1)

        def waveform(spectra: np.ndarray) -> np.ndarray:
            return np.fft.irfft(spectra * rolloff, count) / fade

        steady = transient.steady_volts[:per_cycle]
        siemens = (steady * transient.steady_amps[:per_cycle]).sum() / (steady**2).mean(axis=1).sum()
        level = round(float(np.clip(siemens / max(ladder.load_siemens, 1e-9), 0.1, 1.5)) * 5) / 5 or 0.1
        flashover = transient.flashover
        end = (
            (flashover.start_s + flashover.duration_s - transient.start_s)
            * transient.frequency_hz
            * per_cycle
        )
        quiet = np.ones((3, count)) * taper
        quiet[phase, : round(end + per_cycle / 12)] = 0

        def unexplained(shunting: Shunting) -> float:
            """Current that the healthy feeder would not draw, where the arc carries none."""
            left = amps - np.einsum("fij,fj->fi", ladder.input_admittance(shunting), volts)
            return float(((waveform(left.T) * fade * quiet) ** 2).sum())

        settings = product((False, True), repeat=ladder.switched_banks)
        shunting = min((Shunting(level, banks) for banks in settings), key=unexplained)
        at_buses, currents = (waveform(one[..., phase]) for one in ladder.carry(volts, amps, shunting))
        before = cycle_phasors(steady, per_cycle, 1)[0, phase] * np.exp(
            2j * np.pi * np.arange(count) / per_cycle
        )
        dropped = np.outer(ladder.drop[:, phase] * level / _USUAL_LEVEL, before).real
        at_buses += transient.steady_volts[:, phase] + dropped
        return fit_arc(at_buses, currents * taper, transient)


def _spectrum(values: np.ndarray, bins: int) -> np.ndarray:
    """The first `bins` of each column's. Those that the recorder samples too slowly for are zero."""
    spectrum = np.fft.rfft(values, axis=0)[:bins]
    return np.pad(spectrum, ((0, bins - len(spectrum)), (0, 0)))

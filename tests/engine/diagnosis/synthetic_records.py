"""Records made from a textbook circuit: a source, a meter, a line and a fault."""

from datetime import UTC, datetime, timedelta

import numpy as np

from gridgene.formats.comtrade import AnalogChannel, Record

HEALTHY = np.exp(-2j * np.pi / 3 * np.arange(3))
DEAD = np.zeros(3, complex)
START = datetime(2026, 3, 14, 1, tzinfo=UTC)
RMS_VOLTS = 7200.0
# The source's zero-sequence impedance in ohms: 2 mS of capacitance, and a coil that overcompensates it.
EARTHING = {
    "solid": 0.3 + 2.5j,
    "resistor": 40 + 2j,
    "isolated": 1 / (2e-5 + 2e-3j),
    "resonant": 1 / (1e-4 - 1e-4j),
}


def _phase_impedances(zero, positive):
    return positive * np.eye(3) + (zero - positive) / 3


def faulted(fault_type, ohms=1.0, km=3.0, earthing="solid"):
    """The meter's phasors in per unit, solved phase by phase and not by symmetrical components."""
    source = _phase_impedances(EARTHING[earthing], 0.3 + 2j)
    line = _phase_impedances(0.6 + 1.4j, 0.3 + 0.4j) * km
    legs = np.array([phase in fault_type for phase in "ABC"]) / ohms
    fault = np.diag(legs) - (0 if "G" in fault_type else np.outer(legs, legs) / legs.sum())
    currents = np.linalg.solve(np.eye(3) + fault @ (source + line), fault @ HEALTHY)
    return HEALTHY - source @ currents


def make_record(*states, hz=50.0, rate=3200, noise=0.001, offset=0.0, late_s=0.0, start=START, seed=0):
    """`states` are (cycles, phasors) in turn; `offset` decays from the first change; `late_s` is left off."""
    ends = np.cumsum([cycles for cycles, _ in states]) / hz
    times_s = np.arange(int((ends[-1] - late_s) * rate)) / rate
    true_s = times_s + late_s
    phasors = np.array([state for _, state in states])[np.searchsorted(ends, true_s, side="right")]
    values = (phasors * np.exp(2j * np.pi * hz * true_s + 0.7j)[:, None]).real
    values += np.outer(
        offset * (true_s >= ends[0]) * np.exp(-abs(true_s - ends[0]) * hz / 1.5), [1, -0.5, -0.5]
    )
    values += np.random.default_rng(seed).normal(0, noise, values.shape)
    return Record(
        station="test",
        channels=tuple(AnalogChannel(f"V{phase}", "V") for phase in "ABC"),
        times_s=times_s,
        analog=values * RMS_VOLTS * np.sqrt(2),
        nominal_hz=round(hz, -1),
        start=start + timedelta(seconds=late_s),
        trigger=start + timedelta(seconds=float(ends[0]) + 0.005),
        name="test.cfg",
    )

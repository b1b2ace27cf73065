"""Phasors and harmonics of a stretch of waveform."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.recordings.waveform import Waveform
from gridgene.phasors import HARMONIC_ORDERS

_TAPER_CYCLES = 0.15
_DECAYS = np.geomspace(0.25, 8, 16)  # of a fault current's offset, in nepers a cycle: X/R from 25 to 0.8


@dataclass(frozen=True)
class Window:
    """Seconds from the record's first sample."""

    start_s: float
    end_s: float

    def shifted(self, seconds: float) -> "Window":
        return Window(self.start_s + seconds, self.end_s + seconds)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """RMS volts: `fundamental` is complex, (3,); `harmonics` is (3, 6), NaN where it cannot be measured."""

    fundamental: np.ndarray
    harmonics: np.ndarray


def fit_spectrum(waveform: Waveform, window: Window, frequency_hz: float) -> Spectrum:
    """Weighted least squares, with angles against a cosine of `frequency_hz` from time zero.

    Unlike a Fourier transform it needs no whole number of cycles. A polynomial takes up a decaying
    offset, and a taper mutes what is left of the transients at the window's ends.
    """
    rows = slice(waveform.index(window.start_s), waveform.index(window.end_s))
    times_s = waveform.times_s[rows]
    volts = waveform.volts[rows][:, waveform.present]
    cycles = len(times_s) / waveform.per_cycle
    seen = [order for order in HARMONIC_ORDERS if cycles >= 0.95 and order < waveform.per_cycle / 2 - 1]
    fundamental = np.full(3, np.nan, complex)
    harmonics = np.full((3, len(HARMONIC_ORDERS)), np.nan)
    if len(times_s) < 3 or np.isnan(volts).any():
        return Spectrum(fundamental, harmonics)
    angles = np.outer(2 * np.pi * frequency_hz * times_s, [1, *seen])
    position = (np.arange(len(times_s)) + 0.5) / len(times_s)
    offset_terms = int(np.searchsorted([0.75, 1.4, 1.9], cycles))  # More would blur with the fundamental.
    basis = np.column_stack([np.cos(angles), -np.sin(angles), np.vander(position - 0.5, offset_terms)])
    weighted = basis.T * (np.sin(np.pi * position) if cycles >= 1.4 else 1)
    solution = np.linalg.solve(weighted @ basis, weighted @ volts) / np.sqrt(2)
    count = angles.shape[1]
    phasors = solution[:count] + 1j * solution[count : 2 * count]
    fundamental[waveform.present] = phasors[0]
    harmonics[waveform.present, : len(seen)] = np.abs(phasors[1:]).T
    return Spectrum(fundamental, harmonics)


@dataclass(frozen=True, eq=False)
class Phasors:
    """RMS phasors, each (3,). `distortion` is what is left of each current, as a share of it."""

    volts: np.ndarray
    amps: np.ndarray
    distortion: np.ndarray
    decay: float  # of the offset, in nepers a cycle


def fit_phasors(
    waveform: Waveform, window: Window, frequency_hz: float, decay: float | None = None
) -> Phasors:
    """Voltages and currents through one filter, so that V = Z·I holds between them.

    Beside the fundamental it fits the odd harmonics of an arc, and a decaying offset: by default that
    which suits the currents best. A taper mutes the ringing at the strike. Angles are as in `fit_spectrum`.
    """
    rows = slice(waveform.index(window.start_s), waveform.index(window.end_s))
    times_s = waveform.times_s[rows]
    values = np.hstack([waveform.volts[rows], waveform.amps[rows]])
    known = np.isfinite(values).all(axis=0) & (len(times_s) > 3)
    phasors = np.full(6, np.nan, complex)
    distortion = np.full(6, np.nan)
    decays = _DECAYS if decay is None else np.array([decay])
    best = 0
    if known.any():
        is_whole = len(times_s) >= 0.95 * waveform.per_cycle
        orders = [1, *(order for order in (3, 5, 7) if is_whole and order < waveform.per_cycle / 2 - 1)]
        angles = np.outer(2 * np.pi * frequency_hz * times_s, orders)
        offsets = np.exp(-np.outer(decays, (times_s - times_s[0]) * frequency_hz))
        waves = np.hstack([np.cos(angles), -np.sin(angles)])
        bases = np.array([np.column_stack([waves, offset]) for offset in offsets])
        from_ends = np.minimum(np.arange(len(times_s)), np.arange(len(times_s))[::-1]) + 0.5
        taper = np.minimum(from_ends / (_TAPER_CYCLES * waveform.per_cycle), 1)[:, None]
        bases *= taper
        values = np.where(known, values, 0) * taper
        solutions = np.linalg.pinv(bases) @ values
        best = int(((values - bases @ solutions)[:, :, 3:] ** 2).sum(axis=(1, 2)).argmin())
        solution = solutions[best]
        plain = [0, len(orders), -1]
        left = values - bases[best][:, plain] @ solution[plain]
        phasors[known] = (solution[0] + 1j * solution[len(orders)])[known] / np.sqrt(2)
        distortion[known] = left.std(axis=0)[known] / np.maximum(abs(phasors[known]), 1e-9)
    return Phasors(phasors[:3], phasors[3:], distortion[3:], float(decays[best]))


def fit_frequency(waveform: Waveform, window: Window) -> float:
    """The frequency over a steady window, from how far its phasors turn between its two halves."""
    hz = waveform.frequency_hz
    half_s = (window.end_s - window.start_s) / 2
    if half_s * hz < 0.5 or not waveform.has_voltage:
        return hz
    first = Window(window.start_s, window.start_s + half_s)
    early, late = (fit_spectrum(waveform, half, hz).fundamental for half in (first, first.shifted(half_s)))
    return hz + float(np.angle(np.nansum(late * early.conj()))) / (2 * np.pi * half_s)

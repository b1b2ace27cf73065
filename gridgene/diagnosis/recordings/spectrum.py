"""Phasors and harmonics of a stretch of waveform."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.recordings.waveform import Waveform
from gridgene.phasors import HARMONIC_ORDERS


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
    times_s, volts = waveform.times_s[rows], waveform.volts[rows][:, waveform.present]
    cycles = len(times_s) / waveform.per_cycle
    seen = [order for order in HARMONIC_ORDERS if cycles >= 0.95 and order < waveform.per_cycle / 2 - 1]
    fundamental, harmonics = np.full(3, np.nan, complex), np.full((3, len(HARMONIC_ORDERS)), np.nan)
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


def fit_frequency(waveform: Waveform, window: Window) -> float:
    """The frequency over a steady window, from how far its phasors turn between its two halves."""
    hz = waveform.frequency_hz
    half_s = (window.end_s - window.start_s) / 2
    if half_s * hz < 0.5:
        return hz
    first = Window(window.start_s, window.start_s + half_s)
    early, late = (fit_spectrum(waveform, half, hz).fundamental for half in (first, first.shifted(half_s)))
    return hz + float(np.angle(np.nansum(late * early.conj()))) / (2 * np.pi * half_s)

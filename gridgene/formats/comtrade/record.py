"""A waveform recording, whichever revision and data format it was stored in."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np


@dataclass(frozen=True)
class AnalogChannel:
    """Values in `unit` times `to_primary` are primary values. Sampling lags the time axis by `skew_s`."""

    name: str
    unit: str
    phase: str = ""
    circuit: str = ""
    to_primary: float = 1.0
    skew_s: float = 0.0


@dataclass(frozen=True, eq=False)
class Record:
    """`times_s` counts from the first sample and always rises.

    `analog` is (samples, channels) in each channel's unit, with NaN where a value is missing, and `status`
    is (samples, status channels). `start` and `trigger` are the recorder's clock: they carry a zone only
    if the file states one. `nominal_hz` is what the file says, which may be wrong or zero. `notes` tells
    the user what was irregular in the file and how it was read.
    """

    station: str
    channels: tuple[AnalogChannel, ...]
    times_s: np.ndarray
    analog: np.ndarray
    nominal_hz: float
    start: datetime | None = None
    trigger: datetime | None = None
    device: str = ""
    status_names: tuple[str, ...] = ()
    status: np.ndarray | None = None
    name: str = ""
    revision: str = "2013"
    data_format: str = "FLOAT32"
    notes: tuple[str, ...] = ()

"""Records as COMTRADE 2013 files."""

from datetime import datetime

import numpy as np

from gridgene.formats.comtrade.record import AnalogChannel, Record
from gridgene.formats.comtrade.samples import MISSING_TIMESTAMP, binary_row

# The largest stored value and the marker of a missing one.
_STORED: dict[str, tuple[int, float]] = {
    "ASCII": (99998, 99999),
    "BINARY": (2**15 - 1, -(2**15)),
    "BINARY32": (2**31 - 1, -(2**31)),
    "FLOAT32": (1, float(np.finfo(np.float32).min)),
}


def write_record(record: Record) -> tuple[bytes, bytes]:
    """The .cfg and .dat files, in the record's `data_format`, with each channel at full resolution."""
    largest, marker = _STORED[record.data_format]
    peaks = np.abs(np.nan_to_num(record.analog)).max(axis=0)
    gains = np.where(peaks > 0, peaks, 1.0) / largest
    stored = record.analog / gains
    if record.data_format != "FLOAT32":
        stored = stored.round()
    multiplier = max(1, int(np.ceil(record.times_s[-1] * 1e6 / (MISSING_TIMESTAMP - 1))))
    timestamps = (record.times_s * 1e6 / multiplier).round()
    config = _write_config(record, gains, largest, multiplier)
    return config, _write_samples(record, timestamps, np.where(np.isnan(stored), marker, stored))


def _write_config(record: Record, gains: np.ndarray, largest: int, multiplier: int) -> bytes:
    analog = len(record.channels)
    status = len(record.status_names)
    lines = [
        f"{_field(record.station)},{_field(record.device)},2013",
        f"{analog + status},{analog}A,{status}D",
        *(
            _analog_line(index + 1, channel, float(gains[index]), largest)
            for index, channel in enumerate(record.channels)
        ),
        *(f"{number},{_field(name)},,,0" for number, name in enumerate(record.status_names, 1)),
        f"{record.nominal_hz:g}",
        *_rate_lines(record.times_s),
        _time_line(record.start),
        _time_line(record.trigger or record.start),
        record.data_format,
        str(multiplier),
        _zone_line(record.start),
        "0,0",
    ]
    return "".join(f"{line}\r\n" for line in lines).encode()


def _field(text: str) -> str:
    """The format has no quoting."""
    return " ".join(text.replace(",", " ").split())


def _analog_line(number: int, channel: AnalogChannel, gain: float, largest: int) -> str:
    names = ",".join(map(_field, (channel.name, channel.phase, channel.circuit, channel.unit)))
    winding = f"{channel.to_primary:.12g},1,{'P' if channel.to_primary == 1 else 'S'}"
    return f"{number},{names},{gain!r},0,{channel.skew_s * 1e6:g},{-largest},{largest},{winding}"


def _rate_lines(times_s: np.ndarray) -> list[str]:
    steps = np.diff(times_s)
    if steps.size and np.ptp(steps) < 1e-6 * steps[0]:
        return ["1", f"{steps.size / times_s[-1]:.12g},{times_s.size}"]
    return ["0", f"0,{times_s.size}"]


def _time_line(time: datetime | None) -> str:
    return f"{time:%d/%m/%Y,%H:%M:%S.%f}" if time else "00/00/0000,00:00:00.000000"


def _zone_line(time: datetime | None) -> str:
    if not time or not time.tzinfo:
        return ","
    offset = f"{time:%z}"
    return f"{offset[:3]}h{offset[3:5]},{offset[:3]}h{offset[3:5]}"


def _write_samples(record: Record, timestamps: np.ndarray, stored: np.ndarray) -> bytes:
    numbers = np.arange(1, len(stored) + 1)
    status = np.zeros((len(stored), 0), bool) if record.status is None else record.status
    if record.data_format == "ASCII":
        table = np.column_stack([numbers, timestamps, stored, status]).astype(np.int64)
        return "".join(",".join(map(str, row)) + "\r\n" for row in table.tolist()).encode()
    rows = np.zeros(len(stored), binary_row(record.data_format, stored.shape[1], status.shape[1]))
    rows["number"] = numbers
    rows["timestamp"] = timestamps
    rows["analog"] = stored
    packed = np.packbits(status, axis=1, bitorder="little")
    rows["status"][:, : packed.shape[1]] = packed
    return rows.tobytes()

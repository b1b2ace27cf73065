"""The data half of a record (the .dat file), as text or in one of the binary formats."""

import math
from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.comtrade.config import BINARY_TYPES, Config
from gridgene.formats.limits import MEGABYTE
from gridgene.formats.source import Source, check_size

MAX_VALUES = 50_000_000  # Samples × channels, at up to 8 bytes each in memory.
MAX_TEXT_BYTES = 200 * MEGABYTE
BLOCK_BYTES = 100_000
MISSING_TIMESTAMP = 0xFFFFFFFF
_MIN_JUMP = 100  # Stored counts. A signal that idles at −1 does not arrive there from so far.
_BLANK = -(2**53)  # Stands in for an empty field, so that the rows still parse as integers.
_PADDING = b"\x1a\x00 \t\r\n"


@dataclass(frozen=True, eq=False)
class Samples:
    """Values are scaled, timestamps are not. What is missing is NaN."""

    numbers: np.ndarray
    timestamps: np.ndarray
    analog: np.ndarray
    status: np.ndarray
    truncated: bool
    lost: int = 0  # rows that the file lacks, which are here as missing values


def binary_row(data_format: str, analog_count: int, status_count: int) -> np.dtype:
    return np.dtype(
        [
            ("number", "<u4"),
            ("timestamp", "<u4"),
            ("analog", BINARY_TYPES[data_format], (analog_count,)),
            ("status", "u1", (2 * math.ceil(status_count / 16),)),
        ]
    )


def parse_samples(source: Source, config: Config) -> Samples:
    parse = _parse_text if config.data_format == "ASCII" else _parse_binary
    with np.errstate(all="ignore"):
        return _with_lost_rows(parse(source, config), config, source.name)


def _with_lost_rows(samples: Samples, config: Config, file: str) -> Samples:
    """Rows were lost where the sample numbers skip, and the timestamps skip as far or say nothing."""
    steps = np.diff(samples.numbers.astype(float))
    is_counting = (steps > 0).all() and steps.sum() <= 2 * len(steps)
    if not (is_counting and (steps > 1).any() and (steps == 1).mean() > 0.5):
        return samples
    ticks = np.diff(samples.timestamps)
    usual = np.where(np.roll(steps, 1) == 1, np.roll(ticks, 1), np.median(ticks[steps == 1]))
    unstamped = ~(usual > 0) & (samples.numbers[-1] <= config.rates[-1].last_sample)
    lost = (steps > 1) & ((abs(ticks / usual - steps) < 0.2 * (steps - 1) + 0.3) | unstamped)
    places = np.concatenate([[0], np.cumsum(np.where(lost, steps, 1))])
    _check_size(int(places[-1]) + 1, config, file)
    rows = np.arange(int(places[-1]) + 1)
    analog = np.full((len(rows), samples.analog.shape[1]), np.nan, samples.analog.dtype)
    analog[places.astype(int)] = samples.analog
    return Samples(
        numbers=rows + 1,
        timestamps=np.interp(rows, places, samples.timestamps),
        analog=analog,
        status=samples.status[np.searchsorted(places, rows, "right") - 1],
        truncated=samples.truncated,
        lost=len(rows) - len(places),
    )


def check_declared(source: Source, config: Config) -> None:
    """What can be refused without reading a sample."""
    if config.data_format == "ASCII":
        check_size(source.size, MAX_TEXT_BYTES, "the samples take", source.name)
    else:
        row = binary_row(config.data_format, len(config.channels), len(config.status_names))
        _check_size(source.size // row.itemsize, config, source.name)


def _check_size(count: int, config: Config, file: str) -> None:
    if not count:
        raise InputError("the file holds no whole sample", file=file)
    values = count * (2 + len(config.channels) + len(config.status_names))
    if values > MAX_VALUES:
        raise InputError(f"{values:,} values are over the limit of {MAX_VALUES:,} for a record", file=file)


def _scale(values: np.ndarray, config: Config) -> np.ndarray:
    """In place, since a fresh array costs more than the arithmetic."""
    values *= np.array([scale.gain for scale in config.scales], values.dtype)
    if any(scale.offset for scale in config.scales):
        values += np.array([scale.offset for scale in config.scales], values.dtype)
    return values


def _parse_binary(source: Source, config: Config) -> Samples:
    """Block by block, so that the file is never in memory beside its values."""
    row = binary_row(config.data_format, len(config.channels), len(config.status_names))
    count = source.size // row.itemsize
    _check_size(count, config, source.name)
    kind = row["analog"].base
    marker = np.finfo(kind).min if kind.kind == "f" else np.iinfo(kind).min
    # Single precision holds all that 16-bit and FLOAT32 samples have.
    analog = np.empty((count, len(config.channels)), np.result_type(kind, np.float32))
    words = np.empty((count, *row["status"].shape), np.uint8)
    numbers = np.empty(count, np.uint32)
    timestamps = np.empty(count)
    block = BLOCK_BYTES // row.itemsize + 1
    with source.open() as file:
        for first in range(0, count, block):
            rows = np.frombuffer(file.read(min(block, count - first) * row.itemsize), row)
            place = slice(first, first + block)
            numbers[place] = rows["number"]
            timestamps[place] = rows["timestamp"]
            analog[place] = rows["analog"]
            words[place] = rows["status"]
        truncated = bool(file.read().strip(_PADDING))
    count = _count_without_padding(numbers, config, source.name)
    analog = analog[:count]
    timestamps = timestamps[:count]
    if not analog.min(initial=0) > marker:
        analog[analog <= marker] = np.nan
    if config.revision == "1991" and config.data_format == "BINARY":
        _blank_runs_of_ffff(analog)
    timestamps[timestamps == MISSING_TIMESTAMP] = np.nan
    bits = np.unpackbits(words[:count], bitorder="little").reshape(count, -1).view(bool)
    status = bits[:, : len(config.status_names)]
    return Samples(numbers[:count], timestamps, _scale(analog, config), status, truncated)


def _blank_runs_of_ffff(stored: np.ndarray) -> None:
    """In 1991, 0xFFFF marked a missing value. It is also the sample −1, so only a sudden run is missing."""
    for column in stored.T:
        runs = np.flatnonzero(np.diff(column == -1, prepend=False, append=False)).reshape(-1, 2)
        sides = abs(column[np.clip(runs - np.array([1, 0]), 0, len(column) - 1)]).max(axis=1)
        for first, stop in runs[(np.ptp(runs, axis=1) > 1) & (sides > _MIN_JUMP)]:
            column[first:stop] = np.nan


def _count_without_padding(numbers: np.ndarray, config: Config, file: str) -> int:
    """Rows past the declared end count only while their sample numbers go on rising by one."""
    declared = config.rates[-1].last_sample
    if len(numbers) == declared:
        return declared
    follows = np.diff(numbers) == 1
    checked = follows[: declared - 1] if declared else follows
    if checked.size and checked.mean() < 0.5:
        raise InputError(
            f"this is not the {config.data_format} data of {len(config.channels)} analog and "
            f"{len(config.status_names)} status channels that the configuration describes",
            file=file,
        )
    breaks = np.flatnonzero(~follows) + 1
    breaks = breaks[breaks >= declared]
    return int(breaks[0]) if breaks.size else len(numbers)


def _parse_text(source: Source, config: Config) -> Samples:
    check_declared(source, config)
    data = source.read()
    file = source.name
    analog_end = 2 + len(config.channels)
    width = analog_end + len(config.status_names)
    _check_size(max(data.count(b"\n"), data.count(b"\r"), 1), config, file)
    lines = data.removeprefix(b"\xef\xbb\xbf").rstrip(_PADDING).splitlines()
    rows = [line for line in lines if line.strip()]
    truncated = bool(rows) and _is_cut(rows, data, width, config)
    if truncated:
        rows.pop()
    _check_size(len(rows), config, file)
    table = _parse_rows(rows, width)
    if table is None:
        raise _first_bad_row(lines, width, file)
    stored = table[:, 2:analog_end].astype(float)
    stored[_missing_in_text(stored, config)] = np.nan
    return Samples(
        numbers=table[:, 0],
        timestamps=np.where(table[:, 1] == _BLANK, np.nan, table[:, 1]),
        analog=_scale(stored, config),
        status=table[:, analog_end:] > 0,
        truncated=truncated,
    )


def _is_cut(rows: list[bytes], data: bytes, width: int, config: Config) -> bool:
    """Whether the last row lacks fields, or may have stopped in the middle of a number."""
    stops_early = len(rows) < config.rates[-1].last_sample and data[-1] not in _PADDING
    return stops_early or (len(rows) > 1 and rows[-1].count(b",") < width - 1)


def _parse_rows(rows: list[bytes], width: int) -> np.ndarray | None:
    """Mending each field is slow, so it is kept for rows that need it. Empty timestamps are common."""
    stamped = b"\n".join(rows).replace(b",,", b",%d," % _BLANK).split(b"\n") if b",," in rows[0] else rows
    table = _load(stamped, width)
    return _load([_fill_blanks(row, width) for row in rows], width) if table is None else table


def _load(rows: list[bytes], width: int) -> np.ndarray | None:
    if rows[0].count(b",") != width - 1:
        return None
    for kind in (np.int64, float):  # Integers, the usual case, parse twice as fast.
        try:
            return np.loadtxt(rows, kind, delimiter=",", comments=None, ndmin=2, encoding="latin-1")
        except ValueError:
            continue
    return None


def _fill_blanks(row: bytes, width: int) -> bytes:
    fields = row.split(b",", width)
    if len(fields) > width and not fields[-1].strip(b", \t"):
        fields.pop()
    return b",".join([field.strip() or b"%d" % _BLANK for field in fields])


def _first_bad_row(lines: list[bytes], width: int, file: str) -> InputError:
    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        filled = _fill_blanks(line, width)
        if (found := filled.count(b",") + 1) != width:
            cause = f"{found:,} fields between commas, where the configuration describes {width}"
            return InputError(cause, file=file, row=row)
        for column, field in enumerate(filled.split(b","), 1):
            try:
                float(field)
            except ValueError:
                cause = f"{field[:40].decode('latin-1')!r} is not a number"
                return InputError(cause, file=file, row=row, field=f"column {column}")
    return InputError("the samples are not plain numbers", file=file)


def _missing_in_text(stored: np.ndarray, config: Config) -> np.ndarray:
    """The marker was 999999 in 1991 and is 99999 since, but devices mix them up."""
    largest = np.array([scale.largest for scale in config.scales])
    missing = ~np.isfinite(stored) | (stored == _BLANK)
    if config.revision == "1991":
        return missing | (stored == 999999)
    for marker in (99999, 999999):
        missing |= (stored == marker) & (largest <= marker)
    return missing

"""Which of a record's channels are the phase voltages and the phase currents."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.comtrade import AnalogChannel, Record
from gridgene.phasors import PHASES

# What a channel may measure, as weights on the phase-to-earth voltages.
TERMINALS: dict[str, tuple[float, ...]] = {
    "A": (1, 0, 0),
    "B": (0, 1, 0),
    "C": (0, 0, 1),
    "AB": (1, -1, 0),
    "BC": (0, 1, -1),
    "CA": (-1, 0, 1),
    "BA": (-1, 1, 0),
    "CB": (0, -1, 1),
    "AC": (1, 0, -1),
    "3V0": (1, 1, 1),
    "V0": (1 / 3, 1 / 3, 1 / 3),
}
LIVE_SHARE = 0.05  # A set that alternates less than this share of the strongest is a spare or a dead bus.
IDLE_SHARE = 0.002  # Currents below this share of the largest are the noise of a spare input.

_PHASE_LETTERS = ("ABC", "RST", "RYB", "RWB", "UVW", "123")
_VOLTS = {
    "V": 1.0,
    "VOLT": 1.0,
    "VOLTS": 1.0,
    "KV": 1e3,
    "MV": 1e-3,
    "B": 1.0,
    "KB": 1e3,
    "伏": 1.0,
    "千伏": 1e3,
}
_AMPS = {"A": 1.0, "AMP": 1.0, "AMPS": 1.0, "KA": 1e3, "MA": 1e-3, "安": 1.0, "千安": 1e3}
_LATIN_TWINS = str.maketrans("АВСКΑΒ", "ABCKAB")  # Cyrillic and Greek; В is also the volt.
_LETTER = "[ABCRSTYUVW123]"
# A phase, or a pair, that stands alone or straight after the letter for voltage: VA, U_L1, Uab, L1-L2, Van.
_MARK_START = r"(?:(?<=[UV])|(?<![A-Z0-9]))"
_NO_FALSE_PAIR = r"(?:(?<=[UV])|(?<=[UV][ _])|(?![U\d]))"  # U12 and Uvw are pairs; Bay 12 and Uv are not.
_PHASE_MARK = re.compile(rf"{_MARK_START}(?=((?:L|PHS?)?({_LETTER})[NGE]?)(?![A-Z]))")
_PAIR_MARK = re.compile(rf"{_MARK_START}{_NO_FALSE_PAIR}(?=(L?({_LETTER})-?L?({_LETTER}))(?![A-Z]))")
_CURRENT_MARK = re.compile(rf"(?:(?<=I)|(?<![A-Z0-9]))(?=((?:L|PHS?)?({_LETTER})[WX]?)(?![A-Z]))")
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,6})(\D*)")
_RESIDUAL = re.compile(r"[UV]_?(?:0|O|N|E|EN|RES)(?![A-Z0-9])")
_DERIVED = re.compile(r"(?<![A-Z])(?:MAG|ANG|RMS|THD|SEQ)")


@dataclass(frozen=True)
class VoltageChoice:
    """Channels by their `channel_labels`, and which of `TERMINALS` each measures.

    `currents` are the channels of phases A, B and C, with an empty label for one that is not measured. Left
    out, they go by their names. Plain data, so that a choice can be saved with a meter for its later records.
    """

    channels: tuple[str, ...]
    terminals: tuple[str, ...] = ("A", "B", "C")
    currents: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        named = [name for name in self.currents if name]
        if self.currents and (len(self.currents) != 3 or not 0 < len(named) == len(set(named))):
            raise InputError("name a different channel for each of A, B and C", field="current channels")
        if not 0 < len(self.channels) == len(self.terminals) == len(set(self.channels)):
            raise InputError("name a different channel for each voltage", field="voltage channels")
        if unknown := set(self.terminals) - set(TERMINALS):
            cause = f"{min(unknown)!r} is not one of {', '.join(TERMINALS)}"
            raise InputError(cause, field="voltage channels")
        if len(set(self.terminals)) < len(self.terminals):
            raise InputError("two channels are given for one voltage", field="voltage channels")
        if not set(self.terminals) <= set(PHASES) and np.linalg.matrix_rank([*self.weights, (1, 1, 1)]) < 3:
            raise InputError("give phase voltages, or two line-to-line voltages", field="voltage channels")

    @property
    def labels(self) -> set[str]:
        """All the channels that it names."""
        return {*self.channels, *self.currents} - {""}

    @property
    def weights(self) -> np.ndarray:
        return np.array([TERMINALS[terminal] for terminal in self.terminals], float)

    @property
    def line_to_line(self) -> bool:
        return any(len(terminal) == 2 and terminal != "V0" for terminal in self.terminals)


def channel_labels(record: Record) -> list[str]:
    """Names without their padding. A blank or repeated name gets its channel's number."""
    names = [" ".join(channel.name.split()) for channel in record.channels]
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name} #{number}".strip()
        for number, name in enumerate(names, 1)
    ]


def volts_per_unit(channel: AnalogChannel) -> float | None:
    return _VOLTS.get(_normalise(channel.unit).strip("[]() "))


def amps_per_unit(channel: AnalogChannel) -> float | None:
    return _AMPS.get(_normalise(channel.unit).strip("[]() "))


def channel_columns(record: Record, labels: Collection[str]) -> list[int]:
    columns = {label: column for column, label in enumerate(channel_labels(record))}
    if absent := [name for name in labels if name not in columns]:
        cause = f"there is no channel {absent[0]!r}; choose this meter's channels again"
        raise InputError(cause, file=record.name)
    return [columns[name] for name in labels]


def voltage_count(record: Record) -> int:
    """How many channels hold a voltage, whether or not their phases are known."""
    return sum(map(_is_voltage, record.channels))


def current_sets(record: Record) -> list[tuple[str, ...]]:
    """Every live set of phase currents, as `VoltageChoice.currents` has them. The largest comes first."""
    labels = channel_labels(record)
    free = {
        index: channel
        for index, channel in enumerate(record.channels)
        if amps_per_unit(channel) and not _DERIVED.search(_normalise(channel.name))
    }
    sets = _claim(free, _CURRENT_MARK, least=3) or _numbered(free)
    sets = sets or _claim(free, _CURRENT_MARK, least=2) or _claim(free, _CURRENT_MARK, least=1)
    peaks = [_peak_amps(record, list(found.values())) for found in sets]
    ranked = sorted(zip(peaks, sets, strict=True), key=lambda entry: -entry[0])
    return [
        tuple(labels[found[phase]] if phase in found else "" for phase in PHASES)
        for peak, found in ranked
        if peak > IDLE_SHARE * max(peaks)
    ]


def voltage_sets(record: Record) -> list[VoltageChoice]:
    """Every set of voltages in the record, the default first.

    Live sets come before dead ones; then three phases, line-to-line, and fewer phases; then file order.
    """
    labels = channel_labels(record)
    free = {index: channel for index, channel in enumerate(record.channels) if _is_voltage(channel)}
    # Pairs go first, or U12, U23 and U31 would pass for phases 1, 2 and 3.
    sets = [_with_residual(found, free) for found in _claim(free, _PAIR_MARK, least=2)]
    sets += _claim(free, _PHASE_MARK, least=3)
    if not sets:
        sets = _numbered(free) or _claim(free, _PHASE_MARK, least=1) or _in_file_order(free)
    strengths = [_strength(record, list(found.values())) for found in sets]
    live = LIVE_SHARE * max(strengths, default=0)
    ranked = sorted(
        zip(sets, strengths, strict=True),
        key=lambda entry: (entry[1] < live, "A" not in entry[0], min(entry[0].values())),
    )
    return [VoltageChoice(tuple(labels[i] for i in found.values()), tuple(found)) for found, _ in ranked]


@lru_cache(maxsize=4096)  # Each name is read many times over.
def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:128]).upper().translate(_LATIN_TWINS).strip()


def _is_voltage(channel: AnalogChannel) -> bool:
    name = _normalise(channel.name)
    unitless = _normalise(channel.unit).replace(".", "") in ("", "PU", "NONE")
    named_so = unitless and re.search(r"(?<![A-Z])[UV]", name) is not None
    return (volts_per_unit(channel) is not None or named_so) and not _DERIVED.search(name)


@lru_cache(maxsize=4096)
def _marks(text: str, pattern: re.Pattern[str]) -> tuple[tuple[str, str], ...]:
    """Each way to read `text` as phase letters and the rest, which a set's channels have in common."""
    text = _normalise(text)
    return tuple(
        ("".join(match.groups()[1:]), f"{text[: match.start(1)]}*{text[match.end(1) :]}")
        for match in pattern.finditer(text)
    )


def _readings(pattern: re.Pattern[str]) -> list[Callable[[AnalogChannel], Iterable[tuple[str, str]]]]:
    """From strict to loose: names alike, names alike but for terminal numbers, the phase field."""
    return [
        lambda channel: _marks(channel.name, pattern),
        lambda channel: (
            (mark, re.sub(r"\d", "", rest)) for mark, rest in _marks(channel.name, pattern) if mark.isalpha()
        ),
        lambda channel: _marks(channel.phase, pattern),
    ]


def _claim(free: dict[int, AnalogChannel], pattern: re.Pattern[str], least: int) -> list[dict[str, int]]:
    """Sets of at least `least` channels, as columns by terminal. Their channels leave `free`."""
    sets = []
    for letters in _PHASE_LETTERS if least > 1 else _PHASE_LETTERS[:2]:  # A lone V or 1 may be anything.
        if len(free) < least:
            break
        for read in _readings(pattern):
            for found in _candidates(free, letters, read):
                if len(found) >= least and all(column in free for column in found.values()):
                    sets.append(found)
                    for column in found.values():
                        del free[column]
    return sets


def _candidates(
    free: dict[int, AnalogChannel], letters: str, read: Callable[[AnalogChannel], Iterable[tuple[str, str]]]
) -> list[dict[str, int]]:
    """Among channels that read alike, the nth of each phase make a set."""
    groups: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    seen: Counter[tuple[str, str]] = Counter()
    for column, channel in free.items():
        for mark, rest in read(channel):
            terminal = mark.translate(str.maketrans(letters, PHASES))
            if set(mark) <= set(letters) and terminal in TERMINALS:
                side = "".join(sorted(terminal))
                group = groups[rest, seen[rest, side]]
                if column not in group.values():
                    group[terminal] = column
                    seen[rest, side] += 1
    return [dict(sorted(group.items())) for group in groups.values() if group]


def _with_residual(found: dict[str, int], free: dict[int, AnalogChannel]) -> dict[str, int]:
    """A residual voltage straight after a line-to-line set is taken as its open-delta winding, 3V0."""
    column = max(found.values()) + 1
    if column in free and _RESIDUAL.search(_normalise(free[column].name)):
        return {**found, "3V0": column}
    return found


def _numbered(free: dict[int, AnalogChannel]) -> list[dict[str, int]]:
    """Three channels whose names differ only in a number that counts up, such as N1, N2 and N3."""
    groups: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for column, channel in free.items():
        if match := _LAST_NUMBER.fullmatch(_normalise(channel.name)):
            groups[match[1], match[3]][int(match[2])] = column
    return [
        {phase: group[min(group) + step] for step, phase in enumerate(PHASES)}
        for group in groups.values()
        if len(group) == 3 and max(group) - min(group) == 2
    ]


def _in_file_order(free: dict[int, AnalogChannel]) -> list[dict[str, int]]:
    return [dict(zip(PHASES, free, strict=True))] if len(free) == 3 else []


def _strength(record: Record, columns: list[int]) -> float:
    """How much the set alternates, in the volts that the file stores."""
    volts = [volts_per_unit(record.channels[column]) or 1.0 for column in columns]
    with np.errstate(all="ignore"):
        steps = np.diff(record.analog[:, columns], axis=0)
        return float(np.nansum(np.abs(steps) * volts)) / len(columns)


def _peak_amps(record: Record, columns: list[int]) -> float:
    channels = [record.channels[column] for column in columns]
    scales = [(amps_per_unit(channel) or 1.0) * channel.to_primary for channel in channels]
    return float((np.ptp(np.nan_to_num(record.analog[:, columns]), axis=0) * scales).max())

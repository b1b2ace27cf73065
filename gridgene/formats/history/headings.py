"""What a column's name, or a historian's tag, says it holds."""

import re
import unicodedata
from functools import lru_cache

from gridgene.formats.fields import Vocabulary
from gridgene.formats.names import squeezed
from gridgene.formats.options import Column, Role
from gridgene.readings import QUANTITIES

MEASURES = V, P, Q = Role.VOLTAGE, Role.ACTIVE_POWER, Role.REACTIVE_POWER
# Each unit's quantity, and its size in pu, volts, MW or Mvar.
UNITS = {
    "pu": (V, 1.0),
    "%": (V, 0.01),
    "V": (V, 1.0),
    "kV": (V, 1e3),
    "W": (P, 1e-6),
    "kW": (P, 1e-3),
    "MW": (P, 1.0),
    "var": (Q, 1e-6),
    "kvar": (Q, 1e-3),
    "Mvar": (Q, 1.0),
}
KEYS = Vocabulary(
    {
        Role.TIME: "timestamp, date time, ts, time of day, reading time, read time, sample time,"
        "interval end, interval start, local time, utc, epoch, unix time, epoch ms, epoch s,"
        "timestamp ms, timestamp ns, time s, t, zeit, zeitstempel, uhrzeit, hora, heure, index level 0, 时间",
        Role.DATE: "reading date, read date, day, datum, fecha, 日期",
        Role.METER: "meter id, meter name, meter number, bus, bus id, bus name, bus number, bus no,"
        "node, node id, device, device id, station, site, location, name, id",
        Role.PHASE: "",
        Role.TAG: "tag name, tag id, point, point name, point id, signal, channel, measurement,"
        "quantity, variable, parameter, metric, attribute",
        Role.VALUE: "reading, val",
        Role.UNIT: "units, uom, unit of measure, eng units, engineering units",
        Role.QUALITY: "data quality, quality flag, status",
    }
)

_UNIT_WORDS = {name.lower(): name for name in UNITS} | {
    "vrms": "V",
    "volts": "V",
    "perunit": "pu",
    "pct": "%",
    "percent": "%",
    "watts": "W",
    "vars": "var",
    "kvars": "kvar",
    "mvars": "Mvar",
}
_QUANTITY_WORDS = {
    **dict.fromkeys(("v", "u", "vm", "vmag", "volt", "voltage", "spannung", "tension", "电压"), V),
    **dict.fromkeys(("p", "active", "real", "wirkleistung", "有功功率"), P),
    **dict.fromkeys(("q", "reactive", "blindleistung", "无功功率"), Q),
    "vpu": V,
    "pmw": P,
    "pkw": P,
    "qmvar": Q,
    "qkvar": Q,
    "activepower": P,
    "reactivepower": Q,
}
_FILLERS = {"power", "mag", "magnitude", "rms", "avg", "average", "mean", "total", "net", "injection", "in"}
_OTHER_MEASURES = re.compile(
    r"ang|angle|deg|rad|apparent|[km]va|current|amps|freq|frequency|hz|factor|pf|sag|swell|thd|unbalance"
    r"|min|max|energy|[km]?(wh|varh)|flag|status|quality|setpoint|nominal|base|limit"
)
_PHASES = {
    spelling: phase
    for phase, spellings in {
        "A": "a an l1 l1n 1 r",
        "B": "b bn l2 l2n 2 s",
        "C": "c cn l3 l3n 3 t",
        "AB": "ab l12 l1l2",
        "BC": "bc l23 l2l3",
        "CA": "ca ac l31 l3l1",
    }.items()
    for spelling in spellings.split()
}
_WORD = re.compile(
    r"%|(?i:p\.u\.?|[km]?var[sh]?(?![a-z])|k[vw](?![a-z]))|[A-Z]?[a-z]+\d*|[^\W_a-z]+(?![a-z])|[^\W_]+"
)
_CANONICAL = re.compile(rf"(.+)\.({'|'.join(QUANTITIES)})", re.I | re.S)
_BRACKETED = re.compile(r"[\[(]([^\[\]()]*)[\])]")
_GLUED = re.compile(r"([vupq])(\d+|[abc]n?|ab|bc|ca|l\d+n?)")
_TRAILING_PHASE = re.compile(r"(.*?)[\W_]*(?<![^\W_])(?:phase|ph)[\W_]*([abc123]|l[123])", re.I)
_PUNCTUATION = " ._-:/\\|,;[]()"


def find_unit(text: str) -> str | None:
    return _UNIT_WORDS.get("%" if text.strip() == "%" else squeezed(text))


def find_phase(text: str) -> str | None:
    return _PHASES.get(re.sub(r"^ph(ase)?", "", squeezed(text)))


def recognises(name: str) -> bool:
    return KEYS.recognises(name) or read_heading(name).role != Role.IGNORED


def is_canonical(name: str) -> bool:
    """Whether it is `METER.v_pu` or the like, which can be read in one way only."""
    return bool(_CANONICAL.fullmatch(name))


@lru_cache(maxsize=4096)
def read_heading(name: str) -> Column:
    """The quantity, unit and phase in a name. What is left over is taken for the meter."""
    if match := _CANONICAL.fullmatch(name):
        place = QUANTITIES.index(match[2].lower())
        return Column(name, MEASURES[place], ("pu", "MW", "Mvar")[place], match[1])
    text = unicodedata.normalize("NFKC", name)
    unit = ""
    for bracket in _BRACKETED.finditer(text):
        if squeezed(bracket[1]) in ("va", "arms"):
            return Column(name, Role.IGNORED)
        if found := find_unit(bracket[1]):
            unit, text = found, text.replace(bracket[0], " ")
    spans = list(_WORD.finditer(text))
    words = [span[0].lower().replace(".", "") for span in spans]
    if (
        len(words) > 2
        and words[-3] in _QUANTITY_WORDS
        and words[-1] in _UNIT_WORDS
        and (words[-2].isdigit() or find_phase(words[-2]))
    ):
        # `v_a_pu` is `v_a [pu]`.
        unit, spans, text = _UNIT_WORDS[words.pop()], spans[:-1], text[: spans[-1].start()]
    start, end = _measure_words(words)
    # `V` alone is the quantity. It is the unit only after another word for it.
    units = [w for at, w in enumerate(words[start:end]) if w in _UNIT_WORDS and (w != "v" or at)]
    unit = unit or (_UNIT_WORDS[units[-1]] if units else "")
    roles = [_QUANTITY_WORDS[word] for word in words[start:end] if word in _QUANTITY_WORDS]
    unit = unit or next(
        (_UNIT_WORDS[w[1:]] for w in words[start:end] if w[1:] in _UNIT_WORDS and w in _QUANTITY_WORDS), ""
    )
    glued = ""
    if not roles and (found_glued := _glued_word(words, start, unit)):
        at, role, glued = found_glued
        roles, start, end = [role], at, max(at + 1, end if start == at + 1 else 0)
    role = (
        roles[0] if roles else UNITS[unit][0] if unit else P if "power" in words[start:end] else Role.IGNORED
    )
    beside = words[max(start - 1, 0) : start] + words[end:] if start < end else words
    if role == Role.IGNORED or any(map(_OTHER_MEASURES.fullmatch, beside)) or (unit == "%" and not roles):
        return Column(name, Role.IGNORED)
    before, after = (
        (text[: spans[start].start()], text[spans[end - 1].end() :]) if start < end else (text, "")
    )
    return Column(name, role, unit, *_meter_and_phase(before, glued + after))


def _measure_words(words: list[str]) -> tuple[int, int]:
    """The last run of words that tell of a quantity or unit."""
    telling = [word in _QUANTITY_WORDS or word in _UNIT_WORDS or word in _FILLERS for word in words]
    anchors = [at for at, word in enumerate(words) if telling[at] and word not in _FILLERS]
    anchors = anchors or [at for at in range(len(words)) if telling[at]]
    if not anchors:
        return 0, 0
    start, end = anchors[-1], anchors[-1] + 1
    while start and telling[start - 1]:
        start -= 1
    while end < len(words) and telling[end]:
        end += 1
    return start, end


def _glued_word(words: list[str], start: int, unit: str) -> tuple[int, Role, str] | None:
    """A last word such as `Va`, `UL1` or `P7`, or one just before the unit."""
    for at in (start - 1, len(words) - 1):
        if at >= 0 and (match := _GLUED.fullmatch(words[at])):
            role = _QUANTITY_WORDS[match[1]]
            if unit in ("", "pu") or UNITS[unit][0] == role:
                return at, role, match[2]
    return None


def _meter_and_phase(before: str, after: str) -> tuple[str, str]:
    before, after = before.strip(_PUNCTUATION), after.strip(_PUNCTUATION)
    if before and (phase := find_phase(after)):
        return before, phase
    rest = f"{before} {after}".strip()
    if match := _TRAILING_PHASE.fullmatch(rest):
        return match[1], _PHASES[match[2].lower()]
    return rest, ""

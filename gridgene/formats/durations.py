"""Lengths of time as people write them."""

import re
from datetime import timedelta

from gridgene.errors import InputError

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONGEST_S = 100 * 365 * 86_400


def read_duration(text: str) -> timedelta:
    """`text` is a positive number and a unit, such as `15min` or `2 days`."""
    match = re.fullmatch(r"(\d*\.?\d+) *(s|min|h|d|w)(?:ec|econd|ute|our|ay|eek)?s?", text.strip().lower())
    if not match or not 0 < float(match[1]) * _SECONDS[match[2]] <= _LONGEST_S:
        raise InputError(f"{text!r} is not a length like 30s, 15min, 6h, 90d or 52w, up to 100 years")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])

"""JSON values from a user's file as dataclasses, with an error that names the field."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, TypeVar

from cattrs import BaseValidationError, Converter
from cattrs.errors import AttributeValidationNote

from gridgene.errors import InputError

T = TypeVar("T")

_converter = Converter()


def structured(plain: object, kind: type[T]) -> T:
    """A null field takes its default, and a field that `kind` lacks is passed over."""
    if not isinstance(plain, dict):
        raise InputError("must be an object")
    try:
        return _converter.structure({key: value for key, value in plain.items() if value is not None}, kind)
    except BaseValidationError as group:
        raise _first_error(group) from None


def _first_error(error: BaseException) -> InputError:
    names = []
    while isinstance(error, BaseValidationError):
        error = error.exceptions[0]
        names += [
            note.name for note in getattr(error, "__notes__", ()) if isinstance(note, AttributeValidationNote)
        ]
    if isinstance(error, InputError):
        return InputError(error.cause, field=", ".join(filter(None, [*names, error.field])))
    cause = "is missing" if isinstance(error, KeyError) else "is not of the right form"
    return InputError(cause, field=", ".join(names))


# By itself cattrs makes text of any value, and a number of any text.
@_converter.register_structure_hook
def _text(value: Any, _: type) -> str:
    if type(value) not in (str, int):
        raise InputError("must be text")
    return str(value)


@_converter.register_structure_hook
def _whole_number(value: Any, _: type) -> int:
    if type(value) is not int:
        raise InputError("must be a whole number")
    return value


@_converter.register_structure_hook
def _time(value: Any, _: type) -> datetime:
    time = datetime.fromisoformat(value)
    if time.tzinfo is None:
        raise InputError("must be ISO 8601 times with their zones")
    return time.astimezone(UTC)


def _choice(value: Any, choices: type[StrEnum]) -> StrEnum:
    text = _text(value, str).strip().lower()
    if text not in tuple(choices):
        raise InputError(f"must be one of {', '.join(choices)}, not {text[:40]!r}")
    return choices(text)


_converter.register_structure_hook(StrEnum, _choice)

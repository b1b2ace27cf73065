"""The errors that services raise."""

from typing import Any

from gridgene.errors import InputError


class Conflict(InputError):
    """A well-formed request that does not suit the present state of things. The API answers 409."""


def describe(error: InputError) -> dict[str, Any]:
    """The message, and those of its file, row and field that are known."""
    place = {"file": error.file, "row": error.row, "field": error.field}
    return {"detail": str(error)} | {name: value for name, value in place.items() if value}

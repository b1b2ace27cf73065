"""Saving a row under its model's rules, whichever interface the values came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models

from gridgene.errors import InputError

M = TypeVar("M", bound=models.Model)


def save(row: M, **values: object) -> M:
    """Set the values, check the fields and named constraints, and save."""
    for name, value in values.items():
        setattr(row, name, value)
    with as_input_error():
        row.full_clean()
    row.save()
    return row


@contextmanager
def as_input_error() -> Iterator[None]:
    """Raises the first complaint of a model's validation as services do."""
    try:
        yield
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        raise InputError(" ".join(messages), field="" if field == NON_FIELD_ERRORS else field) from error

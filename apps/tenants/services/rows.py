"""Saving a row under its model's rules, whichever interface the values came from."""

from typing import TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models

from gridgene.errors import InputError

M = TypeVar("M", bound=models.Model)


def save(row: M, **values: object) -> M:
    """Set the values, check the fields and named constraints, and save."""
    for name, value in values.items():
        setattr(row, name, value)
    try:
        row.full_clean()
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        raise InputError(" ".join(messages), field="" if field == NON_FIELD_ERRORS else field) from error
    row.save()
    return row

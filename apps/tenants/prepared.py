"""Queries whose SQL is built once. Django takes longer to build a small query than the database to run it.

For the few that run for every live post. The function is called once, with blanks for its arguments, so it
must not look at them. They may be ids, times, numbers, text, JSON or, in an update's values, None.
"""

from collections.abc import Callable
from copy import copy
from datetime import datetime
from functools import cache
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Expression, QuerySet
from django.db.models.sql import UpdateQuery

P = ParamSpec("P")
Row = TypeVar("Row")
Update = tuple[QuerySet[Any], dict[str, Any]]  # the rows, and their new values


class _Blank(Expression):
    def __init__(self, name: int | str) -> None:
        super().__init__()
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


def prepared(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    @cache
    def compiled(count: int, names: tuple[str, ...]) -> tuple[Any, Any, str, Any]:
        rows = _with_blanks(build, count, names)
        compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        return rows, compiler, *compiler.as_sql()

    def run(*given: P.args, **named: P.kwargs) -> list[Row]:
        template, compiler, sql, blanks = compiled(len(given), tuple(named))
        # Copies, since threads share the originals. Django still converts the rows and makes the models.
        rows, query, compiler = template.all(), copy(template.query), copy(compiler)
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        compiler.as_sql = lambda: (sql, _filled(blanks, given, named))
        query.get_compiler = lambda *database, **options: compiler
        rows._query = query
        return list(rows)

    return run


def prepared_update(build: Callable[P, Update]) -> Callable[P, int]:
    """Of one table. It gives the number of rows that it changed."""

    @cache
    def compiled(count: int, names: tuple[str, ...]) -> Any:
        rows, values = _with_blanks(build, count, names)
        query = rows.query.chain(UpdateQuery)
        query.add_update_values(values)
        return query.get_compiler(DEFAULT_DB_ALIAS).as_sql()

    def run(*given: P.args, **named: P.kwargs) -> int:
        sql, blanks = compiled(len(given), tuple(named))
        with connection.cursor() as cursor:
            cursor.execute(sql, _filled(blanks, given, named))
            return int(cursor.rowcount)

    return run


def _with_blanks(build: Callable[..., Any], count: int, names: tuple[str, ...]) -> Any:
    return build(*map(_Blank, range(count)), **{name: _Blank(name) for name in names})


def _filled(parameters: Any, given: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
    values: dict[Any, Any] = {**dict(enumerate(given)), **named}
    return [_adapted(values[one.name]) if isinstance(one, _Blank) else one for one in parameters]


def _adapted(value: Any) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    if isinstance(value, dict | list):
        return connection.ops.adapt_json_value(value, None)
    return value.hex if isinstance(value, UUID) and not connection.features.has_native_uuid_field else value

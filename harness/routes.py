"""Every route of the site, and an address for each. Import it once Django is set up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import URLPattern, URLResolver, get_resolver

from apps.genes.models import Gene
from harness.world import World

METHODS = "GET", "POST", "PUT", "PATCH", "DELETE"
_PARAMETER = re.compile(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>")


@dataclass(frozen=True)
class Route:
    pattern: str  # as in `/grids/{pk}/`
    view: Any

    @property
    def is_api(self) -> bool:
        return hasattr(self.view, "actions")

    @property
    def methods(self) -> list[str]:
        if self.is_api:
            return [method for method in METHODS if method.lower() in self.view.actions]
        if view := getattr(self.view, "view_class", None):
            taken = [name.upper() for name in view.http_method_names if hasattr(view, name)]
            return [method for method in METHODS if method in taken]
        return ["GET"]

    def row(self, world: World) -> Any:
        """The one that its address names last, if any."""
        if "{pk}" in self.pattern:
            model = self.view.cls.queryset.model if self.is_api else self.view.view_class.subject
            return (
                world.utility_imports.get(self.pattern.removeprefix("/api/v1/").split("/")[0])
                or world.rows[model]
            )
        owner = re.search(r"{(grid|version|webhook)_id}", self.pattern)
        return owner and next(row for row in world.rows.values() if row._meta.model_name == owner[1])

    def url(self, world: World) -> str:
        row = self.row(world)

        def value(parameter: re.Match[str]) -> str:
            if parameter[1] == "key" and row:
                return str(world.rows[Gene].key)
            return str(getattr(row, parameter[1], row.pk)) if row else "unknown"

        return re.sub(r"{(\w+)}", value, self.pattern)


def routes() -> list[Route]:
    """A pattern that an earlier one hides is left out."""
    found: dict[str, Route] = {}
    for route in _walk(get_resolver().url_patterns, "/"):
        found.setdefault(route.pattern, route)
    return list(found.values())


def _walk(entries: Sequence[URLPattern | URLResolver], prefix: str) -> Iterator[Route]:
    for entry in entries:
        own = _PARAMETER.sub(lambda found: f"{{{found[1] or found[2]}}}", str(entry.pattern)).strip("^$")
        if isinstance(entry, URLResolver):
            yield from _walk(entry.url_patterns, prefix + own)
        else:
            yield Route(prefix + own, entry.callback)

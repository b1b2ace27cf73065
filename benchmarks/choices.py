"""The queries that a page or an endpoint offers: its links, the options of its filters, its parameters."""

from collections.abc import Iterator, Mapping
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urlencode, urlsplit

MOST_OPTIONS = 8  # of one list. Longer ones name meters or zones, which cost alike.
SEARCHED = "bus"


class _Offers(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.queries: list[str] = []
        self._is_filter, self._select, self._options = False, "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "a" and given.get("href", "").startswith("?"):
            self.queries.append(urlsplit(given["href"]).query)
        elif tag == "form":
            self._is_filter = given.get("method", "get") == "get"
        elif tag == "select":
            self._select, self._options = given.get("name", ""), 0
        elif tag == "option" and self._is_filter and given.get("value") and self._options < MOST_OPTIONS:
            self.queries.append(urlencode({self._select: given["value"]}))
            self._options += 1
        elif tag == "input" and self._is_filter and given.get("type") in ("text", "search"):
            self.queries.append(urlencode({given.get("name", ""): SEARCHED}))


def of_page(html: str) -> list[str]:
    offers = _Offers()
    offers.feed(html)
    last_page = ["page=1000000"] if any("page=" in query for query in offers.queries) else []
    return list(dict.fromkeys([*offers.queries, *last_page]))


def of_endpoint(operation: Mapping[str, Any]) -> Iterator[str]:
    """From its entry in the OpenAPI schema."""
    for parameter in operation.get("parameters", ()):
        name, schema = parameter["name"], parameter["schema"]
        schema = schema.get("items", schema)
        values = {"limit": ["1000"], "search": [SEARCHED]}.get(name) or schema.get("enum", ())
        if schema.get("type") == "boolean":
            values = ["true", "false"]
        if parameter["in"] == "query":
            yield from (urlencode({name: value}) for value in values if value)

"""Every route, by every method, as everyone, against `routes.txt`."""

import csv
import io
import re
from copy import copy
from dataclasses import dataclass
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlencode

import pytest
from django.db import transaction
from django.test import Client

from apps.genes.models import Share
from apps.grids.models import Grid
from apps.grids.services.grids import create_grid
from apps.tenants.services.keys import issue_key
from harness.routes import routes
from harness.world import TYPED

# Spelt out here, so that a change to a role's permissions fails the walk.
VIEWER = {"view"}
OPERATOR = VIEWER | {"ingest", "operate"}
CURATOR = OPERATOR | {"curate"}
ADMIN = CURATOR | {"assets", "audit", "administer"}
REFUSALS = 401, 403, 404, "sign in"
PARAMETERS = [
    "page", "grid", "utility", "show", "search", "since", "until", "kind", "against", "change", "span",
    "meter", "zone", "start", "end", "days", "fault", "recording", "meters", "method", "buses", "letters",
    "order", "ordering", "risk", "state", "at", "key", "query", "next", "do", "owner", "cases", "devices",
    "cause", "onset", "ids", "genes", "revision", "action",
]  # fmt: skip
BAD_VALUES = "a\0b", "9" * 30, "9999-12-31", "2024-01-01T00:00-23:00", f"//[{TYPED}\r\n"


def table():
    lines = Path(__file__).with_name("routes.txt").read_text().splitlines()
    rows = [words for line in lines if (words := line.partition("#")[0].split())]
    assert len({row[0] for row in rows}) == len(rows)
    return {pattern: dict(rule.split("=") for rule in rules) for pattern, *rules in rows}


def rules(route, known):
    return dict.fromkeys(route.methods, known["*"]) if "*" in known else known


@dataclass
class Answer:
    status: int | str
    content_type: str
    text: str
    location: str


@dataclass
class Visitor:
    """Sees the world's `utility`, its `grids` too, `everything` in it, or `nothing` of it."""

    may: set
    sees: str
    cookies: SimpleCookie | None = None
    secret: str = ""

    def __post_init__(self):
        self.client = Client(SERVER_NAME="localhost", raise_request_exception=False)

    def ask(self, route, method, url, body=None):
        """Whatever the request changes is rolled back."""
        self.client.cookies = SimpleCookie({name: copy(one) for name, one in (self.cookies or {}).items()})
        if route.is_api:
            headers = {"Authorization": f"Bearer {self.secret}"} if self.secret else {}
            sent = ("" if method == "GET" else "{}"), "application/json"
        else:
            headers, sent = {}, (urlencode(body or {}), "application/x-www-form-urlencoded")
        with transaction.atomic():
            response = self.client.generic(method, url, *sent, headers=headers)
            text = response.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        location = response.get("Location", "")
        status = "sign in" if location.startswith("/accounts/login/?next=") else response.status_code
        return Answer(status, response.get("Content-Type", ""), text, location)

    def can_see(self, row, world):
        if row is None or self.sees == "everything":
            return True
        return row not in world.utility_imports.values() and self.sees in (
            ("grids",) if is_of_a_grid(row) else ("grids", "utility")
        )


def is_of_a_grid(row):
    return isinstance(row, Grid | Share) or getattr(row, "grid_id", None)


def member(person, may, sees):
    return Visitor(may, sees, person.client.cookies, person.secret)


@pytest.fixture
def visitors(world, admin, planner, auditor, curator, operator, viewer, other_team, outsider):
    def key(may, sees, grids):
        _, secret = issue_key(actor=admin.actor, name=sees, permissions=may, every_grid=False, grids=grids)
        return Visitor(may, sees, secret=secret)

    # With grids of their own, so that their lists and forms have something to show.
    elsewhere = create_grid(actor=admin.actor, name="Elsewhere", teams=other_team.membership.teams.all())
    create_grid(actor=outsider.actor, name="Hilltop")
    return {
        "anonymous": Visitor(set(), "nothing"),
        "another utility": member(outsider, ADMIN, "nothing"),
        "another team": member(other_team, CURATOR, "utility"),
        "another grid's key": key(CURATOR, "utility", [elsewhere]),
        "a meter's key": key({"ingest"}, "grids", [world.grid, world.diagnosed_grid]),
        "viewer": member(viewer, VIEWER, "grids"),
        "planner": member(planner, VIEWER | {"assets"}, "grids"),
        "auditor": member(auditor, VIEWER | {"audit"}, "everything"),
        "operator": member(operator, OPERATOR, "grids"),
        "curator": member(curator, CURATOR, "grids"),
        "admin": member(admin, ADMIN, "everything"),
    }


def test_the_table_has_every_route_and_method_and_no_other():
    known = table()
    assert {route.pattern for route in routes()} == known.keys()
    for route in routes():
        assert rules(route, known[route.pattern]).keys() == set(route.methods), route.pattern


def test_every_route_admits_those_in_the_table_and_nobody_else(world, visitors):
    known, wrong, shown = table(), [], set()
    for route in routes():
        row, url = route.row(world), route.url(world)
        for method, who in rules(route, known[route.pattern]).items():
            for name, visitor in visitors.items():
                if visitor.secret and not (visitor.cookies or route.is_api):
                    continue
                answer = visitor.ask(route, method, url)
                problems = [*wrong_status(answer, who, visitor, visitor.can_see(row, world)), *markup(answer)]
                if row is None:
                    found = {word for word in secrets(world, visitor) if word in answer.text}
                    problems += [f"shows {word}" for word in found]
                if row is None and name == "admin":
                    shown |= {word for word in secrets(world, visitors["anonymous"]) if word in answer.text}
                wrong += [f"{method} {route.pattern} as {name}: {problem}" for problem in problems]
    assert not wrong, "\n".join(wrong)
    assert {
        world.grid.name,
        str(world.grid.pk),
        str(world.utility_imports["outage-logs"].pk),
        "typed",
    } <= shown


def wrong_status(answer, who, visitor, can_see):
    if who == "closed":
        expected = answer.status in (*REFUSALS, 400)
    elif who == "anyone" or (who == "account" and visitor.cookies):
        expected = answer.status in (200, 301, 302, 503)
    elif who in visitor.may and can_see:
        expected = answer.status in (200, 201, 202, 204, 302, 400, 409, 415)
    elif who in visitor.may:
        expected = answer.status == 404  # 403 would say that the row exists.
    else:
        expected = answer.status in REFUSALS
    return [] if expected else [f"{answer.status}, where it is for {who}"]


def secrets(world, visitor):
    """The ids and names that the visitor must find in no list, download or choice."""
    rows = world.diagnosed_grid, *world.utility_imports.values(), *world.rows.values()
    hidden = [row for row in rows if not visitor.can_see(row, world)]
    words = {str(row.pk) for row in hidden} | {row.name for row in hidden if row == world.grid}
    if world.diagnosed_grid in hidden:
        words.add("/u&gt; feeder" if visitor.sees == "utility" else "typed")
    return words | ({world.grid.utility.name, "admin@example.com"} if visitor.sees == "nothing" else set())


def markup(answer):
    if "html" in answer.content_type and "<u>typed" in answer.text:
        yield "a user's text is HTML"
    if "csv" in answer.content_type:
        cells = (cell for row in csv.reader(io.StringIO(answer.text)) for cell in row)
        if any(cell.startswith("=") for cell in cells):
            yield "a user's text is a formula"


def test_no_page_fails_on_a_bad_value_or_leads_elsewhere(world, admin):
    """Each of its own fields has the value, as has each parameter that any page reads."""
    visitor, wrong = member(admin, ADMIN, "everything"), []
    for route in routes():
        if route.is_api or route.pattern.startswith(("/api/", "/samples/", "/readyz")):
            continue
        url = route.url(world)
        fields = re.findall(
            r'<(?:input|select|textarea)[^>]* name="(\w+)"', visitor.ask(route, "GET", url).text
        )
        for value in BAD_VALUES:
            values = dict.fromkeys([*PARAMETERS, *fields], value)
            for method in {"GET", "POST"}.intersection(route.methods):
                answer = visitor.ask(route, method, f"{url}?{urlencode(values)}", values)
                if answer.status == 500 or answer.location.startswith("//") or any(markup(answer)):
                    wrong.append(
                        f"{method} {route.pattern} with {value!r}: {answer.status} {answer.location}"
                    )
    assert not wrong, "\n".join(wrong)

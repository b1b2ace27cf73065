"""Every page and endpoint that can be read, over HTTP, with all of the load on one grid."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.result import Result
from harness.deployment import Deployment, deployed

if TYPE_CHECKING:
    from harness.world import World

WARNINGS, GENES, READINGS = 100_000, 10_000, 50_000_000
SMALL = 20  # warnings: less than a page, so that a query for each row would show
TARGET_MS = 200
REQUESTS = 20
SLOWEST_NAMED = 5
# Files, which take as long as they are large, and the routes that show no stored row.
LEFT_OUT = (
    ".csv", "/download/", "/export/", "/json/", "/fasta/", "/files/", "/samples/",
    "/accounts/", "{token}", "/metrics", "/readyz", "/schema/",
)  # fmt: skip
# Beside each route as it first opens.
QUERIES = {
    "/warnings/": ["show=all", "show=all&page=1000", "show=unjudged", "show=all&search=bus"],
    "/assets/": ["ordering=open_warnings"],
    "/gene-tables/{pk}/": [
        "page=100",
        "order=hits",
        "record=never",
        "record=hits",
        "record=flagged",
        "letters=GGMMBB",
    ],
}


def run(scale: float) -> Result:
    with deployed(workers=()) as deployment:
        deployment.set_up_django()
        from benchmarks import seeding

        world = seeding.small_world()
        addresses, headers = _addresses(world), _credentials(deployment, world)
        seeding.enlarge(world, warnings=SMALL, genes=0, readings=0)
        small = {name: _queries(url, headers) for name, url in addresses.items()}
        sizes = {"warnings": WARNINGS, "genes": GENES, "readings": READINGS}
        sizes = {name: round(size * scale) for name, size in sizes.items()}
        seeding.enlarge(world, **sizes)
        growing = [name for name, url in addresses.items() if _queries(url, headers) > small[name]]
        times = {name: _milliseconds(deployment, url, headers) for name, url in addresses.items()}
        # A chart decodes every reading that it spans, so its time follows the zoom. Reported apart.
        day = _milliseconds(deployment, addresses["/grids/{pk}/chart/"] + "span=day", headers)
    p95 = {name: float(np.quantile(own, 0.95)) for name, own in times.items()}
    slowest = sorted(p95, key=lambda name: -p95[name])
    figures: dict[str, float | str] = {
        **sizes,
        "routes": len(p95),
        "p95_of_all_requests_ms": float(np.quantile(list(times.values()), 0.95)),
        "p95_of_the_slowest_route_ms": p95[slowest[0]],
        "routes_over_target": sum(one > TARGET_MS for one in p95.values()),
        "slowest": ", ".join(f"{name} {p95[name]:.0f} ms" for name in slowest[:SLOWEST_NAMED]),
        "p95_of_a_chart_of_a_day_ms": float(np.quantile(day, 0.95)),
        "more_queries_when_large": ", ".join(growing) or "none",
    }
    target = f"each route ≤ {TARGET_MS} ms at the 95th percentile; query counts independent of size"
    return Result(target, p95[slowest[0]] <= TARGET_MS and not growing, figures)


def _addresses(world: "World") -> dict[str, str]:
    from harness.routes import routes

    live = world.grid.versions.get(is_live=True)
    needed = {
        "/api/v1/gene-tables/{pk}/search/": "letters=GGMMBB",
        "/api/v1/gene-tables/{version_id}/differences/": f"against={live.pk}",
    }
    found = {}
    for route in routes():
        if "GET" in route.methods and not any(part in route.pattern for part in LEFT_OUT):
            url = route.url(world)
            found[route.pattern] = f"{url}?{needed.get(route.pattern, '')}"
            found |= {f"{route.pattern}?{one}": f"{url}?{one}" for one in QUERIES.get(route.pattern, ())}
    return found


def _credentials(deployment: Deployment, world: "World") -> dict[str, str]:
    """The admin's: a session for pages, and a key for endpoints."""
    from django.conf import settings
    from django.test import Client

    browser, name = Client(), settings.SESSION_COOKIE_NAME
    browser.force_login(world.grid.utility.memberships.get().user)
    cookie = f"{name}={browser.cookies[name].value}"
    return {"Cookie": cookie, "Authorization": f"Bearer {deployment.api.secret}", "Host": "127.0.0.1"}


def _queries(url: str, headers: Mapping[str, str]) -> int:
    """Of a second request, in this process, where they can be counted."""
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    Client().get(url, headers=headers)
    with CaptureQueriesContext(connection) as queries:
        Client().get(url, headers=headers)
    return len(queries)


def _milliseconds(deployment: Deployment, url: str, headers: Mapping[str, str]) -> list[float]:
    """After a few requests that let the web processes import and cache what they need."""
    times = []
    for _ in range(3 + REQUESTS):
        start = time.perf_counter()
        response = deployment.web.http.request("GET", deployment.web.url + url, headers=headers)
        times.append(1000 * (time.perf_counter() - start))
        if response.status != 200:
            raise RuntimeError(f"{url} answered {response.status}: {response.data[:300]!r}")
    return times[-REQUESTS:]

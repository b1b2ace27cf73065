"""A production deployment in miniature: each service as a process of its own."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from harness.processes import Api, Process, Server, first_key
from harness.servers import Servers, running_servers
from harness.waiting import wait_for

WORKERS = ("worker live", "worker quick", "worker heavy", "beat")


@dataclass(frozen=True)
class Deployment:
    servers: Servers
    environment: Mapping[str, str]
    web: Server
    workers: dict[str, Process]  # by command
    api: Api

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        return psycopg.connect(self.environment["DATABASE_URL"], **options)

    def wait_until_idle(self, within_seconds: float = 0) -> None:
        """Until no grid has a job that is running, or that is due so soon."""
        busy = (
            "SELECT 1 FROM jobs_job WHERE grid_id IS NOT NULL AND "
            "(state = 'running' OR state = 'queued' AND run_at <= now() + %s * interval '1 second')"
        )
        with self.connect(autocommit=True) as database:
            wait_for(lambda: not database.execute(busy, [within_seconds]).fetchone(), 3600)

    def wait_for_roster(self, count: int) -> None:
        """Until so many live workers have joined since now, and every process has had time to learn of it."""
        inboxes = "SELECT name FROM jobs_presence WHERE role = 'inbox'"
        with self.connect(autocommit=True) as database:
            earlier = set(database.execute(inboxes))
            wait_for(lambda: len(set(database.execute(inboxes)) - earlier) == count)
        time.sleep(2)

    def set_up_django(self) -> None:
        """Let this process use the deployment's models and services. A process can do it once."""
        import django

        os.environ.update(self.environment, DJANGO_SETTINGS_MODULE="gridgene_site.settings")
        django.setup()


@contextmanager
def deployed(workers: Sequence[str] = WORKERS, **settings: str) -> Iterator[Deployment]:
    with ExitStack() as stack:
        servers = stack.enter_context(running_servers())
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gridgene-home-")))
        environment = servers.new_environment(home) | settings
        secret = first_key(environment)
        started = {command: stack.enter_context(Process(command, environment)) for command in workers}
        web = stack.enter_context(Server("web", environment))
        yield Deployment(servers, environment, web, started, Api(web, secret))

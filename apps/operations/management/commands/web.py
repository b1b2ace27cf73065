"""`gridgene web`: the pages and the API, on Gunicorn."""

from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.core.wsgi import get_wsgi_application
from gunicorn.app.base import BaseApplication

from apps.operations.middleware import THREADS
from apps.operations.supervisor import end_with_supervisor
from apps.operations.warm_up import keep_collections_short, warm_up


class Server(BaseApplication):
    def __init__(self, **options: object) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        application = get_wsgi_application()
        warm_up()
        keep_collections_short()
        return application


class Command(BaseCommand):
    help = "Serve the pages and the API."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--processes", type=int, default=1)

    def handle(self, *args: Any, host: str, port: int, processes: int, **options: Any) -> None:
        end_with_supervisor()
        Server(
            bind=f"{host}:{port}",
            workers=processes,
            threads=THREADS,
            graceful_timeout=4,
            keepalive=75,  # The default, 2 s, would close the connection just as many senders reuse it.
            loglevel="warning",
            control_socket_disable=True,
        ).run()

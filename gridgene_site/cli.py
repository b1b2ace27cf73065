"""The `gridgene` command: the engine's commands, which need no database, and Django's."""

import atexit
import gc
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from gridgene.errors import InputError

# Summaries stand here so that `--help` imports none of the commands.
ENGINE_COMMANDS = {
    "backtest": "Train on a history, replay the rest, and score the warnings.",
    "diagnose": "Find the type and section of faults from voltage.",
    "collect": "Send files, database rows and MQTT messages to a server.",
    "inspect": "Say how a file is read.",
    "simulate": "Write simulated histories, fault logs and recordings.",
    "reproduce": "Run the experiments of the two papers.",
}
SITE_COMMANDS = {
    "serve": "Run the web server, workers and scheduler together.",
    "demo": "Serve a simulated installation with live readings.",
    "create_utility": "Create a utility and its first admin.",
    "reset_two_factor": "Let someone who has lost their second factor sign in.",
    "backup": "Write the database and the uploads to one zip.",
    "restore": "Load a backup into an empty database.",
    "help": "List the other commands, such as web, worker and migrate.",
}
# A query or a compilation makes thousands of objects. By default every 700 set off a search for cycles.
OBJECTS_BETWEEN_COLLECTIONS = 20_000


class Commands(click.Group):
    """Imports an engine command only when it is called."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"gridgene.commands.{cmd_name}").command if cmd_name in ENGINE_COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in ("On your files", ENGINE_COMMANDS), ("Installation", SITE_COMMANDS):
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gridgene")
def engine() -> None:
    """Early warning and fault diagnosis for electric distribution grids."""


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Spares a last search for cycles through all that was imported.
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    try:
        if name in ENGINE_COMMANDS or name.startswith("-"):
            engine(prog_name="gridgene")
        elif name == "demo":
            with _demo_environment():
                _run_django()
        else:
            _run_django()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.filename}: {error.strerror}")


def _run_django() -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    try:
        import_module(os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridgene_site.settings"))
        execute_from_command_line(["gridgene", *sys.argv[1:]])
    except (ImproperlyConfigured, OperationalError) as error:
        sys.exit(f"Error: {error}")


@contextmanager
def _demo_environment() -> Iterator[None]:
    """The demo keeps apart from any real installation, in a home that goes when it ends."""
    with tempfile.TemporaryDirectory(prefix="gridgene-demo-") as home:
        os.environ |= {
            "GRIDGENE_HOME": home,
            "GRIDGENE_HTTPS": "false",
            "SECRET_KEY": secrets.token_urlsafe(48),
            "ALLOWED_HOSTS": "127.0.0.1,localhost",
        }
        yield

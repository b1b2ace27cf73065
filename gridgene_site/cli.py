"""The `gridgene` command: the engine's commands, which need no database, and Django's."""

import os
import sys
from importlib import import_module

import click

from gridgene.errors import InputError

# Summaries stand here so that `--help` imports none of the commands.
ENGINE_COMMANDS = {
    "backtest": "Train on a history, replay the rest, and score the warnings.",
    "diagnose": "Find the type and section of faults from voltage.",
    "inspect": "Say how a file is read.",
    "simulate": "Write simulated histories, fault logs and recordings.",
    "reproduce": "Run the experiments of the two papers.",
}
SITE_COMMANDS = {
    "serve": "Run the web server, workers and scheduler together.",
    "demo": "Serve a simulated installation with live readings.",
    "help": "List the administration commands.",
}


class Commands(click.Group):
    """Imports an engine command only when it is called."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"gridgene.commands.{cmd_name}").command if cmd_name in ENGINE_COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in ("On your files", ENGINE_COMMANDS), ("Installation", SITE_COMMANDS):
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gridgene")
def engine() -> None:
    """Early warning and fault diagnosis for electric distribution grids."""


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in ENGINE_COMMANDS or name.startswith("-"):
        engine(prog_name="gridgene")
    else:
        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridgene_site.settings")
        execute_from_command_line()

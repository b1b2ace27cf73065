"""`gridgene inspect`: how a file is read."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gridgene.commands.inputs import EXISTING
from gridgene.commands.inspection import Facts, FileKind, inspect_path
from gridgene.commands.reading import read_options
from gridgene.formats.networks import load_network
from gridgene.formats.options import ReadOptions
from gridgene.formats.registers import read_meters
from gridgene.formats.source import Source

_MAX_ITEMS = 40
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@click.command("inspect")
@click.argument("file", type=EXISTING)
@click.option("--json", "as_json", is_flag=True, help="Print JSON: an object, or a list for several files.")
@click.option("--kind", type=click.Choice([kind.value for kind in FileKind]), help="What the file holds.")
@click.option("--network", type=EXISTING, help="Check names against this.")
@click.option("--meters", type=EXISTING, help="A meter table, for names and nominal voltages.")
@read_options
def command(
    file: Path,
    as_json: bool,
    kind: str | None,
    network: Path | None,
    meters: Path | None,
    options: ReadOptions,
) -> None:
    """Say how FILE is read: a table, a recording, a network model or a gene table, or a folder or zip."""
    model = load_network(network) if network else None
    found = inspect_path(
        file,
        kind=FileKind(kind) if kind else None,
        network=model,
        meters=read_meters(Source.from_path(meters), network=model) if meters else (),
        options=options,
    )
    if as_json:
        click.echo(json.dumps(found[0] if len(found) == 1 else found, indent=2))
    else:
        click.echo("\n\n".join("\n".join(_lines(facts)) for facts in found))


def _lines(facts: Facts) -> Iterator[str]:
    width = max(map(len, facts)) + 2
    for key, value in facts.items():
        if _is_empty(value) or key == "first_rows":
            continue
        label = key.replace("_", " ").capitalize()
        is_table = isinstance(value, list | tuple) and isinstance(value[0], dict)
        lines = [_shown(item) for item in value[:_MAX_ITEMS]] if is_table else [_shown(value)]
        if is_table and len(value) > _MAX_ITEMS:
            lines.append(f"… and {len(value) - _MAX_ITEMS:,} more")
        for line in lines:
            yield f"{label:<{width}}{line}"
            label = ""


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | tuple | dict) and not value)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{_shown(key)}: {_shown(item)}" for key, item in value.items() if not _is_empty(item)]
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value[:_MAX_ITEMS])) + (" …" if len(value) > _MAX_ITEMS else "")
    if isinstance(value, float):
        return f"{value:.7g}"
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(value))  # A file must not steer the terminal.

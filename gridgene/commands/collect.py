"""`gridgene collect`: send a utility's files, database rows and messages to a GridGene server."""

import logging
import signal
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import click

from gridgene.collector.delivery import needed_permissions
from gridgene.collector.running import Pipeline, describe, run_forever, sole_use
from gridgene.collector.server import Unavailable
from gridgene.collector.settings import read_settings

MAX_LINES = 10  # of each list that `--check` shows


@click.command("collect")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Try the server and each source, and show what would be read.")
@click.option("--once", is_flag=True, help="Send what is there now, then stop.")
@click.option("--retry", is_flag=True, help="First put back in line what was set aside.")
def command(file: Path, check: bool, once: bool, retry: bool) -> None:
    """Watch the sources that FILE names, and send what they hold to the server."""
    settings = read_settings(file)
    settings.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    pipelines = [Pipeline(settings, source) for source in settings.sources]
    if check:
        verdicts = [_check(pipeline) for pipeline in pipelines]
        raise SystemExit(0 if all(verdicts) else 1)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    with sole_use(settings):
        for pipeline in pipelines if retry else ():
            pipeline.outbox.tidy()
            for parcel in pipeline.outbox.set_aside_parcels():
                pipeline.outbox.renew(parcel)
        if once:
            verdicts = [_run_once(pipeline) for pipeline in pipelines]
            raise SystemExit(0 if all(verdicts) else 1)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            run_forever(pipelines)


def _run_once(pipeline: Pipeline) -> bool:
    earlier = set(pipeline.outbox.set_aside_parcels())
    pipeline.run_round()
    pipeline.report()
    for line in pipeline.source.held_back[:MAX_LINES]:
        logging.info("%s: held back: %s", pipeline.settings.name, line)
    return not any(pipeline.errors.values()) and earlier.issuperset(pipeline.outbox.set_aside_parcels())


def _check(pipeline: Pipeline) -> bool:
    settings = pipeline.settings
    click.echo(
        f"{settings.name}: {settings.carries} from {pipeline.source.place}, for {settings.grid or 'any grid'}"
    )
    errors = []
    try:
        granted = pipeline.server.destination(settings.grid).permissions
        if lacking := needed_permissions(settings).difference(granted):
            errors.append(f"The key also needs these permissions: {', '.join(sorted(lacking))}")
    except Unavailable as error:
        errors.append(str(error))
    try:
        lines = list(pipeline.source.preview())
        _show("Would read", iter(lines or ["nothing new"]))
    except Exception as error:  # Each driver has errors of its own.
        errors.append(describe(error))
    _show("Held back", iter(pipeline.source.held_back))
    set_aside = pipeline.outbox.set_aside_parcels()
    _show("Set aside", (f"{one.label}: {one.cause} (kept in {one.folder})" for one in set_aside))
    _show("Error", iter(errors))
    return not errors


def _show(heading: str, lines: Iterator[str]) -> None:
    for line in islice(lines, MAX_LINES):
        printable = "".join(one if one.isprintable() else " " for one in line)
        click.echo(f"  {heading:<12}{printable}")
        heading = ""
    if more := sum(1 for _ in lines):
        click.echo(f"  {'':<12}and {more:,} more")

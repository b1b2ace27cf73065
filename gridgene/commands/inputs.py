"""A history, its fault logs and its network, as commands take them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile

import click

from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.faults import Fault
from gridgene.formats.faults import read_faults
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.history.shelf import Shelf
from gridgene.formats.networks import load_network
from gridgene.formats.options import ReadOptions
from gridgene.formats.registers import read_meters
from gridgene.formats.source import Source, sources_at
from gridgene.formats.tables.clock import find_zone
from gridgene.progress import Progress
from gridgene.resampling import resample
from gridgene.warning.matcher import History

EXISTING = click.Path(exists=True, path_type=Path)


class ManyFiles(click.Command):
    """Reads `--history a b`, as a shell's wildcard gives it, as `--history a --history b`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--history", "--faults") and spelt_out[-1] != option:
                spelt_out.append(option)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


def read_known(
    histories: tuple[Path, ...],
    logs: tuple[Path, ...],
    network_path: Path | None,
    meters_path: Path | None,
    options: ReadOptions,
    progress: Progress,
) -> History:
    """The readings wait on disk until they are samples, to spare the memory."""
    # A history's sheet, columns and units are not those of the other tables.
    as_text = ReadOptions(encoding=options.encoding)
    network = load_network(network_path, as_text) if network_path else None
    meters = (
        read_meters(Source.from_path(meters_path), network=network, options=as_text) if meters_path else ()
    )
    log_options = replace(options, sheet="", columns=())
    faults = _outages(
        fault
        for path in logs
        for source in sources_at(path)
        for fault in read_faults(source, network=network, meters=meters, options=log_options)
    )
    sources = [source for path in histories for source in sources_at(path)]
    reader = HistoryReader(network, meters, options)
    with TemporaryFile() as file:
        parts = Shelf(reader.parts(sources, progress), file)
        samples = resample(parts, find_catalogue(parts, reader.meters))
    for report in reader.reports:
        for remark in report.remarks:
            click.echo(f"{report.file}: {remark}", err=True)
    with_bases = {meter.name: meter for meter in reader.meters}
    return History(samples, faults, network, tuple(with_bases[meter.name] for meter in meters))


def _outages(rows: Iterable[Fault]) -> tuple[Fault, ...]:
    """In order of time. Rows of one time, component and device are the steps of one restoration."""
    steps: dict[object, list[Fault]] = {}
    for row in sorted(dict.fromkeys(rows), key=lambda row: (row.time, row.restored_at or row.time)):
        steps.setdefault((row.time, row.component, row.device, row.feeder), []).append(row)
    return tuple(
        replace(own[-1], customers=sum(step.customers or 0 for step in own) or own[-1].customers)
        for own in steps.values()
    )


def read_time(text: str, options: ReadOptions, field: str = "--split") -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{text!r} is not a time like 2016-09-01T00:00Z", field=field) from None
    return time if time.tzinfo else time.replace(tzinfo=find_zone(options.zone))


def check_output(output: str | None, inputs: list[Path]) -> None:
    """Before the long work, not after it."""
    if output in (None, "-"):
        return
    path = Path(str(output))
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}", field="--output")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten", field="--output")

"""`gridgene backtest`: how early warning would have done on the user's own files."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from gridgene.archive import to_plain
from gridgene.commands.console import progress_bar
from gridgene.commands.reading import read_options
from gridgene.commands.scores import print_report
from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.faults import read_faults
from gridgene.formats.histories import read_histories
from gridgene.formats.networks import load_network
from gridgene.formats.options import ReadOptions
from gridgene.formats.registers import read_meters
from gridgene.formats.source import Source, sources_at
from gridgene.formats.tables.clock import find_zone
from gridgene.progress import Progress, part
from gridgene.warning.backtest import Trial, backtest
from gridgene.warning.matcher import History
from gridgene.warning.settings import Method, Settings, parse_budget

COLUMNS = ("raised_at", "cleared_at", "component_kind", "component", "score", "candidates")
_EXISTING = click.Path(exists=True, path_type=Path)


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


@click.command("backtest", cls=ManyFiles, context_settings={"show_default": True})
@click.option(
    "--history",
    multiple=True,
    required=True,
    type=_EXISTING,
    metavar="FILE...",
    help="Readings of V, P and Q.",
)
@click.option(
    "--faults",
    multiple=True,
    type=_EXISTING,
    metavar="FILE...",
    help="Fault logs. Faults after the split only score.",
)
@click.option("--network", type=_EXISTING, help="A folder or zip of network tables, or an OpenDSS model.")
@click.option("--meters", type=_EXISTING, help="A table of meters and their buses.")
@click.option("--split", metavar="TIME", help="Where training ends, in ISO 8601. By default, two thirds in.")
@click.option(
    "--matcher", type=click.Choice([method.value for method in Method]), default=Settings.method.value
)
@click.option("--budget", default="1/week", help="False warnings allowed (signature).")
@click.option(
    "--horizon", type=int, help="Samples over which a fault develops (signature). By default, measured."
)
@click.option("--threshold", default=Settings.threshold, help="Share of a gene's own score (classic).")
@click.option("--weights", nargs=3, type=float, default=Settings.weights, help="Of V, P and Q in a bus goal.")
@click.option("--importances", nargs=4, type=int, default=Settings.importances, help="Of E, G, M and B.")
@click.option("--gap", default=Settings.gap, help="The penalty for a gap in an alignment.")
@click.option("--gene-length", default=Settings.gene_length, help="Letters in a gene.")
@click.option(
    "--window",
    type=click.IntRange(1, 100_000),
    help="Samples by which a warning may precede its fault. By default, 192.",
)
@click.option("--compare", is_flag=True, help="Also try the other matcher and a plain limit alarm.")
@click.option(
    "--prune", is_flag=True, help="Prune the gene table first; the output is then the pruned table's."
)
@click.option(
    "--output", type=click.Path(dir_okay=False, allow_dash=True), help="Write the warnings here, as CSV."
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@read_options
def command(
    history: tuple[Path, ...],
    faults: tuple[Path, ...],
    network: Path | None,
    meters: Path | None,
    split: str | None,
    matcher: str,
    budget: str,
    window: int | None,
    compare: bool,
    prune: bool,
    output: str | None,
    as_json: bool,
    options: ReadOptions,
    **tuning: Any,
) -> None:
    """Train on the readings before the split, replay the rest as if live, and score the warnings."""
    settings = Settings(Method(matcher), parse_budget(budget), **tuning)
    split_time = _read_time(split, options) if split else None
    _check_output(output, [*history, *faults, *filter(None, (network, meters))])
    with progress_bar() as progress:
        known = _read(history, faults, network, meters, options, part(progress, 0, 0.2))
        lead = window * known.samples.sampling.interval if window else None
        report = backtest(
            known,
            settings,
            split_time,
            compare=compare,
            pruned=prune,
            window=lead,
            progress=part(progress, 0.2, 1),
        )
    if not split:
        click.echo(
            f"No --split was given, so training ends two thirds in, at {report.split.isoformat()}.", err=True
        )
    if output:
        with click.open_file(output, "wb") as file:
            file.writelines(line.encode() for line in csv_lines(COLUMNS, _rows(report.trials[0])))
    stream = sys.stderr if output == "-" else sys.stdout
    if as_json:
        click.echo(json.dumps(to_plain(report)), stream)
    else:
        print_report(report, stream)


def _read(
    histories: tuple[Path, ...],
    logs: tuple[Path, ...],
    network_path: Path | None,
    meters_path: Path | None,
    options: ReadOptions,
    progress: Progress,
) -> History:
    network = load_network(network_path) if network_path else None
    meters = read_meters(Source.from_path(meters_path), network=network) if meters_path else ()
    # A history's sheet and columns are not a fault log's.
    log_options = replace(options, sheet="", columns=())
    faults = {
        fault: None
        for path in logs
        for source in sources_at(path)
        for fault in read_faults(source, network=network, options=log_options)
    }
    sources = [source for path in histories for source in sources_at(path)]
    readings, reports = read_histories(
        sources, network=network, meters=meters, options=options, progress=progress
    )
    for report in reports:
        for reason, count in report.refusals.items():
            click.echo(f"{report.file}: {count:,} rows were left out: {reason}", err=True)
    samples = readings.snap(readings.infer_sampling())
    return History(samples, tuple(sorted(faults, key=lambda fault: fault.time)), network, tuple(meters))


def _read_time(text: str, options: ReadOptions) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{text!r} is not a time like 2016-09-01T00:00Z", field="--split") from None
    return time if time.tzinfo else time.replace(tzinfo=find_zone(options.zone))


def _check_output(output: str | None, inputs: list[Path]) -> None:
    """Before the long work, not after it."""
    if output in (None, "-"):
        return
    path = Path(str(output))
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}", field="--output")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten", field="--output")


def _rows(trial: Trial) -> Iterator[tuple[object, ...]]:
    for warning in trial.warnings:
        named = (warning.component.kind.value, warning.component.name) if warning.component else ("", "")
        candidates = "; ".join(map(str, warning.candidates))
        yield warning.raised_at, warning.cleared_at, *named, round(warning.score, 4), candidates

"""`gridgene backtest`: how early warning would have done on the user's own files."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gridgene.archive import to_plain
from gridgene.commands.console import progress_bar
from gridgene.commands.inputs import EXISTING, ManyFiles, check_output, read_known, read_time
from gridgene.commands.reading import read_options
from gridgene.commands.scores import print_report
from gridgene.formats.export import csv_lines
from gridgene.formats.options import ReadOptions
from gridgene.progress import part
from gridgene.warning.backtest import Trial, backtest
from gridgene.warning.settings import Method, Settings, parse_budget

COLUMNS = (
    "raised_at",
    "cleared_at",
    "component_kind",
    "component",
    "score",
    "candidates",
    "phase",
    "defect",
    "size",
    "unit",
    "customers",
    "summary",
)


@click.command("backtest", cls=ManyFiles, context_settings={"show_default": True})
@click.option(
    "--history",
    multiple=True,
    required=True,
    type=EXISTING,
    metavar="FILE...",
    help="SCADA and smart-meter exports.",
)
@click.option(
    "--faults",
    multiple=True,
    type=EXISTING,
    metavar="FILE...",
    help="Fault logs. Faults after the split only score.",
)
@click.option("--network", type=EXISTING, help="A folder or zip of network tables, or a feeder model.")
@click.option("--meters", type=EXISTING, help="A table of meters, with their buses, lines or transformers.")
@click.option("--split", metavar="TIME", help="Where training ends, in ISO 8601. By default, two thirds in.")
@click.option(
    "--matcher", type=click.Choice([method.value for method in Method]), default=Settings.method.value
)
@click.option("--budget", default="1/week", help="False warnings allowed (signature).")
@click.option(
    "--horizon",
    type=int,
    help="Samples over which a fault develops (signature). By default, 32 hours' worth.",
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
    split_time = read_time(split, options) if split else None
    check_output(output, [*history, *faults, *filter(None, (network, meters))])
    with progress_bar() as progress:
        known = read_known(history, faults, network, meters, options, part(progress, 0, 0.2))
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


def _rows(trial: Trial) -> Iterator[tuple[object, ...]]:
    for warning in trial.warnings:
        named = (warning.component.kind.value, warning.component.name) if warning.component else ("", "")
        one = warning.finding
        found = (
            (one.phase, one.defect.value, one.size, one.unit, one.customers, one.summary) if one else [""] * 6
        )
        candidates = "; ".join(map(str, warning.candidates))
        yield warning.raised_at, warning.cleared_at, *named, round(warning.score, 4), candidates, *found

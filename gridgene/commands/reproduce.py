"""`gridgene reproduce`: each paper's experiments, with its published figures beside ours."""

from datetime import UTC, datetime
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table

from gridgene.commands.console import progress_bar
from gridgene.commands.inputs import EXISTING, ManyFiles, check_output, read_known, read_time
from gridgene.formats.options import DEFAULTS
from gridgene.progress import Progress, part
from gridgene.reproduction.report import Report
from gridgene.warning.matcher import History

# Faults to train on, faults to test on, and healthy episodes. The paper's table holds 250 faults; it states
# no number of tests, and has no healthy episodes.
EPISODES = (250, 150, 200)
SMALL_EPISODES = (60, 30, 45)
_START = datetime(2025, 1, 1, tzinfo=UTC)

_seed = click.option("--seed", default=0, type=click.IntRange(0), help="Of the simulation.")
_small = click.option("--small", is_flag=True, help="A quick run on a fraction of the data.")


@click.group("reproduce", context_settings={"show_default": True})
def command() -> None:
    """Run the experiments of the two papers, and write a report with plots."""


@command.command(cls=ManyFiles)
@click.option(
    "--history", multiple=True, type=EXISTING, metavar="FILE...", help="Episodes, if not simulated now."
)
@click.option(
    "--faults", multiple=True, type=EXISTING, metavar="FILE...", help="Their faults, later ones too."
)
@click.option("--network", type=EXISTING, help="Their network, for the default method.")
@click.option("--split", metavar="TIME", help="Where their training ends, in ISO 8601.")
@_small
@_seed
@click.option("--output", default="warning-paper.html", type=click.Path(dir_okay=False))
def warning(
    history: tuple[Path, ...],
    faults: tuple[Path, ...],
    network: Path | None,
    split: str | None,
    small: bool,
    seed: int,
    output: str,
) -> None:
    """The fault gene table on IEEE 14. To simulate its episodes, this needs the `andes` extra."""
    from gridgene.reproduction import warning_report, warning_trials

    if any((history, faults, network, split)) and not all((history, faults, split)):
        raise click.UsageError("episodes in files need --history, --faults and --split together")
    check_output(output, [*history, *faults, *filter(None, [network])])
    with progress_bar() as progress:
        if split:
            time = read_time(split, DEFAULTS)
            known = read_known(history, faults, network, None, DEFAULTS, part(progress, 0, 0.1))
            origin = f"Episodes from {', '.join(path.name for path in history)}."
        else:
            known, time = _simulate(small, seed, part(progress, 0, 0.6))
            origin = f"IEEE 14 episodes simulated on ANDES with seed {seed}."
        findings = warning_trials.run(known, time, part(progress, 0.1 if split else 0.6, 1))
    _deliver(warning_report.report(findings, origin), output)


@command.command()
@_small
@_seed
@click.option("--output", default="diagnosis-paper.html", type=click.Path(dir_okay=False))
def diagnosis(small: bool, seed: int, output: str) -> None:
    """SVM diagnosis from voltage on IEEE 33, under three conditions of its wind generators."""
    from gridgene.reproduction import diagnosis_report, diagnosis_trials

    check_output(output, [])
    with progress_bar() as progress:
        trials = diagnosis_trials.run(
            diagnosis_trials.SMALL if small else diagnosis_trials.FULL, seed, progress
        )
    _deliver(diagnosis_report.report(trials, seed), output)


def _simulate(small: bool, seed: int, progress: Progress) -> tuple[History, datetime]:
    from gridgene.simulation import ieee14
    from gridgene.simulation.episodes import SPACING, simulate_episodes

    trained, tested, healthy = SMALL_EPISODES if small else EPISODES
    run = simulate_episodes(_START, trained + tested, healthy, seed=seed, progress=progress)
    return History(run.samples, run.faults, ieee14.case()), run.faults[trained - 1].time + SPACING / 2


def _deliver(report: Report, output: str) -> None:
    Path(output).write_text(report.html(), encoding="utf-8")
    table = Table(*report.columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in report.rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 120
    console.print(report.setting, table, f"The plots are in {output}.", sep="\n")

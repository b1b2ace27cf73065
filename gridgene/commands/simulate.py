"""`gridgene simulate`: files to try GridGene on before there are real ones."""

import shlex
from datetime import datetime, timedelta
from math import ceil
from pathlib import Path

import click
import numpy as np

from gridgene.commands.console import progress_bar
from gridgene.commands.inputs import read_time
from gridgene.diagnosis.metering import with_relay_lines
from gridgene.diagnosis.settings import MAX_METERS
from gridgene.errors import InputError
from gridgene.formats.durations import read_duration
from gridgene.formats.networks import load_network
from gridgene.formats.opendss import script_at
from gridgene.formats.options import DEFAULTS
from gridgene.progress import part
from gridgene.readings import Meter
from gridgene.simulation import defects, files, ieee14, ieee33, suburb
from gridgene.simulation.customers import MeteredFeeder, metered_feeder
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.episodes import BUDGET, MAX_EPISODES, simulate_episodes
from gridgene.simulation.failures import random_failures
from gridgene.simulation.operation import Simulated, check_size, simulate_operation
from gridgene.simulation.unbalanced import simulate_feeder

BUILT_IN = {"ieee33": ieee33.case, "ieee14": ieee14.case}
MAX_PHASOR_ROWS = 2_000_000  # events × meters
MAX_RECORDS = 100_000  # events × meters
USUAL_INSTANTS = 11_520  # 120 days at 15 minutes


def _length(context: click.Context, parameter: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    try:
        return read_duration(text)
    except InputError as error:
        raise click.BadParameter(error.cause) from None


def _start(context: click.Context, parameter: click.Parameter, text: str) -> datetime:
    start = read_time(text, DEFAULTS, "--start")
    if not 1970 <= start.year < 2100:
        raise click.BadParameter("must be from 1970 to 2099")
    return start


def _empty_folder(context: click.Context, parameter: click.Parameter, folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()):
        raise click.BadParameter(f"{folder} already holds files; name a new or empty folder")
    return folder


_output = click.option(
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    callback=_empty_folder,
    help="A new or empty folder.",
)
_seed = click.option("--seed", default=0, type=click.IntRange(0), help="The same seed gives the same files.")
_starting = click.option(
    "--start", default="2025-01-01T00:00Z", callback=_start, metavar="TIME", help="ISO 8601."
)
_parquet = click.option("--parquet", is_flag=True, help="Write the history as Parquet, not CSV.")


@click.group("simulate", context_settings={"show_default": True})
def command() -> None:
    """Write simulated histories, fault logs and recordings, in the forms that users upload."""


@command.command()
@click.option(
    "--network",
    metavar="ieee33|ieee14|PATH",
    help="A built-in grid, network tables or a feeder model. By default ieee33, or a small feeder.",
)
@click.option(
    "--unbalanced",
    is_flag=True,
    help="Three phases, with service transformers, SCADA, smart meters and their defects. Takes OpenDSS.",
)
@click.option("--interval", default="15min", callback=_length, metavar="LENGTH", help="From 1s to 15min.")
@click.option(
    "--duration", callback=_length, metavar="LENGTH", help="By default 11,520 intervals: 120d at 15min."
)
@click.option(
    "--faults", type=click.IntRange(0), help="By default, one every 240 intervals; 1,200 if unbalanced."
)
@_starting
@_seed
@_parquet
@_output
def operation(
    network: str | None,
    unbalanced: bool,
    interval: timedelta,
    duration: timedelta | None,
    faults: int | None,
    start: datetime,
    seed: int,
    parquet: bool,
    output: Path,
) -> None:
    """Continuous operation of a grid, with developing and sudden faults."""
    end = start + (duration or USUAL_INSTANTS * interval)
    if unbalanced:
        feeder = metered_feeder(_script(network), seed) if network else suburb.feeder()
        _operate_feeder(
            feeder, start, end, interval, faults=faults, seed=seed, parquet=parquet, output=output
        )
        return
    network = network or "ieee33"
    case = BUILT_IN[network]() if network in BUILT_IN else load_network(_existing(network))
    check_size(len(case.buses), end - start, interval)
    failures = random_failures(case, start, end, interval, seed=seed, count=faults)
    with progress_bar() as progress:
        solving = part(progress, 0, 0.7)
        writing = part(progress, 0.7, 1)
        run = simulate_operation(case, start, end, interval, seed=seed, failures=failures, progress=solving)
        history = files.write_run(output, case, run, parquet=parquet, progress=writing)
    _say_written(run, history)


@command.command()
@click.option(
    "--faults", default=250, type=click.IntRange(0, MAX_EPISODES), help="Episodes that end in a fault."
)
@click.option("--healthy", default=100, type=click.IntRange(0, MAX_EPISODES), help="Episodes that do not.")
@_starting
@_seed
@_parquet
@_output
def episodes(faults: int, healthy: int, start: datetime, seed: int, parquet: bool, output: Path) -> None:
    """The early-warning paper's time-domain episodes of IEEE 14. Needs the `andes` extra."""
    with progress_bar() as progress:
        run = simulate_episodes(start, faults, healthy, seed=seed, progress=part(progress, 0, 0.99))
        network = ieee14.case()
        history = files.write_run(output, network, run, parquet=parquet, progress=part(progress, 0.99, 1))
    _say_written(run, history, "--budget", BUDGET)


@command.command()
@click.option(
    "--network",
    default="ieee33",
    metavar="ieee33|PATH",
    help="The built-in feeder or an OpenDSS or CIM model.",
)
@click.option("--meters", metavar="BUS,...", help="By default six buses of ieee33, or up to 200 of a model.")
@click.option("--faults", default=100, type=click.IntRange(0), help="Of all ten types, from 0.01 to 50 ohms.")
@click.option("--harmless", default=25, type=click.IntRange(0), help="Load steps, motor starts and the like.")
@click.option(
    "--failing-sites",
    default=0,
    type=click.IntRange(0, 100),
    help="Weak spots that flash over six times and then fail. Implies --comtrade, with currents.",
)
@click.option("--comtrade", is_flag=True, help="Write waveform records, not a phasor table.")
@_starting
@_seed
@_output
def events(
    network: str,
    meters: str | None,
    faults: int,
    harmless: int,
    failing_sites: int,
    comtrade: bool,
    start: datetime,
    seed: int,
    output: Path,
) -> None:
    """Faults and harmless events on a feeder, as its meters' voltages."""
    built_in = network == "ieee33"
    model = ieee33.feeder_model() if built_in else load_network(_existing(network))
    usual = ieee33.SIX_METERS if built_in else tuple(model.bus_index)[:: ceil(len(model.buses) / MAX_METERS)]
    feeder = Feeder(model, [name.strip() for name in meters.split(",") if name.strip()] if meters else usual)
    if failing_sites:
        feeder = Feeder(model, _with_relay(feeder))
        comtrade = True
    max_events = (MAX_RECORDS if comtrade else MAX_PHASOR_ROWS) // len(feeder.meters)
    if not 0 < faults + harmless + failing_sites * (files.FLASHOVERS + 1) <= max_events:
        raise InputError(f"ask for 1 to {max_events:,} events at {len(feeder.meters):,} meters")
    rng = np.random.default_rng(seed)
    written = output / ("events" if comtrade else "measurements.csv")
    with progress_bar() as progress:
        plan = feeder.plan(rng, faults=faults, harmless=harmless)
        simulated = feeder.simulate(plan, rng, progress=part(progress, 0, 0.5))
        output.mkdir(parents=True, exist_ok=True)
        files.write_labels(output / "labels.csv", feeder, simulated)
        if failing_sites:
            files.write_failing_sites(output, feeder, len(plan) + 1, failing_sites, start, rng)
        if comtrade:
            files.write_records(written, feeder, simulated, start, rng, part(progress, 0.5, 1))
        else:
            files.write_phasors(written, simulated)
    master = output / ieee33.MODEL_FILE if built_in else Path(network)
    if built_in:
        master.write_text(ieee33.opendss_script(), encoding="ascii")
    sites = f", and {failing_sites:,} failing sites," * bool(failing_sites)
    click.echo(f"Wrote {faults:,} faults and {harmless:,} harmless events{sites} to {output}.")
    _suggest("diagnose", "--network", master, *["--details"] * bool(failing_sites), written)


def _with_relay(feeder: Feeder) -> list[Meter]:
    meters = with_relay_lines(feeder.network, feeder.meters)
    if not any(meter.line for meter in meters):
        raise InputError("must include the bus from which the feeder's first line leaves", field="--meters")
    return meters


def _existing(network: str) -> Path:
    if not Path(network).exists():
        raise InputError(
            f"{network} is neither a file nor a grid that is built in for this", field="--network"
        )
    return Path(network)


def _script(network: str) -> str:
    return ieee33.opendss_script() if network == "ieee33" else script_at(_existing(network)).text


def _operate_feeder(
    feeder: MeteredFeeder,
    start: datetime,
    end: datetime,
    interval: timedelta,
    *,
    faults: int | None,
    seed: int,
    parquet: bool,
    output: Path,
) -> None:
    check_size(len(feeder.meters), end - start, interval)
    failures = defects.random_failures(feeder, start, end, interval, seed=seed, count=faults)
    with progress_bar() as progress:
        solving = part(progress, 0, 0.9)
        run = simulate_feeder(feeder, start, end, interval, seed=seed, failures=failures, progress=solving)
        histories = files.write_feeder_run(output, feeder, run, parquet=parquet)
    meters = f"{len(feeder.scada):,} SCADA and {len(feeder.customers):,} smart meters"
    click.echo(f"Wrote {len(run.taps):,} instants of {meters}, with {len(run.faults):,} faults, to {output}.")
    inputs = [word for history in histories for word in ("--history", history)]
    inputs += ["--meters", output / "meters.csv", "--faults", output / "faults.csv"]
    split = f"{start + (end - start) / 2:%Y-%m-%dT%H:%M:%SZ}"
    _suggest("backtest", *inputs, "--network", output / "network", "--split", split)


def _say_written(run: Simulated, history: Path, *options: str) -> None:
    folder = history.parent
    size = f"{len(run.samples):,} instants of {len(run.samples.meters):,} buses"
    click.echo(f"Wrote {size}, with {len(run.faults):,} faults, to {folder}.")
    inputs = "--history", history, "--faults", folder / "faults.csv", "--network", folder / "network"
    _suggest("backtest", *inputs, *options)


def _suggest(*words: object) -> None:
    click.echo(f"Next: gridgene {shlex.join(map(str, words))}")

"""`gridgene diagnose`: trains for a feeder, and diagnoses a table or a folder of events."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from gridgene import archive
from gridgene.commands.console import progress_bar
from gridgene.commands.inputs import EXISTING, check_output
from gridgene.commands.reading import read_options
from gridgene.diagnosis.inputs import label_events, read_events
from gridgene.diagnosis.model import Model, diagnose
from gridgene.diagnosis.results import Diagnosis, Verdict
from gridgene.diagnosis.settings import Method, Settings
from gridgene.diagnosis.training import train
from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.names import Names
from gridgene.formats.networks import load_network
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source
from gridgene.network.model import Network
from gridgene.phasors import Measurements
from gridgene.progress import part

COLUMNS = ("event", "fault_type", "section", "position", "confidence", "candidates")
DETAILS = ("verdict", "resistance_ohm", "distance_km", "device", "x", "y", "misfit", "notes")
_WRITTEN = click.Path(dir_okay=False, allow_dash=True)
_note = partial(click.echo, err=True)


def _names(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return [name.strip() for text in texts for name in re.split("[,;]", text) if name.strip()]


_list_option = partial(click.option, multiple=True, callback=_names, metavar="A,B,…")


@click.command("diagnose")
@click.argument("events_path", metavar="INPUT", type=EXISTING)
@click.option(
    "--network", "network_path", type=EXISTING, help="An OpenDSS or CIM model: file, folder or zip."
)
@_list_option("--meters", help="The buses whose meters to use.  [default: all in INPUT]")
@click.option("--method", type=click.Choice([m.value for m in Method]), default="fitted", show_default=True)
@click.option("--short-circuit-mva", type=float, help="The three-phase level at the model's source bus.")
@_list_option("--open", "opened", help="Switches to open.")
@_list_option("--close", "closed", help="Switches to close.")
@click.option(
    "--labelled", nargs=2, type=EXISTING, metavar="EVENTS LABELS", help="Past events to learn from."
)
@click.option("--details", is_flag=True, help=f"Add the columns {', '.join(DETAILS)}.")
@click.option("--report", type=_WRITTEN, help="Test the model, and write its report there as JSON.")
@click.option("--seed", type=int, default=0, help="For the simulated training events.")
@click.option(
    "--output", type=_WRITTEN, default="-", help="Where to write the CSV.  [default: standard output]"
)
@read_options
def command(
    *,
    events_path: Path,
    network_path: Path | None,
    meters: list[str],
    method: str,
    short_circuit_mva: float | None,
    opened: list[str],
    closed: list[str],
    labelled: tuple[Path, Path] | None,
    details: bool,
    report: str | None,
    seed: int,
    output: str,
    options: ReadOptions,
) -> None:
    """Find the type and section of faults from voltage.

    INPUT is a phasor table, or a folder with one folder of COMTRADE records for each event.
    """
    if not (network_path or labelled):
        raise click.UsageError("Give --network, or --labelled events to learn from.")
    for written in (output, report):
        check_output(written, [path for path in (events_path, network_path, *(labelled or ())) if path])
    tests = Settings.test_events if report else 0
    settings = Settings(Method(method), short_circuit_mva, test_events=tests, compare=bool(report), seed=seed)
    with progress_bar() as progress:
        states = dict.fromkeys(opened, False) | dict.fromkeys(closed, True)
        network = load_network(network_path).switched(states) if network_path else None
        buses = Names(network.bus_index if network else meters, "bus")
        events = read_events(events_path, buses, _note, options, part(progress, 0, 0.2))
        past = read_events(labelled[0], buses, _note, options) if labelled else []
        known = label_events(past, Source.from_path(labelled[1])) if labelled else []
        chosen = meters or _meters_in(events, network)
        model = train(network, chosen, settings, known, part(progress, 0.2, 0.6))
        rows: list[Diagnosis | None] = []
        for event in events:
            progress(0.6 + 0.4 * len(rows) / len(events), "Diagnosing")
            rows.append(_diagnose(model, _at_meters(event, model.meter_names) if meters else event))
    if not any(rows):
        raise InputError("no event could be diagnosed", file=events_path.name)
    columns = COLUMNS + DETAILS * details
    cells = (
        _cells(found)[: len(columns)] if found else [event.name, *[""] * (len(columns) - 1)]
        for event, found in zip(events, rows, strict=True)
    )
    _write(output, csv_lines(columns, cells))
    if report:
        _write(report, [json.dumps(archive.to_plain(model.report), indent=2, ensure_ascii=False), "\n"])
    counts = Counter(found.verdict.text if found else "Not diagnosed" for found in rows)
    _note("; ".join(f"{text}: {count:,}" for text, count in counts.most_common()))


def _meters_in(events: list[Measurements], network: Network | None) -> list[str]:
    """Without a model to place them in, the labelled events say which meters there are."""
    return (
        list(dict.fromkeys(meter for event in events for meter in event.meters))
        if network and network.three_phase
        else []
    )


def _at_meters(event: Measurements, meters: Names) -> Measurements:
    """The user left the other meters out, and needs no note on each."""
    rows = [row for row, name in enumerate(event.meters) if meters.find(name)]
    arrays: dict[str, Any] = {
        name: value[rows] for name, value in vars(event).items() if isinstance(value, np.ndarray)
    }
    return replace(event, meters=tuple(event.meters[row] for row in rows), **arrays)


def _diagnose(model: Model, event: Measurements) -> Diagnosis | None:
    try:
        found = diagnose(model, event)
    except InputError as error:
        _note(f"Event {event.name}: {error.cause}")
        return None
    remarks = [f"{found.verdict.text}."] * (found.verdict not in (Verdict.LOCATED, Verdict.NO_FAULT))
    if remarks or found.notes:
        _note(" ".join([f"Event {event.name}:", *remarks, *found.notes]))
    return found


def _cells(found: Diagnosis) -> list[object]:
    place = found.place
    values = (
        *(found.event, found.fault_type, found.section, found.position, found.confidence),
        " ".join(candidate.section for candidate in found.candidates),
        *(found.verdict, found.resistance_ohm),
        *((place.distance_km, place.device and place.device.name, place.x, place.y) if place else [None] * 4),
        *(found.misfit, " ".join(found.notes)),
    )
    digits = (6 if column in "xy" else 3 for column in COLUMNS + DETAILS)  # Coordinates may be degrees.
    return [round(v, places) if isinstance(v, float) else v for v, places in zip(values, digits, strict=True)]


def _write(path: str, lines: Iterable[str]) -> None:
    with click.open_file(path, "wb") as file:
        file.write("".join(lines).encode())

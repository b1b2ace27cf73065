"""`gridgene diagnose`: trains for a feeder, and diagnoses a table or a folder of events."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import click

from gridgene import archive
from gridgene.commands.console import progress_bar
from gridgene.commands.inputs import EXISTING, check_output
from gridgene.commands.reading import read_options
from gridgene.diagnosis.inputs import label_events, read_clues, read_events
from gridgene.diagnosis.model import NO_CLUES, Model, diagnose
from gridgene.diagnosis.recurrence import Signature, group_sites, nearest_site
from gridgene.diagnosis.results import Clues, Diagnosis, Verdict
from gridgene.diagnosis.settings import Method, Settings
from gridgene.diagnosis.training import train
from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.names import Names
from gridgene.formats.networks import load_network
from gridgene.formats.options import ReadOptions
from gridgene.formats.registers import read_meters
from gridgene.formats.source import Source
from gridgene.network.model import Network
from gridgene.phasors import Measurements
from gridgene.progress import part
from gridgene.readings import Meter

COLUMNS = ("event", "fault_type", "section", "position", "confidence", "candidates")
DETAILS = (
    *("verdict", "resistance_ohm", "distance_km", "device", "x", "y", "misfit", "notes"),
    *("low_km", "high_km", "takagi_km", "fault_amps", "site"),
)
_WRITTEN = click.Path(dir_okay=False, allow_dash=True)
_note = partial(click.echo, err=True)


def _is_file(text: str) -> bool:
    try:
        return Path(text).is_file()
    except OSError:  # A long list of buses is no path.
        return False


def _names(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    if parameter.name == "meters" and len(texts) == 1 and _is_file(texts[0]):
        return list(texts)
    return [name.strip() for text in texts for name in re.split("[,;]", text) if name.strip()]


_list_option = partial(click.option, multiple=True, callback=_names, metavar="A,B,…")


@click.command("diagnose")
@click.argument("events_path", metavar="INPUT", type=EXISTING)
@click.option(
    "--network", "network_path", type=EXISTING, help="An OpenDSS or CIM model: file, folder or zip."
)
@_list_option(
    "--meters",
    help="The buses whose meters to use, or a table of meter, bus and line.  [default: all in INPUT]",
)
@click.option(
    "--clues", type=EXISTING, help="A table of event, name and state: operated, not operated or dark."
)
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
    clues: Path | None,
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
    """Find the type and place of faults from voltages and currents.

    INPUT is a phasor table, or a folder with one folder of COMTRADE records for each event.
    """
    if not (network_path or labelled):
        raise click.UsageError("Give --network, or --labelled events to learn from.")
    table_path = Path(meters[0]) if len(meters) == 1 and _is_file(meters[0]) else None
    for written in (output, report):
        check_output(
            written,
            [path for path in (events_path, network_path, table_path, clues, *(labelled or ())) if path],
        )
    tests = Settings.test_events if report else 0
    settings = Settings(Method(method), short_circuit_mva, test_events=tests, compare=bool(report), seed=seed)
    with progress_bar() as progress:
        states = dict.fromkeys(opened, False) | dict.fromkeys(closed, True)
        network = load_network(network_path).switched(states) if network_path else None
        table = read_meters(Source.from_path(table_path), network=network) if table_path else ()
        buses = Names([*(meter.name for meter in table), *(network.bus_index if network else meters)], "bus")
        events = read_events(events_path, buses, _note, options, part(progress, 0, 0.2))
        past = read_events(labelled[0], buses, _note, options) if labelled else []
        events, past = (_by_meter_names(some, table) for some in (events, past))
        reported = (
            read_clues(Source.from_path(clues), events, {one.name: one.bus for one in table}) if clues else {}
        )
        known = label_events(past, Source.from_path(labelled[1])) if labelled else []
        chosen = _heard(table, events) if table else meters or _meters_in(events, network)
        model = train(network, chosen, settings, known, part(progress, 0.2, 0.6))
        rows: list[Diagnosis | None] = []
        for event in events:
            progress(0.6 + 0.4 * len(rows) / len(events), "Diagnosing")
            seen = _at_meters(event, model.meter_names) if meters else event
            rows.append(_diagnose(model, seen, reported.get(event.name, NO_CLUES)))
    if not any(rows):
        raise InputError("no event could be diagnosed", file=events_path.name)
    columns = COLUMNS + DETAILS * details
    sites = _sites(rows)
    cells = (
        [*_cells(found), sites.get(row, "")][: len(columns)]
        if found
        else [event.name, *[""] * (len(columns) - 1)]
        for row, (event, found) in enumerate(zip(events, rows, strict=True))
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
    return event.select([row for row, name in enumerate(event.meters) if meters.find(name)])


def _by_meter_names(events: list[Measurements], table: Sequence[Meter]) -> list[Measurements]:
    """An event may name a meter by its bus, if it is the only one there."""
    names = Names((meter.name for meter in table), "meter")
    counts = Counter(meter.bus for meter in table)
    alone = {meter.bus: meter.name for meter in table if counts[meter.bus] == 1}
    buses = Names(alone, "bus")
    return [
        event.renamed({one: names.find(one) or alone.get(buses.find(one) or "", one) for one in event.meters})
        for event in events
    ]


def _heard(table: Sequence[Meter], events: list[Measurements]) -> list[Meter]:
    """A utility's meter table lists its customers too, who record no faults."""
    names = {name for event in events for name in event.meters}
    if not (heard := [meter for meter in table if meter.name in names]):
        raise InputError("none of the table's meters is in the events", field="--meters")
    return heard


def _diagnose(model: Model, event: Measurements, clues: Clues) -> Diagnosis | None:
    try:
        found = diagnose(model, event, clues)
    except InputError as error:
        _note(f"Event {event.name}: {error.cause}")
        return None
    remarks = [f"{found.verdict.text}."] * (
        found.verdict not in (Verdict.LOCATED, Verdict.SELF_CLEARING, Verdict.NO_FAULT)
    )
    if remarks or found.notes:
        _note(" ".join([f"Event {event.name}:", *remarks, *found.notes]))
    return found


def _sites(rows: Sequence[Diagnosis | None]) -> dict[int, str]:
    """By row, for the faults that recurred. Lasting ones count only beside a self-clearing one."""
    signatures = {row: one for row, found in enumerate(rows) if found and (one := Signature.of(found))}
    brief = [row for row, one in signatures.items() if one.resistance_ohm is not None]
    sites = [[brief[at] for at in site] for site in group_sites([signatures[row] for row in brief])]
    known = [[signatures[row] for row in site] for site in sites]
    for row in sorted(signatures.keys() - brief):
        if (nearest := nearest_site(signatures[row], known)) is not None:
            sites[nearest].append(row)
    recurred = sorted((site for site in sites if len(site) > 1), key=min)
    return {row: f"S{number}" for number, site in enumerate(recurred, 1) for row in site}


def _cells(found: Diagnosis) -> list[object]:
    place = found.place
    distance = found.distance
    values = (
        *(found.event, found.fault_type, found.section, found.position, found.confidence),
        " ".join(candidate.section for candidate in found.candidates),
        *(found.verdict, found.resistance_ohm),
        distance.km if distance else place and place.distance_km,
        *((place.device and place.device.name, place.x, place.y) if place else [None] * 3),
        *(found.misfit, " ".join(found.notes)),
        *((distance.low_km, distance.high_km) if distance else [None] * 2),
        *(found.takagi_km, found.fault_amps and round(found.fault_amps)),
    )
    # Coordinates may be degrees.
    digits = (6 if column in ("x", "y") else 3 for column in COLUMNS + DETAILS[:-1])
    return [round(v, places) if isinstance(v, float) else v for v, places in zip(values, digits, strict=True)]


def _write(path: str, lines: Iterable[str]) -> None:
    with click.open_file(path, "wb") as file:
        file.write("".join(lines).encode())

"""Fault logs, which may cover many feeders: each row goes to its feeder's grid."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.intake.batch import Batch, Contents
from apps.history.services import entries
from gridgene import archive
from gridgene.errors import InputError
from gridgene.faults import Fault
from gridgene.formats.components import read_components
from gridgene.formats.faults import FAULT_FIELDS, faults_of
from gridgene.formats.fields import Fields, read_fields
from gridgene.formats.names import Names, folded, quoted

FEEDERS_SHOWN = 150
FAULTS_SHOWN = 5


def read_outages(batch: Batch) -> Contents:
    tables = [read_fields(file, FAULT_FIELDS, options=batch.options) for file in batch.files]
    counts = Counter(feeder for table in tables for feeder in table.text("feeder"))
    grids = _grids_of(batch, counts)
    logs: dict[Grid, list[Fault]] = defaultdict(list)
    for table in tables:
        for grid, fault in _split(batch, table, grids):
            logs[grid].append(fault)
    batch.findings["faults"] = [archive.to_plain(one) for one in islice(chain(*logs.values()), FAULTS_SHOWN)]
    refusals = {
        f"feeder {quoted(feeder)} has no grid here" if feeder else "no feeder is named": count
        for feeder, count in counts.most_common()
        if feeder not in grids
    }
    refused, taken = sum(refusals.values()), sum(map(len, logs.values()))
    if refused and not taken:
        cause = "no feeder of this log has a grid's name; say which feeder is which grid"
        raise InputError(cause if any(counts) else "the log has no column for the feeder", field="feeders")
    report = {"rows_refused": refused, "refusals": dict(list(refusals.items())[:50])}
    spread = f" on {len(logs):,} grids" if len(logs) > 1 else ""
    left_out = f"; {refused:,} of other feeders left out" if refused else ""

    def store() -> str:
        new = 0
        for grid in sorted(logs, key=lambda grid: grid.pk):
            added = entries.add_faults(grid, logs[grid], source=batch.row)
            entries.announce_many(grid, added.new + added.changed)
            new += added.new
        report.update(rows_kept=new, rows_merged=taken - new)
        return f"{new:,} faults{spread}" + (f"; {taken - new:,} were known" if new < taken else "") + left_out

    return Contents(f"{taken:,} faults{spread}{left_out}", store, report)


def _grids_of(batch: Batch, counts: Counter[str]) -> dict[str, Grid]:
    """By the user's word, or else by name. A grid's own log need not name its one feeder as the grid does."""
    known = {key: grid for grid in batch.grids for key in (str(grid.pk), grid.name)}
    names = Names(known, "grid")
    chosen = {folded(feeder): name for feeder, name in batch.row.options.get("feeders", {}).items()}
    is_own = batch.row.grid and len({folded(feeder) for feeder in counts} - {""}) <= 1
    grids = {}
    for feeder in counts:
        if batch.row.grid and folded(feeder) not in chosen and (is_own or not feeder):
            grids[feeder] = batch.row.grid
        elif name := names.find(chosen.get(folded(feeder), feeder)):
            grids[feeder] = known[name]
    batch.findings["feeders"] = [
        {"feeder": feeder, "rows": count, "grid": grids[feeder].name if feeder in grids else ""}
        for feeder, count in counts.most_common(FEEDERS_SHOWN)
        if feeder
    ]
    for feeder in counts:
        if feeder not in grids and (name := chosen.get(folded(feeder))):
            raise InputError(f"this log cannot go to a grid named {quoted(name)}", field="feeders")
    return grids


def _split(batch: Batch, table: Fields, grids: dict[str, Grid]) -> Iterator[tuple[Grid, Fault]]:
    """Times are read from the whole table, which shows the order of day and month; components by grid."""
    rows: dict[Grid, list[int]] = defaultdict(list)
    for index, feeder in enumerate(table.text("feeder")):
        if feeder in grids:
            rows[grids[feeder]].append(index)
    whole = copy(table)
    whole.places = {field: at for field, at in table.places.items() if not field.startswith("component")}
    by_zone = {}
    for options in {batch.options_for(grid) for grid in rows} or {batch.options}:
        whole.options = options
        by_zone[options.zone] = faults_of(whole, None)
    for grid, indices in rows.items():
        part = copy(table)
        part.rows = table.rows[np.isin(np.arange(len(table)), indices)]
        faults = by_zone[batch.options_for(grid).zone]
        for index, component in zip(indices, read_components(part, equipment(grid).every_part), strict=True):
            yield grid, replace(faults[index], component=component)

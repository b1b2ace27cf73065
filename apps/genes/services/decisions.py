"""Carrying curators' decisions over to a newly trained model.

A decision holds for a fault as it is logged. Correcting the fault's time or component makes it another
fault, from which training makes a gene afresh.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from apps.genes.models import Gene, Proposal, Standing, Version
from apps.genes.services import storage
from apps.genes.services.encoding import key_of
from apps.grids.models import Grid
from gridgene import genes as engine_genes
from gridgene.faults import Fault
from gridgene.genes import Origin
from gridgene.warning.matcher import UNFORESEEABLE, Fact, History, Training
from gridgene.warning.settings import SHORTEST_GENE


@dataclass(frozen=True)
class Table:
    encoded: list[Gene]  # not yet saved
    foreign: list[Gene]
    removed: set[str]
    facts: tuple[Fact, ...] = ()
    cautions: tuple[str, ...] = ()


def carry_over(grid: Grid, parent: Version | None, training: Training, history: History) -> Table:
    """The trained genes, less those removed or dismissed, with the curated ones made again."""
    rows = list(storage.rows_of(parent)) if parent else []
    dismissed = grid.proposals.filter(kind=Proposal.Kind.LEARN, state=Proposal.State.DISMISSED)
    removed = set(parent.removed if parent else ())
    logged = by_time(history.faults)

    decided = [row for row in rows if row.is_curated and row.standing != Standing.FOREIGN]
    modelled = [gene for gene in training.genes if gene.origin == Origin.MODELLED]
    curated = []
    dropped = 0
    for row in decided:
        if row.origin == Origin.MODELLED:
            successors = _successors(row, modelled) or [None]
            curated += [_renewed(grid, row, row.plain, gene) for gene in successors]
        elif times := still_logged(row, logged, removed):
            gene = replace(row.plain, fault_times=times)
            curated.append(_renewed(grid, row, gene, _reencoded(training, history, gene)))
        else:
            dropped += 1
    curated = list({row.key: row for row in curated}.values())

    left_out = removed | {row.key for row in curated} | set(dismissed.values_list("key", flat=True))
    covered = {(row.plain.component, time) for row in curated for time in row.times}
    fresh = [
        gene
        for gene in training.genes
        if gene.key not in left_out
        and not any((gene.component, time) in covered for time in gene.fault_times)
    ]
    foreign = [row for row in rows if row.standing == Standing.FOREIGN]
    table = Table([*storage.new_rows(grid, fresh), *curated], foreign, removed)
    if parent is None or not (decided or len(fresh) < len(training.genes)):
        return table
    absent = len({gene.key for gene in training.genes} - {row.key for row in table.encoded})
    kept = Fact(
        f"Decisions kept from version {parent.number}", f"{len(curated):,} curated, {absent:,} left out"
    )
    return replace(table, facts=(kept,), cautions=_cautions(curated, dropped))


def by_time(faults: Iterable[Fault]) -> dict[datetime, list[Fault]]:
    """Those that may have had a precursor."""
    logged = defaultdict(list)
    for fault in faults:
        if fault.onset not in UNFORESEEABLE:
            logged[fault.time].append(fault)
    return logged


def still_logged(row: Gene, logged: dict[datetime, list[Fault]], removed: set[str]) -> tuple[datetime, ...]:
    """The times of those of a gene's faults that the log still has as they were."""
    return tuple(time for time in row.times if any(_is_of(row, one, removed) for one in logged.get(time, ())))


def _successors(row: Gene, modelled: Sequence[engine_genes.Gene]) -> Sequence[engine_genes.Gene | None]:
    """The gene of the same key or, if the new model has none, those of the same defect of the component."""
    old = row.plain
    alike = [
        gene
        for gene in modelled
        if (gene.component, gene.defect) == (old.component, old.defect) and old.phase in ("", gene.phase)
    ]
    return [gene for gene in modelled if gene.key == old.key] or alike


def _is_of(row: Gene, fault: Fault, removed: set[str]) -> bool:
    """A merger's members count as removed, under the keys that their faults gave them."""
    if row.origin == Origin.MERGED:
        return key_of(fault) in removed or bool(row.component and fault.component == row.component.plain)
    return key_of(fault) == row.key


def _reencoded(training: Training, history: History, gene: engine_genes.Gene) -> engine_genes.Gene | None:
    from gridgene.warning.curation.merging import reencode

    return reencode(training.model, history.samples, gene)


def _renewed(grid: Grid, row: Gene, old: engine_genes.Gene, new: engine_genes.Gene | None) -> Gene:
    gene = new or replace(old, letters="", signature=None)
    letters = gene.letters[row.trimmed_start : max(0, len(gene.letters) - row.trimmed_end)]
    usable = Standing.ACTIVE if new else Standing.LAPSED
    return storage.new_row(
        grid,
        replace(gene, letters=letters) if len(letters) >= SHORTEST_GENE else gene,
        row.component,
        standing=Standing.DISABLED if row.standing == Standing.DISABLED else usable,
        is_curated=True,
        trimmed_start=row.trimmed_start,
        trimmed_end=row.trimmed_end,
    )


def _cautions(curated: list[Gene], dropped: int) -> tuple[str, ...]:
    lapsed = sum(row.standing == Standing.LAPSED for row in curated)
    sentences = {
        f"Curated genes that have lapsed, since this model finds no precursor of their faults: {lapsed:,}. "
        "They stay in the table, and raise no warning.": lapsed,
        "Curated genes that were dropped, since their faults have been corrected or removed in the log: "
        f"{dropped:,}.": dropped,
    }
    return tuple(sentence for sentence, count in sentences.items() if count)

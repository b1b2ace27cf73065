"""Versions as files. Genes of any other grid, from a file or an offer, join a table as foreign genes."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace

from django.core.files.uploadedfile import UploadedFile
from django.core.validators import slug_re
from django.db import transaction

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.models import Gene, Standing, TrainedModel, Version
from apps.genes.services import storage, versions
from apps.genes.services.editing import editing
from apps.grids.models import Grid
from apps.tenants.services.audit import audit
from gridgene import genes as engine_genes
from gridgene.errors import InputError
from gridgene.formats import genes as files
from gridgene.formats.source import Source


def export_version(version: Version, file_type: str, *, actor: Actor) -> str:
    rows = list(storage.rows_of(version).order_by("key"))
    audit(actor, "gene_table.exported", version, file_type=file_type)
    if file_type == "fasta":
        return files.write_fasta(row.plain for row in rows)
    marks = {
        row.key: files.Mark(Standing(row.standing), row.trimmed_start, row.trimmed_end, row.source)
        for row in rows
        if row.is_curated
    }
    return files.write_json((row.plain for row in rows), str(version.model_id), marks, version.removed)


def import_version(grid: Grid, file: UploadedFile, *, actor: Actor) -> Version:
    """A draft: the very table, if one of this grid's models encoded it, or else the current one and more."""
    source = Source.from_bytes(file.name or "", file.read(files.MAX_BYTES + 1))
    table = files.read_genes(source)
    model = next((one for one in grid.trained_models.all() if str(one.pk) == table.model), None)
    if model is None:
        return adopt(grid, table.genes, f"the file {source.name[:200]}", actor=actor)
    try:
        rows = _restored(model, table)
    except InputError as error:
        error.file = source.name
        raise
    with transaction.atomic():
        draft = versions.create_draft(
            model,
            storage.save_rows(rows),
            author=actor.name,
            user_id=versions.person(actor),
            imported_from=source.name[:200] or "a file",
            removed=table.removed,
        )
        audit(actor, "gene_table.imported", draft, file=source.name)
    return draft


@transaction.atomic
def adopt(grid: Grid, genes: Iterable[engine_genes.Gene], source: str, *, actor: Actor) -> Version:
    """A draft of the current table, with the kinds and letters of these genes beside its own."""
    parent = versions.current_version(grid)
    if parent is None:
        raise Conflict(f"Train {grid} first: other grids' genes inform a table, and cannot make one.")
    source = "".join(letter if letter.isprintable() else " " for letter in source)
    seen: Counter[str] = Counter()
    rows = []
    for gene in files.for_sharing(genes):
        seen[content := f"{gene.component.kind} {gene.letters}"] += 1
        key = f"foreign-{hashlib.sha256(f'{content} {seen[content]}'.encode()).hexdigest()[:16]}"
        values = {"standing": Standing.FOREIGN, "is_curated": True, "source": source}
        rows.append(storage.new_row(grid, replace(gene, key=key), None, **values))
    if not rows:
        raise InputError("none of these genes has letters, and only letters travel between grids")
    draft = versions.copy_version(parent, actor=actor)
    with editing(draft, actor=actor) as editor:
        editor.add_foreign(rows, f"From {source}")
    return draft


def _restored(model: TrainedModel, table: files.GeneFile) -> list[Gene]:
    components = {row.plain: row for row in model.grid.components.all()}
    rows = []
    for gene in table.genes:
        mark = table.marks.get(gene.key)
        is_foreign = mark is not None and mark.standing == Standing.FOREIGN
        if not slug_re.match(gene.key):
            raise InputError(f"the key {gene.key!r} may hold only letters, digits, - and _")
        if not is_foreign and gene.component not in components:
            raise InputError(f"this grid has no {gene.component}")
        values = {"is_curated": True, **asdict(mark)} if mark else {}
        rows.append(
            storage.new_row(model.grid, gene, None if is_foreign else components[gene.component], **values)
        )
    encoded = [gene for gene, row in zip(table.genes, rows, strict=True) if row.is_encoded or row.is_active]
    if not model.is_retired:  # A signature that does not fit is refused.
        storage.load_model(model.pk).likeness(encoded[:1], encoded)
    return rows

"""A version as a file to download."""

from django.http import HttpResponse
from django.utils.text import slugify

from apps.core.access import Actor
from apps.core.downloads import saved_as
from apps.genes.models import Version
from apps.genes.services import exchange

CONTENT_TYPES = {"json": "application/json", "fasta": "text/x-fasta"}


def version_download(version: Version, file_type: str, actor: Actor) -> HttpResponse:
    name = f"{slugify(version.grid.name, allow_unicode=True)}-genes-{version.number}.{file_type}"
    return HttpResponse(
        exchange.export_version(version, file_type, actor=actor),
        content_type=CONTENT_TYPES[file_type],
        headers=saved_as(name),
    )

"""Offering a version to another utility. Only each gene's kind and letters leave."""

from django.db import transaction
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.core.rows import save
from apps.genes.models import Offer, Share, Standing, Version
from apps.genes.services import exchange
from apps.grids.models import Grid
from apps.tenants.models import Utility
from apps.tenants.services.audit import audit
from gridgene.errors import InputError
from gridgene.formats.genes import for_sharing
from gridgene.formats.names import folded
from gridgene.genes import Gene, Origin
from gridgene.network.model import Component, Kind


def shared_genes(version: Version) -> list[dict[str, str]]:
    """Exactly what an offer of this version holds. Others' genes are not passed on."""
    rows = version.genes.filter(standing=Standing.ACTIVE).values_list("kind", "letters")
    genes = for_sharing(_nameless(kind, letters) for kind, letters in rows)
    return [{"kind": str(gene.component.kind), "letters": gene.letters} for gene in genes]


@transaction.atomic
def share_version(version: Version, *, actor: Actor, recipient: str, title: str) -> Share:
    """The outcome is the same for a name that no utility has, so that nobody can probe for names."""
    if not version.published_at:
        raise Conflict(
            "Only a version that has been published can be shared, since a draft may still change."
        )
    if folded(recipient) == folded(actor.utility.name):
        raise InputError("this is your own utility", field="recipient")
    if version.shares.filter(recipient__iexact=recipient, withdrawn_at=None).exists():
        raise Conflict("this version is on offer to that name already", field="recipient")
    genes = shared_genes(version)
    if not genes:
        raise Conflict("This version has no active gene with letters, so there is nothing to share.")
    share = save(Share(version=version, created_by=actor.name), recipient=recipient, title=title)
    if utility := _utility_named(recipient):
        Offer.objects.create(
            utility=utility,
            share=share,
            sender=actor.utility.name,
            title=title,
            gene_count=len(genes),
            genes=genes,
        )
    audit(actor, "gene_table.shared", share, genes=len(genes))
    return share


def _utility_named(name: str) -> Utility | None:
    """A spelling that fits two utilities goes to the one spelt exactly so, or to neither."""
    alike = [one for one in Utility.objects.all() if folded(one.name) == folded(name)]
    return alike[0] if len(alike) == 1 else next((one for one in alike if one.name == name), None)


@transaction.atomic
def withdraw(share: Share, *, actor: Actor) -> None:
    """The offer disappears. A fork that was made of it stays with the other utility."""
    if not Share.objects.filter(pk=share.pk, withdrawn_at=None).update(withdrawn_at=timezone.now()):
        raise Conflict("This offer has been withdrawn already.")
    Offer.objects.filter(share=share).delete()
    audit(actor, "gene_table.withdrawn", share)


def fork(offer: Offer, grid: Grid, *, actor: Actor) -> Version:
    genes = (_nameless(one["kind"], one["letters"]) for one in offer.genes)
    return exchange.adopt(grid, genes, f"“{offer.title}” of {offer.sender}", actor=actor)


def _nameless(kind: str, letters: str) -> Gene:
    return Gene("", Component(Kind(kind), ""), Origin.OBSERVED, letters)

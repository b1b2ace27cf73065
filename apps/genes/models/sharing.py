"""A version shared with another utility. Each side has its own row, and sees only that."""

from django.db import models
from django.urls import reverse

from apps.core.scoping import Scoped
from apps.genes.models.tables import Version
from apps.tenants.models import Utility


class Share(Scoped):
    """The sender's side. It looks the same whether or not a utility has the name that was typed."""

    belongs_to = "version"

    version = models.ForeignKey(Version, models.CASCADE, related_name="shares")
    recipient = models.CharField(
        max_length=100, help_text="The other utility's name, as it shows at the top of its own pages."
    )
    title = models.CharField(max_length=100, help_text="What the other utility sees the table called.")
    created_by = models.CharField(max_length=254)
    created_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.version}, shared with {self.recipient}"

    def get_absolute_url(self) -> str:
        return reverse("genes:sharing", args=[self.version.grid_id])


class Offer(Scoped):
    """The recipient's side: a copy of all that it may know."""

    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="+")
    share = models.OneToOneField(Share, models.CASCADE, related_name="+")
    sender = models.CharField(max_length=100)
    title = models.CharField(max_length=100)
    gene_count = models.PositiveIntegerField()
    genes = models.JSONField()  # [{kind, letters}]
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.title}, from {self.sender}"

    def get_absolute_url(self) -> str:
        return reverse("genes:offer", args=[self.pk])

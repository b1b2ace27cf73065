"""Gene tables and their versions, what curators judge them by, and what they share."""

from apps.genes.models.advice import Proposal, Sighting, Study
from apps.genes.models.sharing import Offer, Share
from apps.genes.models.tables import (
    Approval,
    Correction,
    Edit,
    Gene,
    ModelData,
    Standing,
    TrainedModel,
    Version,
)

__all__ = [
    "Approval", "Correction", "Edit", "Gene", "ModelData", "Offer", "Proposal", "Share", "Sighting",
    "Standing", "Study", "TrainedModel", "Version",
]  # fmt: skip

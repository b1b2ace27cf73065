"""The components that a warning names, and when it names them anew."""

import numpy as np

from gridgene.warning.matcher import CANDIDATES, Candidate
from gridgene.warning.signature.confidence import Confidence
from gridgene.warning.signature.evidence import Bank

_LEAST_POSTERIOR = 0.001  # of a candidate
_RERANKING_MARGIN = 0.15  # of the posterior: a smaller change is not worth telling


def rank(bank: Bank, shares: np.ndarray, confidence: Confidence | None) -> tuple[Candidate, ...]:
    """The leading components, from the `shares` of their patterns. A candidate's score is its posterior."""
    posterior = np.bincount(bank.owners, shares, len(bank.components))
    order = np.argsort(-posterior, kind="stable")[:CANDIDATES]
    order = order[posterior[order] >= min(_LEAST_POSTERIOR, posterior.max())]
    chances = confidence.of(posterior[order]).tolist() if confidence else None
    return tuple(
        Candidate(
            bank.components[owner],
            round(float(posterior[owner]), 3),
            bank.patterns[np.where(bank.owners == owner, shares, -1).argmax()].gene_key,
            round(chances[place], 2) if chances else None,
        )
        for place, owner in enumerate(order)
    )


def is_outdated(bank: Bank, first: Candidate, posterior: np.ndarray) -> bool:
    """Whether another component has clearly overtaken the `first`, or that has become clearly likelier."""
    now = posterior[bank.components.index(first.component)]
    return bool(max(posterior.max() - now, now - first.score) > _RERANKING_MARGIN)

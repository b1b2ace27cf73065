"""The components that a warning names, and when it names them anew."""

import numpy as np

from gridgene.warning.matcher import CANDIDATES, Candidate
from gridgene.warning.signature.confidence import Confidence
from gridgene.warning.signature.evidence import Bank
from gridgene.warning.signature.odds import Verdicts

_LEAST_POSTERIOR = 0.001  # of a candidate
_RERANKING_MARGIN = 0.15  # of the posterior: a smaller change is not worth telling


def rank(bank: Bank, verdicts: Verdicts, row: int, confidence: Confidence | None) -> tuple[Candidate, ...]:
    """The leading components in a `row`. A candidate's score is its posterior."""
    posterior = verdicts.posterior[row]
    order = np.argsort(-posterior, kind="stable")[:CANDIDATES]
    order = order[posterior[order] >= min(_LEAST_POSTERIOR, posterior.max())]
    chances = confidence.of(posterior[order]).tolist() if confidence else None
    owners, shares = bank.odds.owners, verdicts.shares[row]
    return tuple(
        Candidate(
            bank.components[owner],
            round(float(posterior[owner]), 3),
            bank.patterns[int(np.where(owners == owner, shares, -1).argmax())].gene_key,
            round(chances[place], 2) if chances else None,
        )
        for place, owner in enumerate(order)
    )


def is_outdated(bank: Bank, first: Candidate, verdicts: Verdicts, row: int) -> bool:
    """Whether another component has clearly overtaken the `first`, or that has become clearly likelier."""
    now = verdicts.posterior.item(row, bank.places[first.component])
    return bool(max(verdicts.certainties.item(row) - now, now - first.score) > _RERANKING_MARGIN)

"""What a draft would gain and lose against the live table, on faults that its genes were not made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from gridgene.errors import InputError
from gridgene.genes import Gene
from gridgene.progress import Progress, part, silent
from gridgene.warning.curation.folds import cross_validate
from gridgene.warning.matcher import History, Model
from gridgene.warning.scoring import Outcome, Scorecard


@dataclass(frozen=True)
class Change:
    """One fault under both tables."""

    live: Outcome
    draft: Outcome


@dataclass(frozen=True)
class Evidence:
    live: Scorecard
    draft: Scorecard
    gained: tuple[Change, ...]  # now named rightly, or at least warned of
    lost: tuple[Change, ...]

    @property
    def false_warnings_added(self) -> int:
        return len(self.draft.false_warnings) - len(self.live.false_warnings)


def compare_tables(
    model: Model,
    live: Sequence[Gene],
    draft: Sequence[Gene],
    history: History,
    *,
    draft_model: Model | None = None,
    progress: Progress = silent,
) -> Evidence:
    """`draft_model` is for a draft that was retrained."""
    if not len(history.samples):
        raise InputError("there is no history to compare the tables on")
    [before] = cross_validate(model, [live], history, part(progress, 0, 0.5))
    [after] = cross_validate(draft_model or model, [draft], history, part(progress, 0.5, 1))
    earlier = {outcome.fault: outcome for outcome in before.foreseeable}
    changes = [Change(earlier[one.fault], one) for one in after.foreseeable if one.fault in earlier]
    gained = tuple(change for change in changes if _merit(change.draft) > _merit(change.live))
    lost = tuple(change for change in changes if _merit(change.draft) < _merit(change.live))
    return Evidence(before, after, gained, lost)


def _merit(outcome: Outcome) -> int:
    return outcome.right + (outcome.warning is not None)

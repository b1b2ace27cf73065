"""What stands between a draft and its publishing."""

from dataclasses import dataclass

from django.db.models import Q

from apps.genes.models import Study, Version
from apps.genes.services import versions
from apps.jobs.models import UNFINISHED


@dataclass(frozen=True)
class Readiness:
    revision: int
    evidence: Study | None  # of this revision against the live version, or still being gathered
    approved_by: list[str]
    approvals_missing: int
    overtaken_by: Version | None


def readiness(draft: Version) -> Readiness:
    is_current = Q(revision=draft.revision, against__is_live=True) | Q(job__state__in=UNFINISHED)
    studies = draft.studies.filter(is_current, kind=Study.Kind.EVIDENCE).select_related("job").defer("result")
    return Readiness(
        draft.revision,
        studies.order_by("created_at").last(),
        [str(approval.user) for approval in versions.approvals(draft)],
        versions.approvals_missing(draft) if draft.is_draft else 0,
        versions.overtaken_by(draft) if draft.is_draft else None,
    )

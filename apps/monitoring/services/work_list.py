"""The open warnings and diagnoses, in the order in which to work on them."""

from django.db.models import Case as Switch
from django.db.models import Prefetch, Q, QuerySet, When
from django.db.models.functions import Coalesce

from apps.cases.models import PRIORITY_RANK, UNSEEN, Case, State
from apps.monitoring.models import EarlyWarning

ORDER = ("can_wait", "-is_escalated", "priority_rank", "-affected", "-raised_at")
# To be prefetched, since joins would make sorting a long list slow.
SHOWN_WITH_A_CASE = (
    Prefetch("earlywarning", EarlyWarning.objects.only("component", "finding", "score", "version")),
    "earlywarning__component", "diagnosis__actual_component", "grid__utility", "component",
    "actual_component", "assignee__user", "team",
)  # fmt: skip
HAS_PASSED = Q(cleared_at__isnull=False, ended_in_outage=False)
IS_EXCUSED = Q(in_planned_work=True, outlasted_planned_work=False, escalated_at=None)


def work_list(cases: QuerySet[Case]) -> QuerySet[Case]:
    """Without the shelved. What has cleared with no outage, or is put down to planned work, comes last."""
    return (
        cases.filter(state__in=(*UNSEEN, State.ACKNOWLEDGED))
        .annotate(
            can_wait=_flag(HAS_PASSED | IS_EXCUSED),
            is_escalated=_flag(Q(state=State.UNACKNOWLEDGED, escalated_at__isnull=False)),
            priority_rank=PRIORITY_RANK,
            affected=Coalesce("customers", 0),
        )
        .order_by(*ORDER)
        .prefetch_related(*SHOWN_WITH_A_CASE)
    )


def _flag(condition: Q) -> Switch:
    return Switch(When(condition, then=1), default=0)

"""Figures for Prometheus. They are read from the database, so any web process gives the whole picture."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta

import numpy as np
from django.db import Error
from django.db.models import Count, Min, Q
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from apps.integrations.models import Delivery, Notification, Sending
from apps.jobs.kinds import KINDS, Queue
from apps.jobs.models import Job, State
from apps.monitoring.models import Monitor
from apps.operations.health import readiness

RECENT = timedelta(minutes=15)


class Metrics(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        parts = readiness()
        yield _gauge("up", "Whether a part of the installation is in order.", "part", parts)
        if parts["database"]:
            with suppress(Error):  # It has just gone, which the next scrape will say.
                yield from self._from_database()

    def _from_database(self) -> Iterator[GaugeMetricFamily]:
        yield _gauge("queue_lag_seconds", "How long the oldest due job has waited.", "queue", _lags())
        yield _gauge(
            "match_latency_seconds",
            "From arrival to matched, over each grid's last step.",
            "quantile",
            _latencies(),
        )
        failed = Job.objects.filter(state=State.FAILED).values_list("kind").annotate(Count("pk"))
        yield _gauge("failed_jobs", "Jobs that have given up.", "kind", dict(failed))
        yield _gauge("failed_deliveries", "Webhooks and e-mails given up.", "channel", _owed(Sending.FAILED))
        yield _gauge(
            "retrying_deliveries",
            "Those that have failed and are still tried.",
            "channel",
            _owed(Sending.PENDING),
        )


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"gridgene_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _owed(state: Sending) -> dict[str, float]:
    rows = Q(state=state, failures__gt=0)
    webhooks = Delivery.objects.filter(rows).exclude(event=None)  # A failed test is no alarm.
    return {"webhook": webhooks.count(), "email": Notification.objects.filter(rows).count()}


def _lags() -> dict[str, float]:
    now = timezone.now()
    lags = dict.fromkeys(map(str, Queue), 0.0)
    due = Job.objects.filter(state=State.QUEUED, run_at__lte=now)
    for kind, since in due.values_list("kind").annotate(Min("run_at")):
        lags[KINDS[kind].queue] = max(lags[KINDS[kind].queue], (now - since).total_seconds())
    return lags


def _latencies() -> dict[str, float]:
    recent = Monitor.objects.filter(matched_at__gt=timezone.now() - RECENT)
    seconds = list(recent.values_list("latency_seconds", flat=True))
    return {str(share): float(np.quantile(seconds, share)) for share in (0.5, 0.95, 1) if seconds}

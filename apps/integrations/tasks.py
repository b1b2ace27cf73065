"""The jobs that tell other systems, and people, what has happened."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.events import services as events
from apps.events.models import Event
from apps.integrations import idempotency
from apps.integrations.services import dispatch, mail, risk, senders
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@events.on(events.ANY)
def dispatch_soon(event: Event) -> None:
    dispatch.wake_dispatch(event.utility_id)


@events.on("gene_table.published", "network.changed", "meters.listed")
def learn_which_assets_are_unseen(event: Event) -> None:
    transaction.on_commit(lambda: risk.refresh_coverage(event.grid_id), robust=True)


@job("dispatch", "Sending webhooks", Queue.QUICK, every=timedelta(seconds=15))
def dispatch_events(run: Run) -> None:
    has_more = dispatch.dispatch(run.job.utility_id)
    retry_at = senders.start_senders(run.job.utility_id)
    run.again_at = timezone.now() if has_more else retry_at


@job("mail", "Sending e-mail", Queue.QUICK, every=timedelta(minutes=5))
def send_mail(run: Run) -> None:
    run.again_at = mail.send_due(run.job.utility_id)


@job("forget_deliveries", "Removing old deliveries", Queue.QUICK, every=timedelta(hours=1))
def forget_old(run: Run) -> None:
    dispatch.forget_old(run.job.utility_id)
    idempotency.expired().filter(api_key__utility=run.job.utility_id).delete()

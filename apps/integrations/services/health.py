"""Whether a warning would reach anyone who is not looking at a page."""

from uuid import UUID

from apps.core import mail
from apps.core.access import Actor
from apps.grids.models import Grid
from apps.integrations.models import Notification, Sending, Topic, Webhook
from apps.integrations.services.audience import readers

MAX_NAMED_GRIDS = 5


def troubles(actor: Actor) -> list[str]:
    """What an admin should mend, each in a sentence or two."""
    webhooks = Webhook.visible_to(actor)
    stopped = [
        f"The webhook {webhook} was paused: {webhook.pause_reason}."
        for webhook in webhooks.exclude(pause_reason="")
    ]
    return [trouble for trouble in (_mail_trouble(actor), *stopped) if trouble]


def _mail_trouble(actor: Actor) -> str:
    if not mail.is_set_up():
        has_webhook = Webhook.visible_to(actor).filter(is_paused=False).exists()
        outcome = "Nobody can be notified by e-mail" if has_webhook else "Nobody can be notified"
        return f"{outcome}: this installation has no mail server. Whoever runs it can set EMAIL_URL."
    retrying = Notification.objects.filter(
        member__utility=actor.utility, state=Sending.PENDING, failures__gt=0
    )
    if failed := retrying.select_related("member__user").last():
        return f"E-mail to {failed.member} is not going out. {failed.error}"
    if names := _unheard_grids(actor):
        more = f" and {len(names) - MAX_NAMED_GRIDS} more" if len(names) > MAX_NAMED_GRIDS else ""
        return (
            f"Nobody gets e-mail about warnings or escalations on {', '.join(names[:MAX_NAMED_GRIDS])}{more}."
        )
    return ""


def _unheard_grids(actor: Actor) -> list[str]:
    names: dict[UUID, str] = dict(Grid.visible_to(actor).values_list("pk", "name"))
    unheard = set(names)
    for reader in readers(actor.utility.pk):
        if unheard and {Topic.WARNINGS, Topic.ESCALATIONS}.intersection(reader.subscription.topics):
            unheard -= reader.grid_ids
    return sorted(names[grid_id] for grid_id in unheard)

"""`{% notification_troubles %}`, for the pages of apps that come before this one."""

from typing import Any

from django import template

from apps.core.access import Permission
from apps.integrations.services import health

register = template.Library()


@register.inclusion_tag("integrations/troubles.html", takes_context=True)
def notification_troubles(context: dict[str, Any]) -> dict[str, Any]:
    """For admins. Put it outside a page's live parts, since a refresh leaves it out."""
    actor = context["actor"]
    is_shown = Permission.ADMINISTER in actor.permissions and not context["request"].htmx
    return {"troubles": health.troubles(actor) if is_shown else []}

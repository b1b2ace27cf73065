"""The only way into a utility: an admin's invitation."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.core import signing
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from apps.core import mail
from apps.core.access import Actor, Role
from apps.core.errors import Conflict
from apps.core.links import site_link
from apps.core.rows import save
from apps.tenants.models import Invitation, Membership, Team, User
from apps.tenants.services.audit import audit
from apps.tenants.services.people import create_account

VALID_FOR = timedelta(days=7)
SALT = "gridgene.invitation"


@dataclass(frozen=True)
class Invited:
    invitation: Invitation
    link: str  # for the admin to pass on where e-mail does not work
    was_mailed: bool


def invite(*, actor: Actor, email: str, role: str = Role.OPERATOR, teams: Sequence[Team] = ()) -> Invited:
    """Inviting an address again replaces its invitation."""
    email = email.lower()
    with transaction.atomic():
        if actor.utility.memberships.filter(user__email=email).exists():
            raise Conflict("This person is a member already.", field="email")
        actor.utility.invitations.filter(email=email).delete()
        invitation = Invitation(
            utility=actor.utility, invited_by=actor.person, expires_at=timezone.now() + VALID_FOR
        )
        save(invitation, email=email, role=role).teams.set(teams)
        audit(actor, "member.invited", email, role=role, teams=list(map(str, teams)))
    link = site_link(reverse("tenants:accept", args=[signing.dumps(invitation.pk.hex, salt=SALT)]))
    return Invited(invitation, link, _mail(invitation, link))


@transaction.atomic
def withdraw(invitation: Invitation, *, actor: Actor) -> None:
    audit(actor, "invitation.withdrawn", invitation)
    invitation.delete()


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def find_invitation(token: str) -> Invitation | None:
    try:
        return open_invitations().filter(pk=signing.loads(token, salt=SALT)).first()
    except signing.BadSignature:
        return None


@transaction.atomic
def accept(invitation: Invitation, *, user: User | None, name: str = "", password: str = "") -> Membership:
    """As the signed-in owner of the address or, with no `user`, with a new account."""
    if user and user.email != invitation.email:
        raise Conflict(f"This invitation is for {invitation.email}. Sign out first.")
    teams = list(invitation.teams.all())
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Conflict("This invitation has been used or withdrawn.")
    user = user or create_account(email=invitation.email, password=password, name=name)
    member = save(Membership(), utility=invitation.utility, user=user, role=invitation.role)
    member.teams.set(teams)
    audit(member.actor, "member.joined", user.email, role=member.role)
    return member


def _mail(invitation: Invitation, link: str) -> bool:
    body = render_to_string("tenants/invitation.txt", {"invitation": invitation, "link": link})
    return not mail.send(EmailMessage("[GridGene] You are invited", body, to=[invitation.email]))

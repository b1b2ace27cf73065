"""Two utilities. `admin` and a team's members belong to the first, and `outsider` is the second's admin."""

from functools import cached_property

import pytest
from django.core.cache import cache
from django.test import Client
from rest_framework.test import APIClient

from apps.core.access import ROLE_PERMISSIONS, Role
from apps.tenants.models import Membership, Team, User, Utility
from apps.tenants.services.keys import issue_key


class Person:
    """A member, with a signed-in `client`, and an `api` client whose key may do what they may."""

    def __init__(self, utility, role, *, name=None, team=None):
        self.user, _ = User.objects.get_or_create(email=f"{name or role}@example.com")
        self.membership = Membership.objects.create(utility=utility, user=self.user, role=role)
        self.actor = self.membership.actor
        if team:
            team.members.add(self.membership)

    @cached_property
    def client(self):
        client = Client(SERVER_NAME="localhost")
        client.force_login(self.user)
        return client

    @cached_property
    def secret(self):
        permissions, every_grid = ROLE_PERMISSIONS[self.membership.role], self.actor.sees_every_grid
        key, secret = issue_key(
            actor=self.actor, name=self.user.email, permissions=permissions, every_grid=every_grid
        )
        key.grids.set(self.actor.utility.grids.filter(teams__members=self.membership))
        return secret

    @cached_property
    def api(self):
        client = APIClient(HTTP_AUTHORIZATION=f"Bearer {self.secret}")
        client.default_format = "json"
        return client


@pytest.fixture
def utility(db):
    cache.clear()
    return Utility.objects.create(name="Riverside Power")


@pytest.fixture
def team(utility):
    return Team.objects.create(utility=utility, name="Control room")


@pytest.fixture
def admin(utility):
    return Person(utility, Role.ADMIN)


@pytest.fixture
def curator(team):
    return Person(team.utility, Role.CURATOR, team=team)


@pytest.fixture
def operator(team):
    return Person(team.utility, Role.OPERATOR, team=team)


@pytest.fixture
def viewer(team):
    return Person(team.utility, Role.VIEWER, team=team)


@pytest.fixture
def planner(team):
    return Person(team.utility, Role.PLANNER, team=team)


@pytest.fixture
def auditor(utility):
    return Person(utility, Role.AUDITOR)


@pytest.fixture
def other_team(utility):
    """A curator of the same utility, whose team is granted no grid."""
    return Person(
        utility, Role.CURATOR, name="other-team", team=Team.objects.create(utility=utility, name="North")
    )


@pytest.fixture
def outsider(db):
    return Person(Utility.objects.create(name="Hilltop Electric"), Role.ADMIN, name="outsider")

"""What a walk of the routes cannot see: ids in a request's body, and access that has ended."""

from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.cases.services import review
from apps.core.access import Role
from apps.grids.services.grids import create_grid
from apps.history.models import Import
from apps.monitoring.services.watch import keep_watch
from apps.tenants.services import people
from apps.tenants.services.keys import find_key, issue_key
from tests.support.people import Person

TIME = "2024-01-01T00:00:00Z"


@pytest.fixture
def method():
    return "classic"


def requests_naming(grid, case, version, team, member):
    """Each with the field that holds the id."""
    return [
        ("post", "faults/", {"grid": grid, "time": TIME}, "grid"),
        ("post", "diagnoses/", {"grid": grid}, "grid"),
        ("post", "assets/", {"grid": grid, "assets": [{"asset_id": "A"}]}, "grid"),
        ("post", "warnings/bulk/", {"ids": [case], "action": "close"}, "ids"),
        ("post", "gene-shares/", {"version": version, "recipient": "A", "title": "A"}, "version"),
        ("post", "teams/", {"name": "A", "grids": [grid]}, "grids"),
        ("post", "teams/", {"name": "A", "members": [member]}, "members"),
        ("post", "grids/", {"name": "A", "teams": [team]}, "teams"),
        ("post", "invitations/", {"email": "a@example.com", "teams": [team]}, "teams"),
        ("post", "api-keys/", {"name": "A", "every_grid": False, "grids": [grid]}, "grids"),
        ("post", "webhooks/", {"url": "https://receiver.invalid/", "grids": [grid]}, "grids"),
        *(("get", path, {"grid": grid}, "grid") for path in ("warnings/", "events/", "jobs/", "assets/")),
    ]


def test_a_strangers_id_is_answered_as_an_unknown_one(warning, team, admin, outsider, other_team):
    ids = [str(row.pk) for row in (warning.grid, warning, warning.version, team, admin.membership)]
    unknown = [str(uuid4()) for _ in ids]
    for stranger in outsider, other_team:
        for (verb, path, body, field), (*_, blind, _) in zip(
            requests_naming(*ids), requests_naming(*unknown), strict=True
        ):
            answer, expected = (getattr(stranger.api, verb)(f"/api/v1/{path}", one) for one in (body, blind))
            text = answer.content.decode()
            for real, other in zip(ids, unknown, strict=True):
                text = text.replace(real, other)
            assert text == expected.content.decode(), path
            assert (answer.status_code == 400 and field in text) or (
                answer.status_code == 403 and stranger is other_team
            ), (path, text)
        stranger.client.post("/cases/act/", {"cases": [warning.pk], "do": "comment", "comment": "Ours"})
    assert not warning.entries.filter(comment="Ours").exists()
    admin.client.post("/cases/act/", {"cases": [warning.pk], "do": "comment", "comment": "Ours"})
    assert warning.entries.filter(comment="Ours").exists()


def test_a_case_is_taken_from_an_owner_who_loses_its_grid(warning, team, admin, operator, other_team):
    def owner_after_a_round():
        keep_watch(team.utility_id)
        warning.refresh_from_db()
        return warning.owner

    warning.grid.cases.update(state="acknowledged")
    create_grid(actor=admin.actor, name="Elsewhere", teams=[team])
    offered = operator.api.get(f"/api/v1/warnings/{warning.pk}/owners/").json()
    assert [one["name"] for one in offered["members"]] == ["admin@example.com", "operator@example.com"]
    assert offered["teams"] == [{"id": str(team.pk), "name": "Control room"}]

    for field, owner in ("assignee", operator.membership), ("team", team), ("assignee", admin.membership):
        warning.grid.teams.add(team)
        review.assign(warning, actor=admin.actor, **{field: owner})
        assert owner_after_a_round() == owner
        warning.grid.teams.remove(team)
        assert owner_after_a_round() == (owner if owner == admin.membership else None)
    assert warning.entries.filter(summary__contains="can no longer act on this grid").count() == 2


def test_an_admin_who_steps_down_keeps_no_key_that_administers(admin):
    second = Person(admin.actor.utility, Role.ADMIN, name="second")
    administering = second.secret
    _, ingesting = issue_key(actor=second.actor, name="Meters", permissions=["ingest"], every_grid=True)
    people.update_member(second.membership, actor=admin.actor, role=Role.VIEWER)
    assert not find_key(administering)
    assert find_key(ingesting)


def test_a_curator_cannot_change_the_asset_register_by_import(grid, admin, curator, run_jobs):
    def upload(person):
        body = {"kind": "assets", "preview": True, "files": SimpleUploadedFile("a.csv", b"asset_id\nT1\n")}
        return person.api.post(f"/api/v1/grids/{grid.pk}/imports/", body, format="multipart")

    assert (upload(curator).status_code, upload(admin).status_code) == (403, 202)
    run_jobs()
    previewed = Import.objects.get()
    assert curator.api.post(f"/api/v1/grids/{grid.pk}/imports/{previewed.pk}/read/").status_code == 403

"""The second click and the second user, on any form."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django import forms
from django.db import connection
from django.test import Client
from django.utils import timezone

from apps.core.fields import LocalTime
from apps.core.models import Submission
from apps.core.times import in_readers_zone, written
from apps.tenants.models import ApiKey, Team
from apps.tenants.services import people
from apps.tenants.services.invitations import find_invitation
from tests.support.forms import hidden_fields

KEY = {"name": "SCADA", "permissions": "view", "every_grid": "on"}


def shown_once(response):
    return re.search("<pre>(.*)</pre>", response.text)[1]


def test_a_key_that_is_posted_twice_is_issued_once_and_shown_both_times(admin):
    post = hidden_fields(admin.client, "/admin/keys/new/") | KEY
    first = shown_once(admin.client.post("/admin/keys/new/", post))
    again = admin.client.post("/admin/keys/new/", post)
    assert shown_once(again) == first
    assert again["Cache-Control"] == "no-store"
    assert ApiKey.objects.count() == 1
    assert first not in Submission.objects.get().answer


@pytest.mark.django_db(transaction=True)
def test_posts_that_arrive_together_are_acted_on_once(admin):
    post = hidden_fields(admin.client, "/admin/keys/new/") | KEY

    def send(_):
        client = Client(SERVER_NAME="localhost")
        client.cookies.update(admin.client.cookies)
        try:
            return shown_once(client.post("/admin/keys/new/", post))
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(send, range(3)))) == 1
    assert ApiKey.objects.count() == 1


def test_reloading_an_invitation_keeps_its_link_working(admin):
    post = hidden_fields(admin.client, "/admin/invite/") | {"email": "new@example.com", "role": "viewer"}
    link = shown_once(admin.client.post("/admin/invite/", post))
    admin.client.post("/admin/invite/", post)
    assert find_invitation(link.split("/")[-2])


def test_a_refused_post_can_be_sent_again_once_its_cause_is_gone(admin, team):
    post = hidden_fields(admin.client, "/admin/teams/new/") | {"name": team.name}
    assert "A team has this name" in admin.client.post("/admin/teams/new/", post).text
    team.delete()
    assert admin.client.post("/admin/teams/new/", post).status_code == 302
    assert Team.objects.get().name == "Control room"


def test_a_stale_form_changes_only_what_its_user_changed(admin, team, operator, viewer, other_team):
    url = f"/admin/teams/{team.pk}/"
    post = hidden_fields(admin.client, url) | {"name": "Control room", "members": [operator.membership.pk]}
    everyone = [operator.membership, viewer.membership, other_team.membership]
    people.save_team(team, actor=admin.actor, name="Dispatch", members=everyone)
    admin.client.post(url, post)
    team.refresh_from_db()
    assert team.name == "Dispatch"
    assert set(team.members.all()) == {operator.membership, other_team.membership}


def test_a_field_that_two_people_changed_is_refused_with_the_others_value(admin, team):
    url = f"/admin/teams/{team.pk}/"
    post = hidden_fields(admin.client, url) | {"name": "Night shift"}
    people.save_team(team, actor=admin.actor, name="Dispatch")
    page = admin.client.post(url, post)
    assert "Someone changed this to “Dispatch”" in page.text
    assert 'value="Night shift"' in page.text
    assert Team.objects.get().name == "Dispatch"
    admin.client.post(url, post | {"drawn_with": page.context["drawn_with"]})
    assert Team.objects.get().name == "Night shift"


def test_a_signed_out_post_returns_to_its_page(team):
    url = f"/admin/teams/{team.pk}/delete/"
    client = Client(SERVER_NAME="localhost")
    assert client.post(url, HTTP_REFERER="http://localhost/admin/teams/").url.endswith("?next=/admin/teams/")
    assert client.post(url, HTTP_REFERER="http://example.com/admin/teams/").url.endswith("?next=/")


def test_a_form_from_an_earlier_sign_in_leads_back_to_its_page(admin):
    client = Client(SERVER_NAME="localhost", enforce_csrf_checks=True)
    client.force_login(admin.user)
    page = client.post(
        "/admin/teams/new/", {"name": "North"}, HTTP_REFERER="http://localhost/admin/teams/new/"
    )
    assert page.status_code == 403
    assert 'href="/admin/teams/new/">Return to it' in page.text


class TimeForm(forms.Form):
    at = LocalTime()


@pytest.mark.parametrize(("utc_hour", "offset"), [(5, "-04:00"), (6, "-05:00")])
def test_a_time_in_the_repeated_hour_is_shown_and_read_with_its_offset(utc_hour, offset):
    time = datetime(2024, 11, 3, utc_hour, 30, tzinfo=UTC)
    text = f"2024-11-03 01:30:00{offset}"
    with timezone.override("America/New_York"):
        assert f'type="text" name="at" value="{text}"' in str(TimeForm(initial={"at": time}))
        form = TimeForm({"at": text}, initial={"at": time})
        assert form.is_valid()
        assert form.cleaned_data["at"] == time
        assert not form.has_changed()
        assert text in TimeForm({"at": "2024-11-03T01:30"}).errors["at"][0]


def test_a_time_in_a_sentence_is_shown_in_the_readers_zone():
    sentence = f"Shelved until {written(datetime(2024, 7, 1, 2, 30, tzinfo=UTC))}, not 2024-13-45 00:00 UTC"
    with timezone.override("America/New_York"):
        assert in_readers_zone(sentence) == "Shelved until 2024-06-30 22:30 EDT, not 2024-13-45 00:00 UTC"

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone
from rest_framework.test import APIClient

from apps.grids.models import Grid
from apps.history.models import Import
from apps.integrations.models import Receipt
from apps.jobs.services import wake

GRIDS = "/api/v1/grids/"
KEY = {"headers": {"Idempotency-Key": "one"}}


def test_a_repeat_gets_the_first_answer_and_another_request_is_refused(admin, outsider):
    first, again = (admin.api.post(GRIDS, {"name": "North"}, **KEY) for _ in range(2))
    assert (again.status_code, again.json(), again["Idempotent-Replayed"]) == (201, first.json(), "true")
    assert admin.api.post(GRIDS, {"name": "South"}, **KEY).status_code == 422
    assert outsider.api.post(GRIDS, {"name": "North"}, **KEY).json()["id"] != first.json()["id"]


def test_a_refused_request_does_not_use_up_its_key(admin):
    assert admin.api.post(GRIDS, {"name": ""}, **KEY).status_code == 400
    assert admin.api.post(GRIDS, {"name": "North"}, **KEY).status_code == 201


@pytest.mark.django_db(transaction=True)
def test_concurrent_repeats_create_once(admin, grid):
    authorization = f"Bearer {admin.secret}"

    def post(_):
        try:
            client = APIClient(HTTP_AUTHORIZATION=authorization)
            return client.post(
                f"{GRIDS}{grid.pk}/periods/", {"kind": "planned"}, format="json", **KEY
            ).json()["id"]
        finally:
            connection.close()

    assert set(ThreadPoolExecutor(6).map(post, range(6))) == {str(grid.periods.get().pk)}


def test_an_upload_is_known_by_its_files(admin, grid, run_jobs):
    def upload(text):
        body = {"kind": "faults", "files": [SimpleUploadedFile("faults.csv", text)]}
        return admin.api.post(f"{GRIDS}{grid.pk}/imports/", body, format="multipart", **KEY)

    log = b"timestamp,component_kind,component\n2024-01-05T10:00Z,line,L1\n"
    assert upload(log)["Location"] == upload(log)["Location"]
    assert upload(log.replace(b"L1", b"L2")).status_code == 422
    run_jobs()
    assert (Import.objects.count(), grid.faults.count()) == (1, 1)


def test_no_secret_is_kept_for_a_replay(admin):
    first, again = (
        admin.api.post("/api/v1/webhooks/", {"url": "http://localhost/"}, **KEY).json() for _ in range(2)
    )
    assert first["secret"] not in str(Receipt.objects.values().get())
    assert again == first | {"secret": ""}


def test_keys_expire(admin, run_jobs):
    def age():
        Receipt.objects.update(created_at=timezone.now() - timedelta(hours=25))

    admin.api.post(GRIDS, {"name": "North"}, **KEY)
    age()
    admin.api.post(GRIDS, {"name": "South"}, **KEY)
    age()
    wake("forget_deliveries", utility_id=admin.actor.utility.pk)
    run_jobs()
    assert (Grid.objects.count(), Receipt.objects.count()) == (2, 0)

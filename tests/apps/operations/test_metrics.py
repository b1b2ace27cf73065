from datetime import timedelta

from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from apps.jobs import services as jobs
from apps.jobs.models import Job
from apps.monitoring.models import Monitor


def test_metrics_give_lag_and_latency_to_the_token_alone(client, settings, admin, grid):
    def scrape(secret):
        return client.get("/metrics", headers={"Authorization": f"Bearer {secret}"})

    assert scrape("").status_code == 401
    settings.METRICS_TOKEN = "token"
    assert scrape(admin.secret).status_code == 401

    now = timezone.now()
    jobs.request("train", actor=admin.actor, grid_id=grid.pk)
    Job.objects.filter(kind="train").update(run_at=now - timedelta(hours=1))
    Monitor.objects.create(grid=grid, cursor=now, matched_at=now, latency_seconds=0.25)
    families = text_string_to_metric_families(scrape("token").text)
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert 3600 <= values["gridgene_queue_lag_seconds", "heavy"] < 4200
    assert values["gridgene_queue_lag_seconds", "live"] == 0
    assert values["gridgene_match_latency_seconds", "0.95"] == 0.25

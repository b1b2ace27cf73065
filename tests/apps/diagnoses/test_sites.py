"""A failing site: its flashovers, its one warning, and the fault that ends it."""

from datetime import timedelta
from functools import cache
from itertools import islice

import numpy as np
import pytest

from apps.diagnoses.models import Diagnosis, Site
from apps.diagnoses.services import queue
from apps.diagnoses.services.site_genes import precedents
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.scorecard import MAX_DAYS, scorecard
from gridgene.readings import Meter
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.transients import WeakSpot, record_failing_site, record_flashover
from tests.support.events import TIME, network, sources


@cache
def relay():
    return Feeder(network(), [Meter("1", "1", line="L1")])


def spot(section="L9"):
    return WeakSpot(relay().sections.names.index(section), 0.5, 1, 0.2, 0.07)


@cache
def series():
    """Five flashovers of phase B on L9, ever closer together, and then the fault at `TIME`."""
    return [
        (time, sources(one))
        for time, one in record_failing_site(relay(), spot(), TIME, 5, np.random.default_rng(0))
    ]


def test_the_third_flashover_raises_one_warning_and_the_fault_ends_it(
    diagnosis_model, viewer, post_files, read
):
    *flashovers, (_, failure) = series()
    priorities = []
    for _, files in flashovers:
        [found] = read(post_files(files))
        assert (found["finding"], found["fault_type"], found["state"]) == ("self_clearing", "BG", "closed")
        priorities.append(list(EarlyWarning.objects.values_list("priority", flat=True)))
    assert priorities == [[], [], ["medium"], ["high"], ["high"]]
    [warning] = viewer.api.get("/api/v1/warnings/").json()["results"]
    assert warning["headline"].startswith("Phase B has flashed over 5 times") and not warning["cleared_at"]
    assert "L9" in [one["component"]["name"] for one in warning["candidates"]]
    assert diagnosis_model.grid.events.filter(kind="warning.raised").count() == 1

    [fault] = read(post_files(failure))
    assert (fault["finding"], fault["warnings"], fault["site"]) == ("located", [warning["id"]], found["site"])
    assert fault["summary"].startswith(f"BG, {fault['fault_amps']:.0f} A, {fault['distance_km']:.1f} km")
    assert EarlyWarning.objects.get().ended_in_outage
    evidence = f"/sites/{fault['site']}/evidence/"
    assert evidence in viewer.client.get(f"/warnings/{warning['id']}/").text
    page = viewer.client.get(evidence).text
    assert "after this warning" in page and "km from the substation" in page and "overlaid" in page
    assert "its warning" in viewer.client.get(f"/diagnoses/{found['id']}/").text


def test_the_order_of_arrival_does_not_matter_and_no_model_is_needed(grid, post_files, read):
    for at in (4, 5, 0, 3, 1, 2):
        read(post_files(series()[at][1]))
    warning = EarlyWarning.objects.get()
    assert abs(warning.raised_at - series()[2][0]) < timedelta(seconds=1)
    assert (warning.priority, warning.ended_in_outage, warning.site.events.count()) == ("high", True, 6)


def test_a_site_keeps_its_one_warning_while_another_model_measures_its_events_anew(
    diagnosis_model, post_files, read, run_jobs
):
    for _, files in record_failing_site(relay(), spot(), TIME, 6, np.random.default_rng(2)):
        read(post_files(sources(files)))
    before = EarlyWarning.objects.get()
    for event in Diagnosis.objects.all():  # as measured with no model, on a heavily loaded feeder
        event.signature["reactance_ohm"] *= 1.5
        event.save()
    queue.enqueue(diagnosis_model.grid, Diagnosis.objects.all())
    run_jobs()
    warning = EarlyWarning.objects.get()
    assert (warning.pk, warning.headline, warning.site.events.count()) == (before.pk, before.headline, 7)


def test_a_confirmed_sites_course_is_a_gene_that_curators_keep_and_the_next_is_aligned_against(
    grid, operator, curator, post_files, read
):
    genes = f"/api/v1/grids/{grid.pk}/site-genes/"
    for _, files in series():
        [fault] = read(post_files(files))
    assert not operator.api.get(genes).json()["results"]
    operator.api.post(f"/api/v1/diagnoses/{fault['id']}/review/")
    [gene] = operator.api.get(genes).json()["results"]
    assert (gene["letters"], gene["failure"]) == ("GGMM", fault["id"])  # gaps of 6, 3.3, 1.8 and 1.0 days

    later = record_failing_site(relay(), spot("L3"), TIME + timedelta(days=30), 5, np.random.default_rng(1))
    for _, records in islice(later, 3):
        [found] = read(post_files(sources(records)))
    site = Site.objects.get(pk=found["site"])
    [precedent] = precedents(site, operator.actor)
    assert (precedent.alignment.gene, str(precedent.gene.pk)) == ("GG", gene["id"])
    assert abs(precedent.time_left - (TIME - series()[2][0])) < timedelta(seconds=1)
    assert gene["id"] in operator.client.get(f"/sites/{site.pk}/evidence/").text

    curator.client.post(f"/site-genes/{gene['id']}/curate/", {"is_active": "false", "reason": "A dig-in"})
    operator.api.post(f"/api/v1/diagnoses/{fault['id']}/review/", {"section": "L9"})
    assert not precedents(site, operator.actor)
    assert "A dig-in" in operator.client.get(f"/grids/{grid.pk}/site-genes/").text
    assert curator.api.patch(f"{genes}{gene['id']}/", {"is_active": True}).status_code == 400
    curator.api.patch(f"{genes}{gene['id']}/", {"is_active": True, "reason": "It was the splice"})
    assert precedents(site, operator.actor)

    operator.api.post(f"/api/v1/diagnoses/{fault['id']}/review/", {"fault_type": "NONE"})
    assert not operator.api.get(genes).json()["results"]


def test_the_scorecard_counts_the_lead_time_of_a_site_that_only_a_relay_watches(
    diagnosis_model, operator, post_files, read
):
    grid = diagnosis_model.grid
    for _, files in series():
        [fault] = read(post_files(files))
    warning = EarlyWarning.objects.get()
    report = scorecard(grid, MAX_DAYS)
    assert (report.card.total.faults, report.false_count, report.undecided) == (0, 0, 1)

    for line, right in ((warning.suspects[-1].name, 1), ("L20", 0)):
        operator.api.post(f"/api/v1/diagnoses/{fault['id']}/review/", {"section": line})
        report = scorecard(grid, MAX_DAYS)
        [outcome] = report.card.outcomes
        assert abs(outcome.lead_time - (TIME - series()[2][0])) < timedelta(seconds=1)
        assert (report.card.total.right, report.false_count, report.undecided) == (right, 0, 0)
        assert report.ids[outcome.warning] == warning.pk
    assert operator.client.get(f"/grids/{grid.pk}/scorecard/").status_code == 200


def test_flashovers_at_different_places_raise_nothing(grid, post_files, read):
    rng = np.random.default_rng(1)
    for day, section in enumerate(("L3", "L8", "L16")):
        [found] = read(
            post_files(sources(record_flashover(relay(), spot(section), TIME + timedelta(day), rng)))
        )
        assert (found["finding"], found["site"]) == ("self_clearing", None)
    assert not EarlyWarning.objects.exists()


@pytest.fixture
def warning(grid, post_files, read):
    for _, files in series()[:3]:
        read(post_files(files))
    return EarlyWarning.objects.get()


def test_a_closed_warning_comes_back_with_the_next_flashover(warning, operator, post_files, read):
    operator.api.post(f"/api/v1/warnings/{warning.pk}/close/")
    read(post_files(series()[3][1]))
    assert EarlyWarning.objects.get().state == "unacknowledged"


def test_a_repair_clears_the_warning_and_the_count_starts_again(warning, operator, post_files, read):
    operator.api.post(f"/api/v1/warnings/{warning.pk}/verdict/", {"verdict": "prevented"})
    [found] = read(post_files(series()[3][1]))
    assert found["site"] is None and EarlyWarning.objects.get().cleared_at


def test_taking_back_a_record_withdraws_the_warning_that_rested_on_it(warning, operator, run_jobs):
    recording = Diagnosis.objects.earliest("raised_at").recordings.get()
    assert operator.api.delete(f"/api/v1/recordings/{recording.pk}/").status_code == 204
    run_jobs()
    assert EarlyWarning.objects.get().cleared_at and Site.objects.get().events.count() == 2

"""COMTRADE records that arrive one by one, and corrections to how they are read."""

import io
import zipfile
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from apps.diagnoses import charts, forms, pictures
from apps.diagnoses.models import Diagnosis, Recording
from apps.diagnoses.services import diagnosing, files, judging
from apps.jobs import runner
from gridgene.formats.comtrade import AnalogChannel
from gridgene.formats.source import Source, sources_at
from tests.support.events import TIME, records, sources


def late(record, seconds):
    shift = timedelta(seconds=seconds)
    return replace(record, start=record.start + shift, trigger=record.trigger + shift)


def zipped(members, name="events.zip"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in members:
            archive.writestr(source.name, source.read())
    return Source(name, buffer.getvalue())


def test_records_with_clocks_seconds_apart_revise_one_diagnosis(diagnosis_model, post_files, read, told):
    for seconds, (meter, record) in zip((4, 0, 9, 2, 7, 5), records("L14").items(), strict=True):
        [found] = read(post_files(sources({meter: late(record, seconds)})))
    assert (Diagnosis.objects.count(), found["section"], len(found["meters"])) == (1, "L14", 6)
    assert abs(Diagnosis.objects.get().raised_at - TIME) < timedelta(milliseconds=10)
    assert found["state"] == "unacknowledged"
    assert [kind for kind, _ in told()] == ["diagnosis.made", *["diagnosis.revised"] * 5]


def test_a_lone_record_is_measured_on_arrival_as_the_worker_would(
    diagnosis_model, admin, operator, post_files, read, monkeypatch
):
    def as_it_stands():
        [found] = read(sent)
        windows = Recording.objects.get().windows
        phasors = admin.api.get(f"/api/v1/diagnoses/{found['id']}/phasors/").json()
        said = {name: found[name] for name in ("summary", "candidates", "misfit", "meters")}
        return said | {"windows": windows, "phasors": phasors}

    sent = post_files(sources({"18": records()["18"]}))
    with monkeypatch.context() as patch:
        patch.delattr(judging, "read_record")
        first = as_it_stands()
    operator.api.post(f"/api/v1/diagnoses/{sent.data['diagnoses'][0]}/repeat/")
    assert first["meters"] == ["18"]
    assert as_it_stands() == first


def test_what_changes_before_the_worker_comes_is_measured_anew(diagnosis_model, operator, post_files, read):
    recorded = records()
    sent = post_files(sources({"25": recorded["25"]}), meter="18")
    url = f"/api/v1/recordings/{sent.data['recordings'][0]}/"
    operator.api.patch(url, {"meter": "25", "remember": False})
    assert read(sent)[0]["meters"] == ["25"]

    recorded = records(time=TIME + timedelta(hours=1))
    first = post_files(sources({"18": recorded["18"]}))
    post_files(sources({"6": recorded["6"]}))
    operator.api.delete(f"/api/v1/recordings/{first.data['recordings'][0]}/")
    assert read(first)[0]["meters"] == ["6"]


def test_an_event_that_cannot_be_stored_does_not_hold_up_a_newer_one(
    diagnosis_model, post_files, monkeypatch
):
    def customers(event):
        if event.raised_at < TIME + timedelta(minutes=1):
            raise RuntimeError

    monkeypatch.setattr(diagnosing, "customers_affected", customers)
    monkeypatch.setattr(runner, "RETRY_DELAY", timedelta(0))
    post_files(sources(records()))
    [newer] = post_files(sources(records("L24", time=TIME + timedelta(hours=1)))).data["diagnoses"]
    for _ in range(2):
        runner.run_job(diagnosis_model.grid.jobs.get(kind="diagnose").pk)
    assert Diagnosis.objects.get(pk=newer).section == "L24"


def test_a_refused_choice_of_channels_keeps_the_phases_capitals(grid, post_files):
    post_files(sources({"18": records()["18"]}))
    recording = Recording.objects.get()
    channel = recording.description["channels"][0]
    shown = forms.RecordingForm(recording).initial
    form = forms.RecordingForm(recording, data=shown | {"current_a": channel, "current_b": channel})
    assert form.non_field_errors() == ["Name a different channel for each of A, B and C."]


def test_a_revision_that_moves_the_fault_alarms_again(diagnosis_model, operator, post_files, read):
    recorded = records("L24")
    sent = post_files(sources({"25": recorded["25"]}), meter="18")
    [first] = read(sent)
    operator.api.post(f"/api/v1/diagnoses/{first['id']}/close/")
    operator.api.patch(
        f"/api/v1/recordings/{sent.data['recordings'][0]}/", {"meter": "25", "remember": False}
    )
    [second] = read(post_files(sources(recorded)))
    assert first["section"] != second["section"] == "L24"
    assert second["state"] == "unacknowledged"


def test_resending_changes_nothing(diagnosis, post_files, read, told):
    response = post_files([zipped(sources(records()))])
    assert (response.data["new"], [one["id"] for one in read(response)]) == (0, [str(diagnosis.pk)])
    assert (Recording.objects.count(), len(told())) == (6, 1)


def test_a_zip_of_two_faults_makes_two_events_named_after_their_folders(diagnosis_model, post_files, read):
    faults = {"first": records("L9"), "second": records("L24", time=TIME + timedelta(minutes=1))}
    members = sources({f"{name}/{m}": record for name in faults for m, record in faults[name].items()})
    found = read(post_files([zipped(members)]))
    assert [(one["name"], one["section"]) for one in found] == [("first", "L9"), ("second", "L24")]


def test_a_corrected_clock_merges_the_record_into_its_event(diagnosis_model, operator, post_files, read):
    recorded = records()
    stray = post_files(sources({"18": late(recorded.pop("18"), 3600)}))
    main = post_files(sources(recorded))
    read(stray)
    operator.api.patch(f"/api/v1/recordings/{stray.data['recordings'][0]}/", {"time": TIME})
    [emptied], [whole] = read(stray), read(main)
    assert (emptied["finding"], emptied["state"], len(whole["meters"])) == ("merged", "closed", 6)


def test_an_unknown_station_is_mapped_once(diagnosis_model, operator, post_files, read):
    def from_elm_street(time):
        return post_files(sources({"rec": replace(records(time=time)["18"], station="Elm Street")}))

    first, second = from_elm_street(TIME), from_elm_street(TIME + timedelta(hours=1))
    [found] = read(first)
    assert (found["summary"], found["meters"]) == ("AG fault, place unknown", [])
    url = f"/api/v1/recordings/{first.data['recordings'][0]}/"
    assert operator.api.patch(url, {"meter": "99"}).status_code == 400
    assert operator.api.patch(url, {"meter": "18"}).status_code == 200
    for response in first, second, from_elm_street(TIME + timedelta(hours=2)):
        assert read(response)[0]["meters"] == ["18"]


def test_a_station_name_that_recorders_share_is_not_tied_to_one_meter(modelled_grid, operator, post_files):
    shared = {f"r{meter}": replace(records()[meter], station="STATION") for meter in ("6", "18")}
    url = f"/api/v1/recordings/{post_files(sources(shared)).data['recordings'][0]}/"
    assert operator.api.patch(url, {"meter": "6"}).data["errors"][0]["field"] == "remember"
    assert operator.api.patch(url, {"meter": "6", "remember": False}).status_code == 200
    assert sorted(Recording.objects.values_list("meter", flat=True)) == ["6", "STATION"]


def test_a_reclose_in_records_of_its_own_is_shown_beside_the_fault(diagnosis, viewer, post_files, read):
    [again] = read(post_files(sources(records("L9", "ABG", time=TIME + timedelta(seconds=5)))))
    page = viewer.client.get(diagnosis.get_absolute_url()).text
    assert f'+5.0 s</dt><dd><a href="/diagnoses/{again["id"]}/">ABG fault on line L9' in page


def test_a_meters_choice_of_channels_holds_for_its_later_records(grid, operator, post_files, read):
    def with_a_healthy_bus_first(time):
        record = records(time=time)["18"]
        turning = 2 * np.pi * (record.nominal_hz * record.times_s[:, None] - np.arange(3) / 3)
        channels = (AnalogChannel(f"{bus} V{phase}", "kV") for bus in ("Other", "Own") for phase in "ABC")
        analog = np.hstack([10 * np.cos(turning), record.analog])
        return post_files(sources({"18": replace(record, channels=tuple(channels), analog=analog)}))

    first = with_a_healthy_bus_first(TIME)
    assert read(first)[0]["finding"] == "no_fault"
    url = f"/api/v1/recordings/{first.data['recordings'][0]}/"
    assert "no channel 'x'" in operator.api.patch(url, {"choice": {"channels": [*"xyz"]}}).data["detail"]
    operator.api.patch(url, {"choice": {"channels": ["Own VA", "Own VB", "Own VC"]}})
    for response in first, with_a_healthy_bus_first(TIME + timedelta(hours=1)):
        [found] = read(response)
        assert (found["fault_type"], found["state"]) == ("AG", "unacknowledged")
    [replaced] = read(post_files(sources({"18": records(time=TIME + timedelta(hours=2))["18"]})))
    assert replaced["fault_type"] == "AG"


def test_the_files_come_back_as_they_were_sent(grid, viewer, post_files):
    sent = sources({"18": records()["18"]})
    [pk] = post_files(sent).data["recordings"]
    archive = zipfile.ZipFile(io.BytesIO(viewer.api.get(f"/api/v1/recordings/{pk}/files/").getvalue()))
    assert [archive.read(source.name) for source in sent] == [source.read() for source in sent]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good: good[:-1], "also needs its .dat"),
        (lambda good: [*good, Source("x.cfg", b"a,b\n\0"), Source("x.dat", b"1")], "x.cfg"),
        (lambda good: [*good, Source("events.csv", b"event,bus")], "apart"),
        (lambda good: [zipped([])], "neither"),
        (lambda good: sources(records(time=timezone.now() + timedelta(hours=2))), "time zone"),
    ],
)
def test_bad_files_are_named_and_nothing_is_stored(grid, post_files, spoil, cause):
    response = post_files(spoil(sources(records())))
    assert response.status_code == 400
    assert cause in response.data["detail"]
    assert not Diagnosis.objects.exists()


def test_zips_count_against_the_limit_by_what_they_unpack_to(grid, post_files, monkeypatch):
    monkeypatch.setattr(files, "UPLOAD_BYTES", 3_000_000)
    inner = zipped([Source("x.dat", bytes(2_000_000))])
    response = post_files([zipped([inner, replace(inner, name="more.zip")])])
    assert "unpacks to" in response.data["detail"]


def test_a_change_of_type_and_each_reclose_are_put_in_words():
    stages = [("normal", "NONE", False), ("fault", "AG", False), ("fault", "ABG", False)]
    stages += [
        ("dead", "NONE", False),
        ("fault", "ABG", True),
        ("dead", "NONE", False),
        ("normal", "NONE", True),
    ]
    plain = [
        {"start_s": at, "end_s": at + 1, "condition": condition, "fault_type": kind, "reclose": reclose}
        for at, (condition, kind, reclose) in enumerate(stages)
    ]
    assert [one.words for one in pictures.happenings(plain)] == [
        "AG fault", "ABG fault, changed from AG", "No voltage", "Reclose: ABG fault", "No voltage",
        "Reclose: Normal voltage",
    ]  # fmt: skip


def test_a_long_records_chart_is_bounded_and_keeps_its_peaks(grid, post_files):
    record, times_s = records()["18"], np.arange(200_000) / 3840
    volts = np.cos(2 * np.pi * (60 * times_s[:, None] - np.arange(3) / 3)) * 10
    volts[150_016, 0] = 25
    post_files(sources({"18": replace(record, times_s=times_s, analog=volts, nominal_hz=60)}))
    drawn = charts.waveforms(Recording.objects.get()).traces[0]["y"]
    assert len(drawn) <= 10_000
    assert np.nanmax(drawn) > 20


def test_three_field_records_are_one_fault_with_a_reclose(corpus, grid, viewer, post_files, read):
    found_files = sources_at(corpus / "comtrade/py3comtrade")
    for station in "ygz", "xtz", "ymz":
        [found] = read(post_files([source for source in found_files if source.stem == station]))
    assert (Diagnosis.objects.count(), found["fault_type"], found["recloses"]) == (1, "AG", 1)
    assert "Reclose: AG fault" in viewer.client.get(f"/diagnoses/{found['id']}/").text

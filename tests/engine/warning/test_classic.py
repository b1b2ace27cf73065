import numpy as np
import pytest

from gridgene.genes import Gene, Origin
from gridgene.network.model import Component, Kind
from gridgene.readings import to_datetime
from gridgene.warning.alignment import align
from gridgene.warning.matcher import NoticeKind


def gene(name, letters):
    return Gene(name, Component(Kind.LINE, name), Origin.OBSERVED, letters)


@pytest.fixture
def spell(classic, future):
    """Samples that the model reads as these letters, with `0` for an outage."""
    whole = future[~np.isnan(future.totals).any(axis=(1, 2))]
    letters, outages = classic.model.letters(whole), classic.model.states.outages(whole)
    rows = {
        "0" if out else letter: row for row, (letter, out) in enumerate(zip(letters, outages, strict=True))
    }

    def spell(text):
        values = whole.totals[[rows[letter] for letter in text]]
        values[::2] *= 1 + 1e-6  # A meter that repeats itself exactly is frozen.
        return future[: len(text)].with_totals(values)

    return spell


def test_a_warning_opens_at_the_threshold_and_clears_when_the_match_fades(classic, spell):
    samples = spell("EEEE" + "MMBBBB" + "E" * 20)
    genes = [gene("near", "MMBBBBBB"), gene("exact", "MMBBBB"), gene("far", "G" * 30)]
    raised, cleared = classic.model.start(genes).feed(samples).alerts
    # Three Bs score 66 of 82, just past 0.8. After the fourth, each E costs 2: 59 is passed at the twelfth.
    assert (raised.raised_at, raised.score, raised.letters) == (
        to_datetime(samples.times[8]),
        66 / 82,
        "EEEEMMBBB",
    )
    assert [(one.gene_key, one.score) for one in raised.candidates] == [
        ("exact", 66 / 82),
        ("near", 66 / 114),
    ]
    assert (cleared.raised_at, cleared.at, cleared.cleared) == (
        raised.at,
        to_datetime(samples.times[24]),
        True,
    )


def test_a_warning_is_reranked_while_it_is_open(classic, spell):
    genes = [gene("first", "MMMM"), gene("second", "MMMMBBB")]
    alerts = classic.model.start(genes).feed(spell("MMMMBBB")).alerts
    assert [alert.candidates[0].gene_key for alert in alerts] == ["first", "second"]
    assert alerts[0].raised_at == alerts[1].raised_at


def test_an_outage_clears_the_warning_and_raises_none(classic, spell):
    alerts = classic.model.start([gene("bad", "BBBB")]).feed(spell("BBBB" + "0" * 10 + "B")).alerts
    assert [alert.cleared for alert in alerts] == [False, True]


def test_letters_do_not_align_across_a_long_gap(classic, spell):
    samples = spell("B" * 100)
    assert classic.model.start([gene("bad", "BBBB")]).feed(samples[[0, 1, 98, 99]]).alerts == ()


def test_a_warnings_letters_reproduce_its_score(classic, future):
    alert = classic.model.start(classic.genes).feed(future).alerts[0]
    best = next(one for one in classic.genes if one.key == alert.candidates[0].gene_key)
    assert align(alert.letters, best.letters, at_end=True).share == alert.score


def test_a_swapped_meter_stops_spoiling_the_letters_once_relearnt(classic, future):
    values = future.totals.copy()
    values[:, 10:14, 0] *= 1.1
    swapped, truth = future.with_totals(values), classic.model.letters(future)

    def letters(meters, cut):
        matcher = classic.model.start(classic.genes)
        for meter in meters:
            matcher.relearn(meter)
        first = matcher.feed(swapped[:cut]).letters
        return first + classic.model.start(classic.genes, matcher.checkpoint()).feed(swapped[cut:]).letters

    relearnt = letters(future.meters[10:14], 0)
    assert letters(future.meters[10:14], 50) == relearnt
    wrong = [np.mean(np.array(list(found)) != list(truth)) for found in (relearnt, letters((), 0))]
    assert wrong[0] < wrong[1] / 2


def test_failed_meters_are_reported_and_do_not_blind_the_matcher(classic, spell):
    samples = spell("E" * 200)
    samples.totals[10:150, 4:6] = 0
    samples.totals[20:30, 8] = np.nan
    step = classic.model.start(classic.genes).feed(samples)
    assert step.letters == "E" * 10 + "B" * 96 + "E" * 94
    assert [(samples.count_before(one.at), one.kind, one.meter, one.ended) for one in step.notices] == [
        (27, NoticeKind.METER_SILENT, "9", False),
        (30, NoticeKind.METER_SILENT, "9", True),
        *((row, NoticeKind.METER_DEAD, meter, row == 150) for row in (106, 150) for meter in "56"),
    ]


@pytest.mark.parametrize("cut", [0, 22, 35])
def test_a_frozen_meter_is_reported_and_a_frozen_feed_is_not_healthy(classic, spell, cut):
    samples = spell("E" * 80)
    samples.totals[20:41, 8] = samples.totals[20, 8]
    samples.totals[60:] = samples.totals[60]
    matcher = classic.model.start(classic.genes)
    first, second = matcher.feed(samples[:cut]), matcher.feed(samples[cut:])
    told = [(samples.count_before(one.at), one.kind, one.meter) for one in first.notices + second.notices]
    assert told[:2] == [(row, NoticeKind.METER_FROZEN, "9") for row in (28, 41)]
    assert second.letters.endswith("E" + "?" * 12)

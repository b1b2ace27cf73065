"""Spells of voltage outside its limits, against series made by hand."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gridgene.readings import Channel, Meter, Quantity, to_instant
from gridgene.samples import Catalogue, Samples, Sampling
from gridgene.warning.voltage_limits import ANSI_C84_1, EN_50160, Breach, Spell, find_spells

START = datetime(2024, 1, 1, tzinfo=UTC)
STEP = timedelta(minutes=5)
CALM = [1.0] * 12  # an hour


def samples_of(*phases):
    channels = tuple(Channel("m", Quantity.V_PU, phase) for phase in "ABC"[: len(phases)])
    catalogue = Catalogue((Meter("m"),), (STEP,), channels, Sampling(STEP))
    times = to_instant(START) + np.arange(len(phases[0])) * np.timedelta64(STEP)
    return Samples(times, np.array(phases, np.float32).T, catalogue)


def rows(spells):
    return [
        (one.breach, (one.started_at - START) // STEP, one.ended_at and (one.ended_at - START) // STEP)
        for one in spells
    ]


@pytest.mark.parametrize(
    ("voltages", "expected"),
    [
        ([1, 1.06, *CALM], []),
        ([1, 1.06, 1.06, *CALM], [(Breach.HIGH, 1, 3)]),
        ([0.94, 0.94, 1, 1, 0.94, *CALM], [(Breach.LOW, 0, 5)]),
        ([1.06, 1.06, 1], [(Breach.HIGH, 0, None)]),
        ([1.06, 1.06, *[np.nan] * 20, *[0] * 20], [(Breach.HIGH, 0, None)]),
        ([1, 0, 0, 0, *CALM], []),
    ],
    ids=["brief", "sustained", "hovering", "not yet over", "missing or out", "an interruption"],
)
def test_a_spell_takes_ten_minutes_to_start_and_an_hour_to_end(voltages, expected):
    assert rows(find_spells(samples_of(voltages), ANSI_C84_1)) == expected


def test_the_standards_differ():
    samples = samples_of([1.07] * 12, [1.07] * 12, [1.03] * 12)  # 2.5% from their mean
    assert rows(find_spells(samples, ANSI_C84_1)) == [(Breach.HIGH, 0, None)]
    assert rows(find_spells(samples, EN_50160)) == [(Breach.UNBALANCE, 0, None)]


def test_a_spell_under_way_ends_only_with_readings_after_its_start():
    under_way = [Spell(Breach.LOW, "m", START + 12 * STEP, None), Spell(Breach.LOW, "other", START, None)]
    spells = find_spells(samples_of([*CALM, 0.9, *CALM]), ANSI_C84_1, under_way)
    assert rows(spells) == [(Breach.LOW, 0, None), (Breach.LOW, 12, 13)]

"""Accuracy on the project's own simulations, and on the evaluation sets."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from gridgene.cataloguing import find_catalogue
from gridgene.formats.faults import read_faults
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.networks import load_network
from gridgene.formats.source import Source
from gridgene.genes import Origin
from gridgene.network.model import Kind
from gridgene.resampling import resample
from gridgene.simulation import ieee33, suburb
from gridgene.simulation.operation import simulate_operation
from gridgene.simulation.unbalanced import simulate_feeder
from gridgene.warning import methods
from gridgene.warning.backtest import backtest, divide
from gridgene.warning.matcher import History, NoticeKind
from gridgene.warning.runs import watched_periods
from gridgene.warning.scoring import Scorecard, default_window, from_alerts, score_warnings
from gridgene.warning.settings import Settings

START = datetime(2025, 1, 1, tzinfo=UTC)
SPLIT = START + timedelta(days=75)
END = START + timedelta(days=165)
DEVELOPING_IN_YEAR = 51  # of the faults after the split; the others are sudden


def pooled(histories):
    return Scorecard.join([backtest(history, Settings(), SPLIT).trials[0].scorecard for history in histories])


def test_most_defects_of_a_feeder_with_smart_meters_are_named_within_the_budget():
    feeder = suburb.feeder()

    def history(seed):
        run = simulate_feeder(feeder, START, END, seed=seed)
        parts = [run.scada, run.smart_meters]
        samples = resample(parts, find_catalogue(parts, feeder.meters))
        return History(samples, run.faults, feeder.network, feeder.meters)

    card = pooled(map(history, range(101, 105)))
    assert card.total.right >= 0.64 * card.total.faults > 0
    assert card.false_per_week <= 1
    apparatus = [card.by_kind[kind] for kind in (Kind.TRANSFORMER, Kind.CAPACITOR, Kind.REGULATOR)]
    assert sum(tally.faults - tally.right for tally in apparatus) <= 1


def test_most_defects_of_a_fully_metered_balanced_feeder_are_named():
    case = ieee33.case()
    runs = (simulate_operation(case, START, END, seed=seed) for seed in range(101, 105))
    card = pooled(History(run.samples, run.faults, case) for run in runs)
    assert card.total.warned >= 0.93 * card.total.faults > 0
    assert card.total.right >= 0.72 * card.total.faults
    assert card.false_per_week <= 1.6  # A short history sets the thresholds of buses too low.


def prepare(folder, split, settings):
    network = load_network(folder / "network")
    parts = list(HistoryReader(network).parts(map(Source.from_path, folder.glob("*-history.*"))))
    logs = [
        read_faults(Source.from_path(folder / f"{part}-faults.csv"), network=network)
        for part in ("train", "test")
    ]
    past, future = divide(History(resample(parts, find_catalogue(parts)), logs[0] + logs[1], network), split)
    return methods.train(past, settings), future


def score(trained, future):
    step = trained.model.start(trained.genes).feed(future.samples)
    window = default_window(future.samples.sampling, trained.model.basis.settings)
    card = score_warnings(from_alerts(step.alerts), future.faults, watched_periods(future.samples), window)
    return card, step


@pytest.fixture(scope="module")
def year(corpus):
    return prepare(corpus / "warning/feeder33-b", datetime(2016, 9, 1, tzinfo=UTC), Settings())


def test_episodes_give_a_gene_for_each_fault_and_nearly_all_are_named(corpus):
    settings = Settings(budget_per_week=12 * 24 * 7)
    trained, future = prepare(corpus / "warning/ieee14", datetime(2025, 3, 1, tzinfo=UTC), settings)
    card, step = score(trained, future)
    assert sum(gene.origin is Origin.OBSERVED for gene in trained.genes) == 250
    assert card.total.right >= 91
    assert len(card.false_warnings) <= 7  # in 70 healthy episodes, for which the budget is 7
    assert sum(not notice.ended for notice in step.notices) <= 5


def test_a_feeder_year_keeps_to_the_budget_and_gives_confidences(year):
    card, step = score(*year)
    assert card.total.right >= 0.65 * DEVELOPING_IN_YEAR
    assert card.false_per_week <= 1.2
    false_notices = [one for one in step.notices if one.kind is not NoticeKind.METER_SILENT and not one.ended]
    assert len(false_notices) <= 1  # in four months
    assert all(0 <= one.confidence <= 1 for alert in step.alerts for one in alert.candidates)


def test_a_two_percent_step_in_a_voltage_meter_costs_little(year):
    trained, future = year
    values = future.samples.totals.copy()
    values[500:, 12, 0] *= 1.02
    before, _ = score(trained, future)
    after, step = score(trained, replace(future, samples=future.samples.with_totals(values)))
    assert after.false_per_week < 2
    assert before.total.right - after.total.right < 0.1 * before.total.faults
    stepped = [notice.meter for notice in step.notices if notice.kind is NoticeKind.METER_STEP]
    assert stepped.count("13") == 2
    assert len(stepped) <= 4

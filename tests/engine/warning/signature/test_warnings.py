"""What the signature matcher warns of, and how."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from gridgene.errors import InputError
from gridgene.genes import Origin
from gridgene.warning.curation.merging import merge


def of_origin(trained, origin):
    return [gene for gene in trained.genes if gene.origin is origin]


@pytest.mark.parametrize("name", ["bus 24", "line L20", "breaker CB6", "generator DG1"])
def test_observed_genes_name_a_component_that_failed_before(grid, trained, name):
    step = trained.model.start(of_origin(trained, Origin.OBSERVED)).feed(grid.future(3, (name, 2)))
    assert grid.first_name(step, 2) == name


@pytest.mark.parametrize("name", ["bus 15", "line L24", "breaker CB25", "generator DG2"])
def test_modelled_genes_name_a_component_that_never_failed(grid, matcher, name):
    alerts = matcher.feed(grid.future(3, (name, 2, 3))).alerts
    last = [alert for alert in alerts if alert.at < grid.day(grid.split + 2)][-1]
    assert (str(last.candidates[0].component), last.cleared) == (name, False)


def test_one_cause_raises_one_warning_which_the_outage_clears(grid, matcher):
    failure = grid.day(grid.split + 1)
    step = matcher.feed(grid.future(1.05, ("line L20", 1)))
    assert len(grid.raised(step)) == 1
    assert failure - step.alerts[0].at > timedelta(hours=4)
    assert [alert.at for alert in step.alerts if alert.cleared] == [failure]
    assert all(alert.score >= alert.threshold for alert in step.alerts[:-1])


def test_a_warning_shows_the_readings_and_the_gene_behind_it(grid, trained, matcher):
    alert = [alert for alert in matcher.feed(grid.future(1, ("bus 15", 1, 3))).alerts if not alert.cleared][
        -1
    ]
    assert (alert.deviations[0].meter, alert.deviations[0].quantity) in {("15", "p_mw"), ("15", "q_mvar")}
    assert any(one.meter == "15" and one.quantity == "p_mw" and one.size < -3 for one in alert.deviations)
    genes = {gene.key: gene for gene in trained.genes}
    assert all(genes[one.gene_key].component == one.component for one in alert.candidates)
    assert alert.letters[0] + alert.letters[-1] in {"EM", "EB", "GM", "GB"}


def test_a_fault_under_way_when_training_ends_is_warned_of_at_once(grid, train):
    samples = grid.simulate(21, [grid.failure("breaker CB6", 20.01)]).samples
    trained = train(samples=samples[: 20 * 96], faults=())
    alerts = trained.model.start(trained.genes).feed(samples[20 * 96 :][:1]).alerts
    assert [str(alert.candidates[0].component) for alert in alerts] == ["breaker CB6"]


def test_healthy_months_keep_near_the_budget_as_the_threshold_follows_them(grid, matcher):
    step = matcher.feed(grid.future(20 * 7))
    assert len(grid.raised(step)) <= 1.5 * 20
    assert len({calibration.threshold for calibration in step.calibrations}) > 1
    assert min(calibration.threshold for calibration in step.calibrations) >= 1


def test_nothing_adapts_in_a_storm(grid, matcher):
    samples = grid.future(20)
    matcher.feed(samples[: 6 * 96], learn=False)  # The days before it are still learnt.
    level = matcher.state.inquiry.moments.level.copy()
    step = matcher.feed(samples[6 * 96 :], learn=False)
    assert len({(one.threshold, one.healthy_weeks) for one in step.calibrations}) == 1
    assert (matcher.state.inquiry.moments.level == level).all()


def test_a_precursor_that_comes_every_day_is_not_learnt_as_normal(grid, matcher):
    step = matcher.feed(grid.future(20, *(("bus 24", day) for day in range(1, 21))))
    assert grid.first_name(step, 20) == "bus 24"


def test_later_readings_change_no_earlier_warning(grid, trained):
    samples = grid.future(6, ("line L20", 2), ("bus 24", 5))
    cut = 2 * 96 - 5
    spoilt = samples.totals.copy()
    spoilt[cut:] *= np.random.default_rng(0).uniform(0, 2, spoilt[cut:].shape)
    steps = [
        trained.model.start(trained.genes).feed(samples.with_totals(v)) for v in (samples.totals, spoilt)
    ]
    early = [[alert for alert in step.alerts if samples.count_before(alert.at) < cut] for step in steps]
    assert early[0] == early[1] != []


def test_batches_and_restarts_change_nothing_even_through_steps_and_outages(grid, trained):
    samples = grid.switching(16, 10, ("line L20", 2), ("bus 24", 8), ("bus 24", 15, 4))
    samples.totals[300:, 12, 0] *= 1.02
    samples.totals[500:540, 7] = samples.totals[500, 7]
    samples = samples[np.r_[:50, 55 : len(samples)]]
    whole = trained.model.start(trained.genes).feed(samples)
    cuts = np.union1d(
        np.random.default_rng(0).integers(len(samples), size=25), [0, *range(293, 305), len(samples)]
    )
    checkpoint, steps = None, []
    for start, end in pairwise(cuts):
        matcher = trained.model.start(trained.genes, checkpoint)
        steps.append(matcher.feed(samples[start:end]))
        checkpoint = matcher.checkpoint()
    for part in ("letters", "alerts", "notices", "calibrations"):
        assert [item for step in steps for item in getattr(step, part)] == list(getattr(whole, part))
    assert len({notice.kind for notice in whole.notices}) >= 3


def test_a_curated_table_is_honoured(grid, trained):
    samples, bus = grid.future(2, ("bus 24", 2)), grid.component("bus 24")
    observed = of_origin(trained, Origin.OBSERVED)
    own, others = (
        [gene for gene in observed if (gene.component == bus) == wanted] for wanted in (True, False)
    )
    relabelled = [replace(gene, component=grid.component("bus 9")) for gene in own]
    tables = [others, [*others, *relabelled], [*others, merge(trained.model, own)]]
    names = [grid.first_name(trained.model.start(table).feed(samples), 2) for table in tables]
    assert names[0] != "bus 24"
    assert names[1:] == ["bus 9", "bus 24"]


def test_a_missed_fault_becomes_a_gene_that_catches_the_next(grid, trained):
    simulated = grid.simulate(60, [grid.failure("breaker CB25", 59)])
    table = [*of_origin(trained, Origin.OBSERVED), *trained.model.encode(simulated.samples, simulated.faults)]
    step = trained.model.start(table).feed(grid.future(6, ("breaker CB25", 6)))
    assert grid.first_name(step, 6) == "breaker CB25"


def test_genes_of_one_component_are_alike_and_of_others_are_not(trained):
    genes = of_origin(trained, Origin.OBSERVED)
    likeness = trained.model.likeness(genes, genes)
    same = np.array([[one.component == other.component for other in genes] for one in genes])
    assert likeness.diagonal() == pytest.approx(1)
    assert likeness[same].min() > likeness[~same].max()


def test_genes_from_elsewhere_are_refused(trained):
    with pytest.raises(InputError, match="no signature for this grid's meters"):
        trained.model.start([replace(trained.genes[0], signature=np.ones(3, np.float32))])


def test_an_open_warning_outlasts_a_change_of_the_table(grid, trained, matcher):
    samples = grid.future(1, ("breaker CB6", 1))
    before = matcher.feed(samples[:-4])
    table = [gene for gene in trained.genes if gene.component != grid.component("bus 24")]
    resumed = trained.model.start(table, matcher.checkpoint())
    after = resumed.feed(samples[-4:])
    assert len(grid.raised(before)) == 1
    assert all(alert.raised_at in grid.raised(before) and not alert.cleared for alert in after.alerts)
    assert after.letters == "BBBB"


def test_the_order_of_a_tables_genes_changes_nothing(grid, trained):
    """The database returns them in another order than training made them."""
    samples = grid.future(2, ("line L20", 2))
    steps = [trained.model.start(genes).feed(samples) for genes in (trained.genes, trained.genes[::-1])]
    told = [[(alert.at, alert.candidates[0].component) for alert in step.alerts] for step in steps]
    assert told[0] == told[1] != []

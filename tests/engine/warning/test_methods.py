"""What every method promises."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from gridgene import archive
from gridgene.errors import InputError
from gridgene.faults import Onset
from gridgene.readings import to_datetime
from gridgene.warning import methods
from gridgene.warning.scoring import from_alerts, from_excursions, from_trace
from gridgene.warning.settings import Settings


@pytest.fixture(scope="module")
def rough(future):
    """With a long gap, a short one, and a meter that falls silent."""
    values = future.totals.copy()
    values[900:1000, 5] = np.nan
    return future.with_totals(values)[np.r_[:300, 400:700, 703 : len(future)]]


def joined(steps):
    parts = [
        [item for step in steps for item in getattr(step, name)]
        for name in ("letters", "alerts", "notices", "calibrations")
    ]
    # An excursion's levels are left out: their last bits depend on the shapes of matrix products.
    excursions = [
        ([(rise.at, rise.component) for rise in one.rises], one.ended_at)
        for step in steps
        for one in step.excursions
    ]
    return *parts, excursions, b"".join(step.trace.levels.tobytes() for step in steps if step.trace)


@pytest.mark.parametrize("batches", [7, 200])
def test_any_batch_sizes_give_the_same_bits(each_training, rough, batches):
    model, genes = each_training.model, each_training.genes
    whole = model.start(genes).feed(rough)
    cuts = sorted(
        [0, *np.random.default_rng(0).integers(len(rough), size=batches), 300, 300, 301, len(rough)]
    )
    matcher = model.start(genes)
    assert whole.alerts
    assert joined([matcher.feed(rough[start:end]) for start, end in pairwise(cuts)]) == joined([whole])


def test_a_restart_from_stored_bytes_changes_nothing(each_training, each_method, rough):
    genes = each_training.genes
    whole = each_training.model.start(genes).feed(rough)
    model = methods.load_model(each_method.value, archive.pack(each_training.model))
    during_a_warning = rough.count_before(whole.alerts[0].raised_at) + 1
    checkpoint, steps = None, []
    for start, end in pairwise(sorted({0, during_a_warning, 300, 850, len(rough)})):
        matcher = model.start(genes, checkpoint)
        steps.append(matcher.feed(rough[start:end]))
        checkpoint = matcher.checkpoint()
    assert joined(steps) == joined([whole])


def test_the_trace_or_the_excursions_give_back_the_warnings(each_training, future):
    step = each_training.model.start(each_training.genes).feed(future)
    rebuilt = from_trace(step.trace, future.times) if step.trace else from_excursions(step.excursions, 1)
    ends = {one.raised_at: one.cleared_at for one in rebuilt}
    told = {one.raised_at: one.cleared_at for one in from_alerts(step.alerts)}
    assert ends.keys() == told.keys() != set()
    if step.trace:
        assert ends == told
    else:  # A suspect may be followed for a while after its warning is cleared.
        assert all(ends[raised_at] >= cleared_at for raised_at, cleared_at in told.items())


def test_an_empty_table_raises_nothing(each_training, future):
    assert each_training.model.start([]).feed(future).alerts == ()


def test_training_encodes_each_fault_as_the_model_does_later(each_training, past):
    again = {gene.key: gene.letters for gene in each_training.model.encode(past.samples, past.faults) if gene}
    assert {gene.key: gene.letters for gene in each_training.genes}.items() <= again.items()


def everything_excluded(history):
    return replace(history, excluded=(tuple(to_datetime(time) for time in history.samples.times[[0, -1]]),))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda past: replace(past, samples=past.samples[:50]), "too little history.* not 50"),
        (lambda past: replace(past, samples=past.samples[:0]), "too little history"),
        (everything_excluded, "too little history"),
        (
            lambda past: replace(past, samples=past.samples.with_totals(np.ones_like(past.samples.totals))),
            "never varies",
        ),
        (lambda past: replace(past, faults=()), "no faults"),
        (
            lambda past: replace(past, faults=[replace(one, component=None) for one in past.faults]),
            "no faults",
        ),
        (
            lambda past: replace(past, faults=[replace(one, onset=Onset.SUDDEN) for one in past.faults]),
            "no faults",
        ),
    ],
)
def test_a_history_that_cannot_be_learnt_from_is_refused_with_the_cause(each_method, past, spoil, message):
    with pytest.raises(InputError, match=message):
        methods.train(spoil(past), Settings(each_method))

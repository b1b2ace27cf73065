"""From a feeder's model to a trained one, and then one event at a time."""

import time
from functools import partial

import numpy as np

from benchmarks.corpus import corpus_path
from benchmarks.result import Result, best_seconds
from benchmarks.simulate import MASTER
from gridgene.diagnosis.inputs import read_events
from gridgene.diagnosis.model import diagnose
from gridgene.diagnosis.training import train
from gridgene.formats.names import Names
from gridgene.formats.opendss import load_opendss

FEEDERS = {"ieee33": ("feeders/ieee33/ieee33.dss", 30), "ieee123": (MASTER, 120)}  # and seconds to train
LONGEST_EVENT_MS = 20


def run(scale: float) -> Result:
    figures: dict[str, float | int | str | bool] = {}
    met = True
    for name, (master, longest_training_s) in FEEDERS.items():
        network = load_opendss(corpus_path(master))
        path = corpus_path(f"diagnosis/{name}/measurements.csv")
        events = read_events(path, Names(network.bus_index, "bus"), print)[: max(1, round(300 * scale))]
        start = time.perf_counter()
        model = train(network, events[0].meters)
        training_s = time.perf_counter() - start
        seconds = [best_seconds(partial(diagnose, model, event), repeats=2) for event in events]
        median_ms, slow_ms = (1000 * np.percentile(seconds, [50, 95])).tolist()
        figures |= {f"{name}_train_s": training_s, f"{name}_median_ms": median_ms, f"{name}_p95_ms": slow_ms}
        met &= training_s <= longest_training_s and slow_ms <= LONGEST_EVENT_MS
    return Result(f"trained in 30 s and 2 minutes; an event in {LONGEST_EVENT_MS} ms", met, figures)

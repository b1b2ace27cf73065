from datetime import timedelta

import numpy as np
import pytest

from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.readings import Readings
from gridgene.resampling import resample
from gridgene.samples import Catalogue, Sampling

NAN = np.nan
MINUTE = Sampling(timedelta(minutes=1))


def readings(*rows):
    """Rows of (seconds, meter, v, p, q)."""
    meters = tuple(dict.fromkeys(row[1] for row in rows))
    return Readings(
        np.array([round(row[0] * 1e6) for row in rows], "datetime64[us]"),
        np.array([meters.index(row[1]) for row in rows], np.int32),
        np.array([row[2:] for row in rows], np.float32),
        meters,
    )


def snap(given, *meters):
    return resample([given], Catalogue.of_totals(meters, MINUTE))


def test_meters_a_little_apart_share_an_instant():
    samples = snap(readings((59, "a", 1, 2, 3), (61, "b", 4, 5, 6), (180, "a", 7, 8, 9)), "a", "b")
    assert samples.times.astype("datetime64[s]").astype(int).tolist() == [60, 180]
    np.testing.assert_array_equal(samples.totals, [[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], [NAN] * 3]])


def test_the_later_upload_wins_but_a_blank_erases_nothing():
    joined = Readings.join([readings((0, "a", 1, 2, 3)), readings((0, "b", 0, 0, 0), (0, "a", 9, NAN, 7))])
    np.testing.assert_array_equal(snap(joined, "a").totals, [[[9, 2, 7]]])


def test_the_earliest_reading_near_an_instant_counts():
    samples = snap(readings((70, "a", 2, 2, 2), (50, "a", 1, 1, 1), (80, "a", 3, 3, 3)), "a")
    np.testing.assert_array_equal(samples.totals, [[[1, 1, 1]]])


@pytest.mark.parametrize(
    ("step", "offset", "jitter"), [(900, 0, 0), (900, 0, 20), (3600, 1800, 0), (0.5, 0, 0), (60, 2, 0)]
)
def test_sampling_is_found_through_jitter_and_gaps(step, offset, jitter):
    random = np.random.default_rng(0)
    slots = np.sort(random.choice(3000, 2500, replace=False))
    times = slots * step + offset + random.uniform(-jitter, jitter, len(slots))
    found = find_catalogue([readings(*[(time, "a", 1, 0, 0) for time in times])]).sampling
    assert found == Sampling(timedelta(seconds=step), timedelta(seconds=offset))


def test_one_instant_has_no_sampling():
    with pytest.raises(InputError, match="too little history"):
        find_catalogue([readings((0, "a", 1, 0, 0), (0, "b", 1, 0, 0))])

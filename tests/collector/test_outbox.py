"""What the collector keeps on its disk."""

import shutil
import time

from gridgene.collector.outbox import Outbox


def test_what_was_refused_is_kept_until_the_user_deletes_it(tmp_path, monkeypatch):
    box = Outbox(tmp_path)
    for label in "unwanted", "only copy":
        with box.packing() as folder:
            (folder / "rows.csv").write_text(label)
            box.add(folder, label)
        box.set_aside(box.next(), "refused", may_pass=False)
    shutil.rmtree(box.set_aside_parcels()[-1].folder)
    next_year = time.time() + 365 * 86400
    monkeypatch.setattr(time, "time", lambda: next_year)
    box.tidy()
    [kept] = box.set_aside_parcels()
    assert kept.files[0].read_text() == "only copy"

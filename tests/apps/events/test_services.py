import threading

import pytest
from django.db import connection, transaction

from apps.events import services


@pytest.mark.django_db(transaction=True)
def test_the_feed_skips_nothing_under_concurrent_commits(utility):
    def write(writer):
        for count in range(25):
            with transaction.atomic():
                services.record("trial.made", {"name": f"{writer}/{count}"}, utility_id=utility.pk)
                threading.Event().wait(0.002 * writer)  # so that commits overtake each other
        connection.close()

    writers = [threading.Thread(target=write, args=[writer]) for writer in range(4)]
    for writer in writers:
        writer.start()
    seen = []
    while True:
        is_last_look = not any(writer.is_alive() for writer in writers)
        seen += services.feed(utility.pk, after=seen[-1].number if seen else 0)
        if is_last_look:
            break
    assert [event.number for event in seen] == list(range(1, 101))
    assert len({event.data["name"] for event in seen}) == 100

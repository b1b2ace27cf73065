"""No utility starves another, and a fault goes first."""

import pytest

from apps.jobs import services
from apps.jobs.kinds import Queue
from apps.jobs.models import Job
from apps.jobs.runner import run_next


@pytest.fixture
def ran(declare):
    names = []
    declare(lambda run: names.append(run.job.arguments.get("name", "fault")))
    return names


def ask(person, *names, **options):
    for name in names:
        services.request("trial", actor=person.actor, name=name, **options)


def work(turns):
    for _ in range(turns):
        run_next(Queue.HEAVY)


def test_utilities_take_turns(ran, admin, outsider):
    ask(admin, "a1", "a2", "a3", "a4", "a5")
    work(1)
    ask(outsider, "b1", "b2")
    work(7)
    assert ran == ["a1", "b1", "a2", "b2", "a3", "a4", "a5"]


def test_a_fault_goes_before_everything_but_only_once(ran, admin, outsider):
    ask(admin, "a1", "a2")
    work(1)
    ask(outsider, "b1")
    services.wake("trial", utility_id=admin.actor.utility.pk)
    services.wake("trial", utility_id=admin.actor.utility.pk, urgent=True)
    work(1)
    services.wake("trial", utility_id=admin.actor.utility.pk)
    work(3)
    assert ran == ["a1", "fault", "b1", "a2", "fault"]


def test_a_grids_line_holds_up_no_other_job(ran, admin, grid):
    Job.objects.all().delete()
    ask(admin, "running", "behind", grid_id=grid.pk)
    ask(admin, "free")
    Job.objects.filter(arguments__name="running").update(state="running")
    work(3)
    assert ran == ["free"]

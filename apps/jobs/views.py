"""The pages of jobs."""

from django.db.models import QuerySet

from apps.core.access import Permission
from apps.core.pages import Action, ListPage, Page
from apps.jobs import services
from apps.jobs.models import NOTEWORTHY, Job


class JobList(ListPage):
    template_name = "jobs/list.html"

    def rows(self) -> QuerySet[Job]:
        return Job.objects.filter(NOTEWORTHY).select_related("grid").order_by("-created_at")


class JobPage(Page):
    subject = Job
    template_name = "jobs/job.html"
    section = "jobs:list"


class Cancel(Action):
    subject = Job
    permission = Permission.CURATE

    def perform(self) -> None:
        services.cancel(self.object, actor=self.actor)

"""The record of each form that was posted lately."""

from django.db import models


class Submission(models.Model):
    """See `submissions.py`."""

    digest = models.CharField(max_length=64, primary_key=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    answer = models.TextField(blank=True)  # encrypted; empty while the work goes on

    def __str__(self) -> str:
        return self.digest

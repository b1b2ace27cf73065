from django.db import migrations, models

GROUP_METERS = 100


def summarise_again(apps, schema_editor):
    """The next round of compaction takes up blocks that are not marked."""
    grids = apps.get_model("grids", "Grid").objects.annotate(size=models.Count("meters"))
    large = grids.filter(size__gt=GROUP_METERS).values("pk")
    apps.get_model("history", "Block").objects.filter(grid__in=large).update(is_summarised=False)


def drop_split_summaries(apps, schema_editor):
    summaries = apps.get_model("history", "Summary").objects
    summaries.filter(grid__in=summaries.filter(models.Q(is_overall=True) | models.Q(group__gt=0)).values("grid")).delete()


class Migration(migrations.Migration):
    dependencies = [("history", "0012_time_of_undo")]

    operations = [
        migrations.RemoveConstraint("summary", "summary_unique"),
        migrations.AddField("summary", "is_overall", models.BooleanField(default=False)),
        migrations.AddField("summary", "group", models.PositiveSmallIntegerField(default=0)),
        migrations.AddConstraint(
            "summary",
            models.UniqueConstraint(
                fields=("grid", "is_overall", "group", "last_at", "level"), name="summary_unique"
            ),
        ),
        migrations.RunPython(summarise_again, drop_split_summaries),
    ]

from django.db import migrations, models


def take_finishes_for_successes(apps, schema_editor):
    apps.get_model('jobs', 'Job').objects.filter(error__isnull=True).update(succeeded_at=models.F('finished_at'))


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='job',
            name='booked_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='job',
            name='is_urgent',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='job',
            name='succeeded_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.RunPython(take_finishes_for_successes, migrations.RunPython.noop),
    ]

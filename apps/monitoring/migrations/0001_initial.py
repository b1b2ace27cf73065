import django.core.validators
import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('cases', '0001_initial'),
        ('genes', '0001_initial'),
        ('grids', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Policy',
            fields=[
                ('grid', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='policy', serialize=False, to='grids.grid')),
                ('escalate_after_minutes', models.PositiveIntegerField(default=30, help_text='A warning that nobody has acknowledged by then escalates. With 0, none does.', validators=[django.core.validators.MaxValueValidator(10080)])),
                ('silent_after_minutes', models.PositiveIntegerField(blank=True, help_text='The age at which the newest reading is too old. Left empty, three intervals and the grace period, and at least a minute. Set it if readings are sent in batches.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(10080)])),
            ],
        ),
        migrations.CreateModel(
            name='Calibration',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('at', models.DateTimeField()),
                ('threshold', models.FloatField()),
                ('healthy_weeks', models.FloatField()),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='calibrations', to='genes.version')),
            ],
        ),
        migrations.CreateModel(
            name='Checkpoint',
            fields=[
                ('grid', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='grids.grid')),
                ('data', models.BinaryField()),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='genes.version')),
            ],
        ),
        migrations.CreateModel(
            name='EarlyWarning',
            fields=[
                ('case_ptr', models.OneToOneField(auto_created=True, on_delete=django.db.models.deletion.CASCADE, parent_link=True, primary_key=True, serialize=False, to='cases.case')),
                ('alert_at', models.DateTimeField()),
                ('revised_at', models.DateTimeField()),
                ('score', models.FloatField()),
                ('threshold', models.FloatField()),
                ('confidence', models.FloatField(null=True)),
                ('evidence', models.JSONField()),
                ('calibration', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='monitoring.calibration')),
                ('first_component', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='grids.component')),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='warnings', to='genes.version')),
            ],
            options={
                'verbose_name': 'warning',
            },
            bases=('cases.case',),
        ),
        migrations.CreateModel(
            name='Monitor',
            fields=[
                ('grid', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='monitor', serialize=False, to='grids.grid')),
                ('cursor', models.DateTimeField()),
                ('letters', models.TextField(blank=True)),
                ('dead_meters', models.JSONField(default=list)),
                ('settles_at', models.DateTimeField(null=True)),
                ('matched_at', models.DateTimeField(null=True)),
                ('latency_seconds', models.FloatField(default=0)),
                ('version', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='genes.version')),
            ],
        ),
        migrations.CreateModel(
            name='Notice',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('meter_silent', 'meter silent'), ('meter_frozen', 'meter frozen'), ('meter_dead', 'meter dead'), ('meter_step', 'meter step'), ('network_changed', 'network changed'), ('telemetry_silent', 'telemetry silent'), ('matching_stalled', 'matching stalled')], max_length=20)),
                ('meter', models.TextField(blank=True)),
                ('started_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(null=True)),
                ('in_planned_work', models.BooleanField(default=False)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notices', to='grids.grid')),
            ],
        ),
        migrations.AddConstraint(
            model_name='calibration',
            constraint=models.UniqueConstraint(fields=('version', 'at'), name='calibration_unique'),
        ),
        migrations.AddConstraint(
            model_name='notice',
            constraint=models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('grid', 'kind', 'meter'), name='one_open_notice'),
        ),
    ]

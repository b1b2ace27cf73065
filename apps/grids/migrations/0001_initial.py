import apps.tenants.models
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('tenants', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Grid',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=100)),
                ('time_zone', models.CharField(choices=apps.tenants.models.time_zones, default='UTC', help_text='Of times in files that give no zone.', max_length=64)),
                ('interval_seconds', models.FloatField(blank=True, help_text='Between readings. Left empty, training measures it.', null=True, validators=[django.core.validators.MinValueValidator(0.001), django.core.validators.MaxValueValidator(86400)], verbose_name='interval in seconds')),
                ('grace_seconds', models.FloatField(blank=True, help_text='How long matching waits for a late meter. Left empty, two intervals, from 5 s to 2 min.', null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(86400)], verbose_name='grace period in seconds')),
                ('warning_settings', models.JSONField(blank=True, default=dict)),
                ('retention_days', models.PositiveIntegerField(blank=True, help_text='Left empty, readings are kept for good. Those behind a fault, gene or warning always are.', null=True, validators=[django.core.validators.MinValueValidator(30), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep readings')),
                ('lists_meters', models.BooleanField(default=False)),
                ('revision', models.UUIDField(default=uuid.uuid4)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('api_keys', models.ManyToManyField(blank=True, related_name='grids', to='tenants.apikey')),
                ('teams', models.ManyToManyField(blank=True, help_text='Their members see this grid. Admins see every grid.', related_name='grids', to='tenants.team')),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grids', to='tenants.utility')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Component',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('bus', 'bus'), ('generator', 'generator'), ('line', 'line'), ('breaker', 'breaker')], max_length=10)),
                ('name', models.CharField(max_length=200)),
                ('asset_ids', models.JSONField(default=list)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='components', to='grids.grid')),
            ],
            options={
                'ordering': ['kind', 'name'],
            },
        ),
        migrations.CreateModel(
            name='Asset',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('asset_id', models.CharField(blank=True, max_length=200, verbose_name='asset number')),
                ('mrid', models.CharField(blank=True, max_length=200, verbose_name='CIM mRID')),
                ('name', models.CharField(blank=True, max_length=200)),
                ('component', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='assets', to='grids.component')),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='assets', to='grids.grid')),
            ],
        ),
        migrations.CreateModel(
            name='Meter',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=200)),
                ('bus', models.CharField(max_length=200)),
                ('phase', models.CharField(blank=True, choices=[('A', 'A'), ('B', 'B'), ('C', 'C'), ('AB', 'AB'), ('AC', 'AC'), ('BC', 'BC')], help_text='Left empty, all three.', max_length=3)),
                ('ratio', models.FloatField(default=1, help_text='Volts at the bus for each volt that the meter reports.', validators=[django.core.validators.MinValueValidator(1e-06), django.core.validators.MaxValueValidator(1000000.0)])),
                ('position', models.PositiveIntegerField()),
                ('scales', models.JSONField(blank=True, default=dict)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='meters', to='grids.grid')),
            ],
            options={
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='MeterChange',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('swap', 'Swapped'), ('repair', 'Repaired')], default='swap', max_length=10)),
                ('at', models.DateTimeField()),
                ('note', models.CharField(blank=True, max_length=500)),
                ('created_by', models.CharField(max_length=254)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='meter_changes', to='grids.grid')),
                ('meter', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='changes', to='grids.meter')),
            ],
            options={
                'ordering': ['at'],
            },
        ),
        migrations.CreateModel(
            name='NetworkModel',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('data', models.BinaryField(null=True)),
                ('switches', models.JSONField(default=dict)),
                ('short_circuit_mva', models.FloatField(null=True)),
                ('base', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='grids.networkmodel')),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='networks', to='grids.grid')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='NetworkChange',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('model', 'New model'), ('switching', 'Switching'), ('short_circuit', 'Short-circuit level')], max_length=20)),
                ('at', models.DateTimeField()),
                ('switches', models.JSONField(blank=True, default=dict)),
                ('short_circuit_mva', models.FloatField(blank=True, null=True)),
                ('note', models.CharField(blank=True, max_length=500)),
                ('created_by', models.CharField(blank=True, max_length=254)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='network_changes', to='grids.grid')),
                ('network', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='grids.networkmodel')),
            ],
            options={
                'ordering': ['at', 'created_at'],
            },
        ),
        migrations.CreateModel(
            name='Period',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('planned', 'Planned work'), ('storm', 'Storm')], max_length=10)),
                ('starts_at', models.DateTimeField()),
                ('ends_at', models.DateTimeField(blank=True, help_text='Left empty, it lasts until it is ended.', null=True)),
                ('note', models.CharField(blank=True, max_length=500)),
                ('announced', models.CharField(default='planned', max_length=10)),
                ('created_by', models.CharField(max_length=254)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='periods', to='grids.grid')),
            ],
            options={
                'ordering': ['starts_at'],
            },
        ),
        migrations.AddConstraint(
            model_name='grid',
            constraint=models.UniqueConstraint(models.F('utility'), django.db.models.functions.text.Lower('name'), name='grid_name_unique', violation_error_message='A grid has this name.'),
        ),
        migrations.AddConstraint(
            model_name='component',
            constraint=models.UniqueConstraint(fields=('grid', 'kind', 'name'), name='component_unique'),
        ),
        migrations.AddConstraint(
            model_name='asset',
            constraint=models.UniqueConstraint(condition=models.Q(('asset_id', ''), _negated=True), fields=('grid', 'asset_id'), name='asset_id_unique'),
        ),
        migrations.AddConstraint(
            model_name='asset',
            constraint=models.UniqueConstraint(condition=models.Q(('mrid', ''), _negated=True), fields=('grid', 'mrid'), name='mrid_unique'),
        ),
        migrations.AddConstraint(
            model_name='meter',
            constraint=models.UniqueConstraint(fields=('grid', 'name'), name='meter_unique'),
        ),
        migrations.AddIndex(
            model_name='networkchange',
            index=models.Index(fields=['grid', 'at'], name='grids_netwo_grid_id_f54f48_idx'),
        ),
        migrations.AddConstraint(
            model_name='period',
            constraint=models.CheckConstraint(condition=models.Q(('ends_at', None), ('ends_at__gt', models.F('starts_at')), _connector='OR'), name='period_ends_after_start', violation_error_message='A period must end after it starts.'),
        ),
    ]

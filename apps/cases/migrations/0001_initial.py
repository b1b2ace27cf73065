import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('grids', '0001_initial'),
        ('tenants', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('warning', 'Warning'), ('diagnosis', 'Diagnosis')], max_length=10)),
                ('gene_key', models.CharField(blank=True, db_index=True, max_length=200)),
                ('raised_at', models.DateTimeField()),
                ('cleared_at', models.DateTimeField(null=True)),
                ('ended_in_outage', models.BooleanField(default=False, help_text='It cleared as buses lost their voltage.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('in_planned_work', models.BooleanField(default=False)),
                ('in_storm', models.BooleanField(default=False)),
                ('state', models.CharField(choices=[('unacknowledged', 'Unacknowledged'), ('acknowledged', 'Acknowledged'), ('cleared', 'Cleared, unacknowledged'), ('shelved', 'Shelved'), ('closed', 'Closed')], default='unacknowledged', max_length=14)),
                ('state_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('acknowledged_at', models.DateTimeField(blank=True, null=True)),
                ('shelved_until', models.DateTimeField(blank=True, null=True)),
                ('escalated_at', models.DateTimeField(blank=True, null=True)),
                ('verdict', models.CharField(blank=True, choices=[('confirmed', 'Confirmed'), ('prevented', 'Prevented'), ('false', 'False'), ('wrong_component', 'Wrong component')], max_length=15)),
                ('work_order_id', models.CharField(blank=True, max_length=100)),
                ('work_order_url', models.CharField(blank=True, max_length=2000, validators=[django.core.validators.URLValidator(schemes=['http', 'https'])])),
                ('actual_component', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='grids.component')),
                ('assignee', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='cases', to='tenants.membership')),
                ('component', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='cases', to='grids.component')),
                ('grid', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='grids.grid')),
                ('team', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='cases', to='tenants.team')),
            ],
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('by', models.CharField(blank=True, max_length=254)),
                ('action', models.CharField(max_length=20)),
                ('summary', models.TextField()),
                ('comment', models.TextField(blank=True)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='entries', to='cases.case')),
            ],
            options={
                'verbose_name_plural': 'entries',
                'ordering': ['created_at'],
            },
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['grid', 'kind', '-raised_at'], name='cases_case_grid_id_4d59d6_idx'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['-raised_at'], name='cases_case_raised__ef2a4f_idx'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['grid', 'state', 'kind', '-raised_at'], name='cases_case_grid_id_47047d_idx'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(condition=models.Q(('cleared_at', None)), fields=['grid', 'kind', 'cleared_at'], name='active_cases'),
        ),
        migrations.AddConstraint(
            model_name='case',
            constraint=models.CheckConstraint(condition=models.Q(('assignee', None), ('team', None), _connector='OR'), name='case_has_one_owner'),
        ),
        migrations.AddConstraint(
            model_name='case',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('shelved_until__isnull', False), ('state', 'shelved')), models.Q(models.Q(('state', 'shelved'), _negated=True), ('shelved_until', None)), _connector='OR'), name='shelved_until_a_time'),
        ),
    ]

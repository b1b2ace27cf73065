import django.db.models.deletion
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
            name='Presence',
            fields=[
                ('name', models.CharField(max_length=300, primary_key=True, serialize=False)),
                ('role', models.CharField(max_length=10)),
                ('seen_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(max_length=40)),
                ('key', models.CharField(blank=True, max_length=100)),
                ('arguments', models.JSONField(default=dict)),
                ('requested_by', models.CharField(blank=True, max_length=254)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='queued', max_length=10)),
                ('progress', models.FloatField(default=0)),
                ('step', models.TextField(blank=True)),
                ('result', models.JSONField(default=dict)),
                ('error', models.JSONField(null=True)),
                ('attempts', models.PositiveIntegerField(default=0)),
                ('claim', models.UUIDField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('run_at', models.DateTimeField(null=True)),
                ('sent_at', models.DateTimeField(null=True)),
                ('lease_until', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
                ('grid', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='grids.grid')),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tenants.utility')),
            ],
            options={
                'indexes': [models.Index(fields=['state'], name='jobs_job_state_7f24c5_idx'), models.Index(fields=['utility', '-created_at'], name='jobs_job_utility_8e0459_idx')],
            },
        ),
    ]

import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('grids', '0002_customers_and_line_ends'),
        ('tenants', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Source',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('collector', models.CharField(max_length=100)),
                ('name', models.CharField(max_length=100)),
                ('carries', models.CharField(choices=[('models', 'Models'), ('meters', 'Meters'), ('switching', 'Switching'), ('outages', 'Outages'), ('readings', 'Readings'), ('recordings', 'Recordings')], max_length=12)),
                ('place', models.CharField(help_text='Its folder, database or broker.', max_length=500)),
                ('silent_after_seconds', models.FloatField(help_text='Null if it may deliver nothing for long.', null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('reported_at', models.DateTimeField()),
                ('delivered_at', models.DateTimeField(null=True)),
                ('outcome', models.CharField(blank=True, help_text='Of the last delivery.', max_length=500)),
                ('waiting', models.PositiveIntegerField(default=0, help_text='Deliveries read, and not yet stored.')),
                ('error', models.CharField(blank=True, max_length=500)),
                ('failing_since', models.DateTimeField(null=True)),
                ('held_back', models.JSONField(default=list)),
                ('set_aside', models.JSONField(default=list)),
                ('set_aside_count', models.PositiveIntegerField(default=0)),
                ('is_announced_silent', models.BooleanField(default=False)),
                ('api_key', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tenants.apikey')),
                ('grid', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='grids.grid')),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tenants.utility')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('utility', 'collector', 'name'), name='source_name_unique')],
            },
        ),
    ]

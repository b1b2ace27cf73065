import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import rest_framework.utils.encoders
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('events', '0001_initial'),
        ('grids', '0001_initial'),
        ('tenants', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Bookmark',
            fields=[
                ('utility', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='tenants.utility')),
                ('number', models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Subscription',
            fields=[
                ('every_grid', models.BooleanField(default=True)),
                ('member', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='subscription', serialize=False, to='tenants.membership')),
                ('topics', models.JSONField(blank=True, default=list)),
                ('grids', models.ManyToManyField(blank=True, help_text='With none, every grid.', related_name='+', to='grids.grid')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('every_grid', models.BooleanField(default=True)),
                ('name', models.CharField(blank=True, max_length=100)),
                ('url', models.CharField(max_length=2000, validators=[django.core.validators.URLValidator(['http', 'https'])], verbose_name='URL')),
                ('types', models.JSONField(blank=True, default=list)),
                ('is_paused', models.BooleanField(default=False, help_text='Events wait until it is resumed.', verbose_name='paused')),
                ('secret', models.CharField(max_length=100)),
                ('former_secret', models.CharField(blank=True, max_length=100)),
                ('former_secret_until', models.DateTimeField(blank=True, null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('failing_since', models.DateTimeField(blank=True, null=True)),
                ('busy_until', models.DateTimeField(blank=True, null=True)),
                ('grids', models.ManyToManyField(blank=True, help_text='With none, every grid.', related_name='+', to='grids.grid')),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='webhooks', to='tenants.utility')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Notification',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('sent', 'Sent'), ('failed', 'Failed')], default='pending', max_length=7)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('sent_at', models.DateTimeField(null=True)),
                ('failures', models.PositiveIntegerField(default=0)),
                ('error', models.TextField(blank=True)),
                ('topic', models.CharField(choices=[('warnings', 'Warnings, and their all-clears'), ('diagnoses', 'Diagnosed faults'), ('escalations', 'Warnings that nobody has acknowledged in time'), ('assignments', 'What is assigned to me or my team'), ('silence', 'Silent telemetry and stalled matching'), ('notices', 'Failed meters and unexplained changes of the network')], max_length=12)),
                ('about', models.UUIDField(db_index=True)),
                ('in_storm', models.BooleanField(default=False)),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='events.event')),
                ('member', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notifications', to='tenants.membership')),
            ],
            options={
                'indexes': [models.Index(fields=['state', 'member'], name='integration_state_e6c167_idx'), models.Index(fields=['member', 'sent_at'], name='integration_member__6cea89_idx')],
            },
        ),
        migrations.CreateModel(
            name='Receipt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=255)),
                ('fingerprint', models.CharField(max_length=64)),
                ('created_at', models.DateTimeField(auto_now_add=True, db_index=True)),
                ('answer', models.JSONField(encoder=rest_framework.utils.encoders.JSONEncoder, null=True)),
                ('api_key', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tenants.apikey')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('api_key', 'key'), name='one_receipt_per_key')],
            },
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('sent', 'Sent'), ('failed', 'Failed')], default='pending', max_length=7)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('sent_at', models.DateTimeField(null=True)),
                ('failures', models.PositiveIntegerField(default=0)),
                ('error', models.TextField(blank=True)),
                ('queued_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('status', models.PositiveSmallIntegerField(null=True)),
                ('attempts', models.JSONField(default=list)),
                ('event', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='events.event')),
                ('webhook', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='integrations.webhook')),
            ],
            options={
                'verbose_name_plural': 'deliveries',
                'indexes': [models.Index(fields=['state', 'webhook', 'due_at'], name='integration_state_bd7f5f_idx'), models.Index(fields=['webhook', '-created_at'], name='integration_webhook_72859e_idx')],
            },
        ),
    ]

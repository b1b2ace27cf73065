import apps.history.models
import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('grids', '0001_initial'),
        ('jobs', '0001_initial'),
        ('tenants', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Coverage',
            fields=[
                ('grid', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='grids.grid')),
                ('basis', models.CharField(max_length=64)),
                ('metering', models.JSONField(default=dict)),
                ('sights', models.JSONField(default=list)),
                ('problem', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Fault',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('time', models.DateTimeField()),
                ('restored_at', models.DateTimeField(blank=True, null=True)),
                ('cause', models.TextField(blank=True)),
                ('onset', models.CharField(choices=[('unknown', 'unknown'), ('developing', 'developing'), ('sudden', 'sudden'), ('planned', 'planned')], default='unknown', max_length=10)),
                ('states_onset', models.BooleanField(default=False)),
                ('customers', models.PositiveIntegerField(blank=True, null=True, verbose_name='customers affected')),
                ('device', models.TextField(blank=True)),
                ('key', models.CharField(default='', max_length=32)),
                ('by_hand', models.JSONField(default=dict)),
                ('is_vouched_for', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('component', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='faults', to='grids.component')),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='faults', to='grids.grid')),
            ],
        ),
        migrations.CreateModel(
            name='Import',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('network', 'Network'), ('meters', 'Meter table'), ('history', 'History'), ('faults', 'Fault log'), ('assets', 'Asset register')], max_length=10)),
                ('names', models.JSONField(default=list)),
                ('options', models.JSONField(default=dict)),
                ('headings', models.JSONField(null=True)),
                ('preview', models.JSONField(null=True)),
                ('report', models.JSONField(null=True)),
                ('summary', models.TextField(blank=True)),
                ('new_meters', models.JSONField(default=list)),
                ('replaced', models.JSONField(default=dict)),
                ('uploader', models.UUIDField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('imported_at', models.DateTimeField(null=True)),
                ('undone_at', models.DateTimeField(null=True)),
                ('grid', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='grids.grid')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='jobs.job')),
                ('network_change', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='grids.networkchange')),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tenants.utility')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='FaultEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('values', models.JSONField()),
                ('fault', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='entries', to='history.fault')),
                ('source', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='entries', to='history.import')),
            ],
        ),
        migrations.CreateModel(
            name='Block',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('first_at', models.DateTimeField()),
                ('last_at', models.DateTimeField()),
                ('count', models.PositiveIntegerField()),
                ('received_at', models.DateTimeField()),
                ('is_loose', models.BooleanField(default=False)),
                ('data', models.BinaryField()),
                ('grid', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='blocks', to='grids.grid')),
                ('source', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='blocks', to='history.import')),
            ],
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('position', models.PositiveIntegerField()),
                ('name', models.CharField(max_length=255)),
                ('file', models.FileField(upload_to=apps.history.models.upload_path)),
                ('source', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='history.import')),
            ],
            options={
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='Cause',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('text', models.CharField(max_length=200)),
                ('onset', models.CharField(choices=[('unknown', 'unknown'), ('developing', 'developing'), ('sudden', 'sudden'), ('planned', 'planned')], max_length=10)),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tenants.utility')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('utility', 'text'), name='cause_unique')],
            },
        ),
        migrations.AddIndex(
            model_name='fault',
            index=models.Index(fields=['grid', '-time'], name='history_fau_grid_id_5ce4e4_idx'),
        ),
        migrations.AddIndex(
            model_name='block',
            index=models.Index(fields=['grid', 'last_at'], name='history_blo_grid_id_e5263b_idx'),
        ),
        migrations.AddIndex(
            model_name='block',
            index=models.Index(condition=models.Q(('is_loose', True)), fields=['grid', 'id'], name='loose_blocks'),
        ),
    ]

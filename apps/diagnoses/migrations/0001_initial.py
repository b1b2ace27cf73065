import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('cases', '0001_initial'),
        ('grids', '0001_initial'),
        ('history', '0001_initial'),
        ('jobs', '0001_initial'),
        ('monitoring', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='DiagnosisModel',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('number', models.PositiveIntegerField()),
                ('chosen_at', models.DateTimeField(null=True)),
                ('method', models.CharField(choices=[('fitted', 'Fitted'), ('classic', 'Classic')], max_length=10)),
                ('settings', models.JSONField()),
                ('chosen_meters', models.JSONField(default=list)),
                ('meters', models.JSONField()),
                ('configuration', models.CharField(max_length=64)),
                ('report', models.JSONField()),
                ('created_by', models.CharField(blank=True, max_length=254)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='diagnosis_models', to='grids.grid')),
                ('network', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='grids.networkmodel')),
                ('origin', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='variants', to='diagnoses.diagnosismodel')),
            ],
        ),
        migrations.CreateModel(
            name='Recording',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('digest', models.CharField(max_length=64)),
                ('name', models.CharField(max_length=200)),
                ('station', models.CharField(blank=True, max_length=200)),
                ('device', models.CharField(blank=True, max_length=200)),
                ('meter', models.CharField(max_length=200)),
                ('time', models.DateTimeField()),
                ('choice', models.JSONField(null=True)),
                ('description', models.JSONField()),
                ('windows', models.JSONField(null=True)),
                ('left_out', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='ModelData',
            fields=[
                ('model', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='diagnoses.diagnosismodel')),
                ('data', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Diagnosis',
            fields=[
                ('case_ptr', models.OneToOneField(auto_created=True, on_delete=django.db.models.deletion.CASCADE, parent_link=True, primary_key=True, serialize=False, to='cases.case')),
                ('name', models.CharField(blank=True, max_length=200)),
                ('digest', models.CharField(blank=True, db_index=True, max_length=64)),
                ('measurements', models.BinaryField(null=True)),
                ('pending', models.UUIDField(db_index=True, null=True)),
                ('awaits_model', models.BooleanField(default=False)),
                ('obstacle', models.TextField(blank=True)),
                ('finding', models.CharField(choices=[('located', 'Fault on this feeder'), ('unlocated', 'Fault, place unknown'), ('misfit', 'Does not fit the model'), ('upstream', 'Upstream, not on this feeder'), ('no_fault', 'No fault'), ('undiagnosed', 'Could not be diagnosed'), ('waiting', 'Being diagnosed'), ('merged', 'Merged into another event')], db_index=True, default='waiting', max_length=12)),
                ('fault_type', models.CharField(blank=True, choices=[('NONE', 'NONE'), ('AG', 'AG'), ('BG', 'BG'), ('CG', 'CG'), ('AB', 'AB'), ('BC', 'BC'), ('CA', 'CA'), ('ABG', 'ABG'), ('BCG', 'BCG'), ('CAG', 'CAG'), ('ABC', 'ABC')], max_length=4)),
                ('candidates', models.JSONField(default=list)),
                ('resistance_ohm', models.FloatField(null=True)),
                ('misfit', models.FloatField(null=True)),
                ('meters', models.JSONField(default=list)),
                ('notes', models.JSONField(default=list)),
                ('stages', models.JSONField(default=list)),
                ('diagnosed_at', models.DateTimeField(null=True)),
                ('actual_fault_type', models.CharField(blank=True, choices=[('NONE', 'NONE'), ('AG', 'AG'), ('BG', 'BG'), ('CG', 'CG'), ('AB', 'AB'), ('BC', 'BC'), ('CA', 'CA'), ('ABG', 'ABG'), ('BCG', 'BCG'), ('CAG', 'CAG'), ('ABC', 'ABC')], max_length=4)),
                ('fault_link', models.CharField(blank=True, choices=[('made', 'Made'), ('named', 'Named'), ('found', 'Found')], max_length=5)),
                ('fault', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='diagnoses', to='history.fault')),
                ('network', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='grids.networkmodel')),
                ('warnings', models.ManyToManyField(related_name='diagnoses', to='monitoring.earlywarning')),
                ('model', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='diagnoses', to='diagnoses.diagnosismodel')),
            ],
            options={
                'verbose_name_plural': 'diagnoses',
            },
            bases=('cases.case',),
        ),
        migrations.CreateModel(
            name='LabelledSet',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('name', models.TextField()),
                ('events', models.PositiveIntegerField(default=0)),
                ('faults', models.PositiveIntegerField(default=0)),
                ('notes', models.JSONField(default=list)),
                ('data', models.BinaryField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='labelled_sets', to='grids.grid')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='jobs.job')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='LabelledFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('holds_labels', models.BooleanField()),
                ('data', models.BinaryField()),
                ('source', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='files', to='diagnoses.labelledset')),
            ],
        ),
        migrations.CreateModel(
            name='Placement',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('count', models.PositiveIntegerField()),
                ('sites', models.JSONField(default=list)),
                ('steps', models.JSONField(default=list)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='placements', to='grids.grid')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='jobs.job')),
                ('network', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='grids.networkmodel')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='RecordFiles',
            fields=[
                ('recording', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='diagnoses.recording')),
                ('config', models.BinaryField()),
                ('data', models.BinaryField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name='recording',
            name='diagnosis',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='recordings', to='diagnoses.diagnosis'),
        ),
        migrations.AddField(
            model_name='recording',
            name='grid',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='recordings', to='grids.grid'),
        ),
        migrations.CreateModel(
            name='Station',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(blank=True, max_length=200)),
                ('device', models.CharField(blank=True, max_length=200)),
                ('meter', models.CharField(max_length=200)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='stations', to='grids.grid')),
            ],
        ),
        migrations.CreateModel(
            name='Channels',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('meter', models.CharField(max_length=200)),
                ('choice', models.JSONField()),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='channel_choices', to='grids.grid')),
            ],
            options={
                'verbose_name_plural': 'channels',
                'constraints': [models.UniqueConstraint(fields=('grid', 'meter'), name='channels_unique')],
            },
        ),
        migrations.AddConstraint(
            model_name='diagnosismodel',
            constraint=models.UniqueConstraint(fields=('grid', 'number'), name='diagnosis_model_number_unique'),
        ),
        migrations.AddConstraint(
            model_name='diagnosismodel',
            constraint=models.CheckConstraint(condition=models.Q(('origin', None), ('chosen_at', None), _connector='OR'), name='only_an_origin_is_chosen'),
        ),
        migrations.AddIndex(
            model_name='recording',
            index=models.Index(fields=['grid', 'time'], name='diagnoses_r_grid_id_2e9b6b_idx'),
        ),
        migrations.AddConstraint(
            model_name='recording',
            constraint=models.UniqueConstraint(fields=('grid', 'digest'), name='recording_unique'),
        ),
        migrations.AddConstraint(
            model_name='station',
            constraint=models.UniqueConstraint(fields=('grid', 'name', 'device'), name='station_unique'),
        ),
    ]

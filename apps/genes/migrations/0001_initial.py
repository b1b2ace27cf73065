import django.db.models.deletion
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('grids', '0001_initial'),
        ('history', '0001_initial'),
        ('jobs', '0001_initial'),
        ('tenants', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='TrainedModel',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('method', models.CharField(max_length=10)),
                ('basis', models.JSONField()),
                ('facts', models.JSONField()),
                ('cautions', models.JSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trained_models', to='grids.grid')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Share',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('recipient', models.CharField(help_text="The other utility's name, as it shows at the top of its own pages.", max_length=100)),
                ('title', models.CharField(help_text='What the other utility sees the table called.', max_length=100)),
                ('created_by', models.CharField(max_length=254)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('withdrawn_at', models.DateTimeField(blank=True, null=True)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Gene',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('key', models.CharField(max_length=200)),
                ('kind', models.CharField(choices=[('bus', 'bus'), ('generator', 'generator'), ('line', 'line'), ('breaker', 'breaker')], max_length=10)),
                ('origin', models.CharField(choices=[('observed', 'Observed'), ('merged', 'Merged'), ('modelled', 'Modelled')], max_length=10)),
                ('standing', models.CharField(choices=[('active', 'Active'), ('disabled', 'Disabled'), ('lapsed', 'Lapsed'), ('foreign', 'Foreign')], default='active', max_length=10)),
                ('letters', models.TextField(blank=True)),
                ('signature', models.BinaryField(null=True)),
                ('fault_times', models.JSONField(default=list)),
                ('is_curated', models.BooleanField(default=False)),
                ('trimmed_start', models.PositiveIntegerField(default=0)),
                ('trimmed_end', models.PositiveIntegerField(default=0)),
                ('source', models.CharField(blank=True, max_length=300)),
                ('component', models.ForeignKey(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='genes', to='grids.component')),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='genes', to='grids.grid')),
            ],
        ),
        migrations.CreateModel(
            name='ModelData',
            fields=[
                ('model', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='genes.trainedmodel')),
                ('data', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Offer',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('sender', models.CharField(max_length=100)),
                ('title', models.CharField(max_length=100)),
                ('gene_count', models.PositiveIntegerField()),
                ('genes', models.JSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('utility', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tenants.utility')),
                ('share', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='genes.share')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Sighting',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('raised_at', models.DateTimeField()),
                ('cleared_at', models.DateTimeField(null=True)),
                ('gene_key', models.CharField(blank=True, max_length=200)),
                ('verdict', models.CharField(blank=True, max_length=20)),
                ('judged_at', models.DateTimeField(null=True)),
                ('came_true', models.BooleanField(default=False)),
                ('component', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='grids.component')),
                ('first_component', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='grids.component')),
                ('grid', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='grids.grid')),
            ],
        ),
        migrations.CreateModel(
            name='Version',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('number', models.PositiveIntegerField()),
                ('removed', models.JSONField(default=list)),
                ('revision', models.PositiveIntegerField(default=0)),
                ('edited_by_key', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('created_by', models.CharField(max_length=254)),
                ('published_at', models.DateTimeField(null=True)),
                ('published_by', models.CharField(blank=True, max_length=254)),
                ('discarded_at', models.DateTimeField(null=True)),
                ('is_live', models.BooleanField(default=False)),
                ('begun_under', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='genes.version')),
                ('editors', models.ManyToManyField(related_name='+', to=settings.AUTH_USER_MODEL)),
                ('genes', models.ManyToManyField(related_name='versions', to='genes.gene')),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='versions', to='grids.grid')),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='versions', to='genes.trainedmodel')),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='genes.version')),
            ],
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('evidence', 'Evidence'), ('deduplicate', 'Deduplication'), ('prune', 'Pruning'), ('motifs', 'Motifs'), ('backtest', 'Backtest')], max_length=20)),
                ('revision', models.PositiveIntegerField(null=True)),
                ('summary', models.TextField(blank=True)),
                ('result', models.JSONField(null=True)),
                ('created_by', models.CharField(max_length=254)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='studies', to='grids.grid')),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.RESTRICT, related_name='+', to='jobs.job')),
                ('against', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='genes.version')),
                ('version', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='studies', to='genes.version')),
            ],
            options={
                'verbose_name_plural': 'studies',
            },
        ),
        migrations.AddField(
            model_name='share',
            name='version',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='shares', to='genes.version'),
        ),
        migrations.CreateModel(
            name='Proposal',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('learn', 'New gene'), ('flag', 'False warnings'), ('deduplicate', 'Redundant group'), ('prune', 'Pruning')], max_length=20)),
                ('state', models.CharField(choices=[('open', 'Open'), ('accepted', 'Accepted'), ('dismissed', 'Dismissed'), ('unfounded', 'No precursor')], default='open', max_length=10)),
                ('rank', models.PositiveIntegerField(default=0)),
                ('key', models.CharField(max_length=200)),
                ('other_keys', models.JSONField(default=list)),
                ('letters', models.TextField(blank=True)),
                ('summary', models.TextField()),
                ('decided_by', models.CharField(blank=True, max_length=254)),
                ('decided_at', models.DateTimeField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('component', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='grids.component')),
                ('fault', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.fault')),
                ('grid', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='proposals', to='grids.grid')),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='proposals', to='genes.study')),
                ('draft', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='proposals', to='genes.version')),
            ],
        ),
        migrations.CreateModel(
            name='Edit',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('revision', models.PositiveIntegerField()),
                ('action', models.CharField(choices=[('add', 'Add'), ('relabel', 'Relabel'), ('trim', 'Trim'), ('disable', 'Disable'), ('enable', 'Enable'), ('merge', 'Merge'), ('remove', 'Remove')], max_length=10)),
                ('key', models.CharField(blank=True, db_index=True, max_length=200)),
                ('summary', models.TextField()),
                ('reason', models.TextField()),
                ('created_by', models.CharField(max_length=254)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='edits', to='genes.version')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Approval',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('revision', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='approvals', to='genes.version')),
            ],
        ),
        migrations.AddIndex(
            model_name='gene',
            index=models.Index(fields=['grid', 'key'], name='genes_gene_grid_id_fa5db0_idx'),
        ),
        migrations.AddConstraint(
            model_name='gene',
            constraint=models.CheckConstraint(condition=models.Q(('standing', 'foreign'), ('component__isnull', False), _connector='XOR'), name='only_foreign_genes_lack_a_component'),
        ),
        migrations.AddIndex(
            model_name='sighting',
            index=models.Index(fields=['grid', 'gene_key', 'verdict', 'came_true', 'raised_at'], name='genes_sight_grid_id_6898b1_idx'),
        ),
        migrations.AddIndex(
            model_name='sighting',
            index=models.Index(fields=['grid', 'raised_at'], name='genes_sight_grid_id_84b6ed_idx'),
        ),
        migrations.AddConstraint(
            model_name='version',
            constraint=models.UniqueConstraint(fields=('grid', 'number'), name='version_number_unique'),
        ),
        migrations.AddConstraint(
            model_name='version',
            constraint=models.UniqueConstraint(condition=models.Q(('is_live', True)), fields=('grid',), name='one_live_version'),
        ),
        migrations.AddConstraint(
            model_name='version',
            constraint=models.CheckConstraint(condition=models.Q(('is_live', False), ('published_at__isnull', False), _connector='OR'), name='live_is_published'),
        ),
        migrations.AddConstraint(
            model_name='version',
            constraint=models.CheckConstraint(condition=models.Q(('published_at', None), ('discarded_at', None), _connector='OR'), name='published_is_not_discarded'),
        ),
        migrations.AddIndex(
            model_name='proposal',
            index=models.Index(fields=['grid', 'state'], name='genes_propo_grid_id_cb9c74_idx'),
        ),
        migrations.AddConstraint(
            model_name='proposal',
            constraint=models.UniqueConstraint(condition=models.Q(('kind', 'learn')), fields=('grid', 'key'), name='one_proposal_per_fault'),
        ),
        migrations.AddConstraint(
            model_name='approval',
            constraint=models.UniqueConstraint(fields=('version', 'revision', 'user'), name='approval_unique'),
        ),
    ]

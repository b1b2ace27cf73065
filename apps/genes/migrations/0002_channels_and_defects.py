import uuid

import django.db.models.deletion
from django.db import migrations, models

KINDS = ["bus", "generator", "line", "breaker", "transformer", "service", "regulator", "capacitor"]
DEFECTS = [
    "shorted_turns", "service_connection", "blown_fuse", "stuck_regulator", "bad_contact", "leakage",
    "extra_load", "over_excitation", "under_excitation", "learnt",
]  # fmt: skip


class Migration(migrations.Migration):
    dependencies = [("genes", "0001_initial")]

    operations = [
        migrations.AddField("trainedmodel", "settings", models.JSONField(null=True)),
        migrations.AddField("trainedmodel", "sampling", models.JSONField(null=True)),
        migrations.AddField("trainedmodel", "trained_until", models.DateTimeField(null=True)),
        migrations.AddField("trainedmodel", "is_retired", models.BooleanField(default=False)),
        migrations.AddField("gene", "phase", models.CharField(blank=True, max_length=3)),
        migrations.AddField(
            "gene",
            "defect",
            models.CharField(
                choices=[(defect, defect.replace("_", " ").capitalize()) for defect in DEFECTS],
                default="learnt",
                max_length=20,
            ),
        ),
        migrations.AlterField("gene", "kind", models.CharField(choices=[(kind, kind) for kind in KINDS], max_length=20)),
        migrations.AddField("version", "imported_from", models.CharField(blank=True, max_length=255)),
        migrations.AlterField(
            "proposal",
            "kind",
            models.CharField(
                choices=[
                    ("learn", "New gene"),
                    ("flag", "False warnings"),
                    ("outdated", "Corrected fault"),
                    ("deduplicate", "Redundant group"),
                    ("prune", "Pruning"),
                ],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            "Correction",
            [
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("meter", models.TextField()),
                ("listed_transformer", models.TextField(blank=True)),
                ("transformer", models.TextField(blank=True)),
                ("listed_phase", models.CharField(blank=True, max_length=3)),
                ("phase", models.CharField(blank=True, max_length=3)),
                ("reason", models.TextField()),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="corrections", to="genes.trainedmodel"
                    ),
                ),
            ],
            options={"abstract": False},
        ),
    ]

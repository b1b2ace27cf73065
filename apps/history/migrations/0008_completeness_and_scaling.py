from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("grids", "0002_customers_and_line_ends"), ("history", "0007_first_networks")]
    operations = [
        migrations.CreateModel(
            "Completeness",
            [
                (
                    "grid",
                    models.OneToOneField(
                        on_delete=models.CASCADE, primary_key=True, related_name="+", serialize=False, to="grids.grid"
                    ),
                ),
                ("survey", models.JSONField()),
            ],
        ),
        migrations.AddField("summary", "scaling", models.CharField(default="", max_length=32)),
    ]

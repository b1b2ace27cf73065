from django.db import migrations, models

PHASES = [("A", "A"), ("B", "B"), ("C", "C"), ("AB", "AB"), ("AC", "AC"), ("BC", "BC")]


class Migration(migrations.Migration):
    dependencies = [("grids", "0002_customers_and_line_ends")]
    operations = [
        migrations.AddField(
            "asset", "phase", models.CharField(blank=True, choices=PHASES, help_text="Of the component.", max_length=3)
        )
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("genes", "0003_convert_models")]

    operations = [
        migrations.RemoveField("trainedmodel", "basis"),
        migrations.AlterField("trainedmodel", "settings", models.JSONField()),
        migrations.AlterField("trainedmodel", "sampling", models.JSONField()),
        migrations.AlterField("trainedmodel", "trained_until", models.DateTimeField()),
    ]

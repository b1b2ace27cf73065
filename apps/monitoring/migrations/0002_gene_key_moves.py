from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("monitoring", "0001_initial")]
    run_before = [("cases", "0002_review")]
    operations = [migrations.RemoveField(model_name="earlywarning", name="gene_key")]

from django.db import migrations


class Migration(migrations.Migration):
    """A matcher is rebuilt from the readings, so those that 0.2.0 saved need no conversion."""

    dependencies = [("monitoring", "0001_initial")]

    operations = [migrations.DeleteModel("Checkpoint")]
